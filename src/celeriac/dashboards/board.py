"""What the dashboards draw. Each crawl that is looked at has one hub, which all of its viewers share."""

import threading
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..crawler.control.catalogue import live_first, records
from ..crawler.control.schedules import list_schedules
from ..crawler.frontier import keys
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.crawl_record import CrawlRecord
from ..crawler.frontier.workers import read_fleet
from ..crawler.reports.telemetry import HISTORY, Hub, Snapshot
from ..settings.errors import NotFound
from .domains import DomainMeter, DomainRow
from .overview import Overview, overview_of
from .paced import Paced
from .samples import latest_items, some_failures

MAX_LISTED = 50
MAX_SAMPLED = 20
MAX_ADDED_UP = 500


def is_named(crawl_id: str, record: CrawlRecord, text: str) -> bool:
    """Tells whether the text is a part of the crawl's name, in any case, or is its id."""
    return text.casefold() in record["name"].casefold() or text == crawl_id


class Listing(NamedTuple):
    crawls: list[Snapshot]
    matching: int


class CrawlMonitor:
    """Holds the latest readings of one crawl: its status, domains, items and failures."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self.hub = Hub(redis, crawl_id)
        self.domains = Paced(DomainMeter(redis, crawl_id).read)
        self.items = Paced(partial(latest_items, redis, crawl_id))
        self.failures = Paced(partial(some_failures, redis, crawl_id))
        self._record = partial(redis.crawl_record, crawl_id)
        self._phase: object = None

    def current_domains(self) -> list[DomainRow]:
        """Returns a reading from after the crawl's last change of state, so that a stopped crawl's is final."""
        record = self._record()
        if (phase := (record["state"], record.get("finished"))) != self._phase:
            self.domains.forget()
            self._phase = phase
        return self.domains.get()

    def refresh(self) -> Snapshot:
        """Reads the crawl afresh, so that the effect of a command shows at once."""
        self.domains.forget()
        self.failures.forget()
        return self.hub.take()


class Board:
    """Caches what the dashboards read from Redis, so that more viewers cost it no more. Any thread may use it."""

    def __init__(self, redis: RedisClient) -> None:
        self.redis = redis
        self.fleet = Paced(partial(read_fleet, redis))
        self.records = Paced(lambda: live_first(records(redis)))
        self.overview = Paced(self._read_overview)
        self.schedules = Paced(partial(list_schedules, redis))
        self._sampled: list[str] = []
        self._lock = threading.Lock()
        self._watches: dict[str, tuple[CrawlMonitor, float]] = {}

    def _read_overview(self) -> Overview:
        crawls = self.records.get()
        live = [crawl_id for crawl_id, record in crawls if record["state"] != "stopped"]
        snapshots = self._snapshots(live[:MAX_ADDED_UP])
        return overview_of([record for _, record in crawls], snapshots, is_partial=len(live) > MAX_ADDED_UP)

    def _snapshots(self, ids: list[str]) -> list[Snapshot]:
        snapshots = []
        for crawl_id in ids:
            with suppress(NotFound):
                snapshots.append(self.watch(crawl_id).hub.latest())
        return snapshots

    def refresh(self) -> None:
        """Lets a crawl or a schedule that was just started, steered or deleted show at once."""
        self.records.forget()
        self.overview.forget()
        self.schedules.forget()

    def watch(self, crawl_id: str) -> CrawlMonitor:
        with self._lock:
            watch = self._watches[crawl_id][0] if crawl_id in self._watches else CrawlMonitor(self.redis, crawl_id)
            self._watches[crawl_id] = watch, time.monotonic()
            return watch

    def crawls(self, containing: str = "") -> Listing:
        """First those that have not stopped, then the newest."""
        ids = [each for each, record in self.records.get() if is_named(each, record, containing)]
        snapshots = self._snapshots(ids[:MAX_LISTED])
        return Listing(snapshots, len(snapshots) + len(ids[MAX_LISTED:]))

    def sample(self) -> None:
        """To be called every half second, so that a live crawl's chart has a past when someone comes to look."""
        live = sorted(each.decode() for each in self.redis.call("ZRANGE", keys.AGENDA, 0, -1))
        # One that has stopped since the last time is read once more, which ends its chart.
        self._snapshots(list({*live[:MAX_SAMPLED], *self._sampled}))
        self._sampled = live[:MAX_SAMPLED]
        with self._lock:
            now = time.monotonic()
            self._watches = {each: pair for each, pair in self._watches.items() if now - pair[1] < HISTORY}
