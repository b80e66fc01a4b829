"""What the dashboards draw. Each crawl that is looked at has one hub, which all of its viewers share."""

import threading
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..crawler.control.catalogue import live_first, records
from ..crawler.frontier import keys
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.workers import read_fleet
from ..crawler.reports.telemetry import HISTORY, Hub, Snapshot
from ..settings.errors import NotFound
from .domains import DomainMeter
from .paced import Paced
from .samples import latest_items, some_failures

MAX_LISTED = 50
MAX_SAMPLED = 20


class Listing(NamedTuple):
    crawls: list[Snapshot]
    matching: int


class Watch:
    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self.hub = Hub(redis, crawl_id)
        self.domains = Paced(DomainMeter(redis, crawl_id).read)
        self.items = Paced(partial(latest_items, redis, crawl_id))
        self.failures = Paced(partial(some_failures, redis, crawl_id))

    def refresh(self) -> Snapshot:
        """After a command, whose effect should show at once."""
        self.domains.forget()
        self.failures.forget()
        return self.hub.take()


class Board:
    """Any thread may use it."""

    def __init__(self, redis: RedisClient) -> None:
        self.redis = redis
        self.fleet = Paced(partial(read_fleet, redis))
        self._names = Paced(self._read_names)
        self._lock = threading.Lock()
        self._watches: dict[str, tuple[Watch, float]] = {}

    def _read_names(self) -> dict[str, str]:
        return {crawl_id: record["name"] for crawl_id, record in live_first(records(self.redis))}

    def watch(self, crawl_id: str) -> Watch:
        with self._lock:
            watch = self._watches[crawl_id][0] if crawl_id in self._watches else Watch(self.redis, crawl_id)
            self._watches[crawl_id] = watch, time.monotonic()
            return watch

    def crawls(self, containing: str = "") -> Listing:
        """First those that have not stopped, then the newest."""
        wanted = containing.lower()
        ids = [each for each, name in self._names.get().items() if wanted in name.lower() or wanted == each]
        snapshots = []
        for crawl_id in ids[:MAX_LISTED]:
            with suppress(NotFound):
                snapshots.append(self.watch(crawl_id).hub.latest())
        return Listing(snapshots, len(snapshots) + len(ids[MAX_LISTED:]))

    def sample(self) -> None:
        """To be called every half second, so that a live crawl's chart has a past when someone comes to look."""
        live = sorted(each.decode() for each in self.redis.call("ZRANGE", keys.AGENDA, 0, -1))
        for crawl_id in live[:MAX_SAMPLED]:
            with suppress(NotFound):
                self.watch(crawl_id).hub.latest()
        with self._lock:
            now = time.monotonic()
            self._watches = {each: pair for each, pair in self._watches.items() if now - pair[1] < HISTORY}
