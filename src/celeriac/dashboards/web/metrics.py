"""The `celeriac_*` series. No label holds a URL, a domain or a crawl's id, so their number is bounded."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, get_args

from flower.views import BaseHandler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ...crawler.control.catalogue import live_first, records
from ...crawler.frontier.client import RedisClient
from ...crawler.frontier.crawl_record import CrawlRecord
from ...crawler.frontier.spread import pieces_of, read_counters
from ...crawler.frontier.workers import decision_counts, live_workers
from ...crawler.reports.domains import read_domains
from ...crawler.reports.status import LATENCY_BOUNDS, State, Status, latency_bucket, read_status
from ...settings.errors import Error, NotFound

MAX_CRAWLS = 100

_STATS = {
    "requests_sent": "Requests, without those for robots.txt.",
    "requests_failed": "Requests to which no response came.",
    "responses_ok": "Responses with a status under 400.",
    "responses_error": "Responses with a status of 400 or more.",
    "items_scraped": "Items stored.",
    "items_dropped": "Items that a pipeline dropped.",
    "urls_enqueued": "URLs that joined the frontier.",
    "urls_filtered": "Links that were seen before, or refused.",
    "bytes_downloaded": "Bytes of response bodies.",
    "pages_unchanged": "Pages that had not changed since the name's last crawl.",
}


class _Reading(NamedTuple):
    status: Status
    counters: dict[str, int]
    open_circuits: int
    checkpoint_age: float | None


def chosen(crawls: list[tuple[str, CrawlRecord]]) -> list[str]:
    """The id of each name's latest crawl: first those that have not stopped, then the newest."""
    latest = {record["name"]: (each, record) for each, record in sorted(crawls, key=lambda pair: pair[1]["started"])}
    return [crawl_id for crawl_id, _ in live_first(latest.values())[:MAX_CRAWLS]]


def _read(redis: RedisClient, crawl_id: str) -> _Reading:
    status, counters = read_status(redis, crawl_id), read_counters(pieces_of(redis, crawl_id), crawl_id)
    domains = () if status.state == "stopped" else read_domains(redis, crawl_id)
    age = (redis.now() - counters["checkpoint_at"]) / 1000 if status.checkpoint_at else None
    return _Reading(status, counters, sum(domain.circuit == "open" for domain in domains), age)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    about: str,
    labels: list[str],
    rows: dict[tuple[str, ...], float],
) -> Metric:
    family = kind(f"celeriac_{name}", about, labels=labels)
    for values, number in rows.items():
        family.add_metric(values, number)
    return family


_gauge = partial(_family, GaugeMetricFamily)
_counter = partial(_family, CounterMetricFamily)


def _latency(readings: list[_Reading]) -> Metric:
    family = HistogramMetricFamily("celeriac_request_duration_seconds", "Time for a whole request.", labels=["crawl"])
    for status, counters, *_ in readings:
        counts = itertools.accumulate(counters.get(latency_bucket(bound), 0) for bound in LATENCY_BOUNDS)
        buckets = list(zip(map(floatToGoString, LATENCY_BOUNDS), counts, strict=True))
        family.add_metric([status.name], buckets, counters.get("latency_us", 0) / 1e6)
    return family


def _of_crawls(readings: list[_Reading]) -> Iterator[Metric]:
    crawl, statuses = ["crawl"], [each.status for each in readings]
    yield _counter("pages", "Pages stored.", crawl, {(s.name,): s.pages for s in statuses})
    for name, about in _STATS.items():
        yield _counter(name, about, crawl, {(s.name,): getattr(s.stats, name) for s in statuses})
    yield _gauge("queue_depth", "URLs in the frontier.", crawl, {(s.name,): s.queued for s in statuses})
    yield _gauge("in_flight", "Requests in flight.", crawl, {(s.name,): s.in_flight for s in statuses})
    yield _gauge(
        "crawl_state",
        "1 for the state that the crawl is in.",
        ["crawl", "state"],
        {(s.name, state): s.state == state for s in statuses for state in get_args(State)},
    )
    yield _gauge(
        "waiting_on",
        "1 for what holds the crawl back, if anything does.",
        ["crawl", "cause"],
        {(s.name, s.waiting_on): 1 for s in statuses if s.waiting_on},
    )
    yield _gauge(
        "warning",
        "1 for each kind of warning that the crawl has.",
        ["crawl", "kind"],
        {(s.name, kind): 1 for s in statuses for kind in s.warning_kinds},
    )
    yield _gauge(
        "stage_backlog",
        "Batches in each stage.",
        ["crawl", "stage"],
        {(s.name, stage): batches for s in statuses for stage, batches in s.backlog.items()},
    )
    yield _gauge(
        "failed_urls",
        "URLs that have failed for good. A retry lowers it.",
        ["crawl", "reason"],
        {(s.name, reason): urls for s in statuses for reason, urls in s.failed.items()},
    )
    yield _gauge(
        "open_circuits", "Domains with an open circuit.", crawl, {(r.status.name,): r.open_circuits for r in readings}
    )
    yield _gauge(
        "checkpoint_age_seconds",
        "Time since the last checkpoint.",
        crawl,
        {(r.status.name,): r.checkpoint_age for r in readings if r.checkpoint_age is not None},
    )
    yield _latency(readings)


def _of_fleet(redis: RedisClient) -> Iterator[Metric]:
    workers, decisions = live_workers(redis), {"grow": 0, "shrink": 0} | decision_counts(redis)
    yield _gauge("workers", "Live crawling workers.", [], {(): len(workers)})
    yield _gauge("slots", "Slots of all workers.", [], {(): sum(worker.concurrency for worker in workers)})
    yield _gauge("slots_active", "Slots in use.", [], {(): sum(worker.active for worker in workers)})
    yield _counter(
        "scaling_decisions", "Pools resized.", ["action"], {(action,): count for action, count in decisions.items()}
    )


class FleetCollector(Collector):
    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis

    def collect(self) -> list[Metric]:
        try:
            families, is_up = list(self._families()), True
        except Error:
            families, is_up = [], False
        return [_gauge("up", "Whether the fleet's Redis could be read.", [], {(): is_up}), *families]

    def _families(self) -> Iterator[Metric]:
        crawls, readings = list(records(self._redis)), []
        for crawl_id in chosen(crawls):
            with suppress(NotFound):
                readings.append(_read(self._redis, crawl_id))
        stopped = Counter(record["state"] == "stopped" for _, record in crawls)
        counts: dict[tuple[str, ...], float] = {("live",): stopped[False], ("stopped",): stopped[True]}
        yield _gauge("crawls", "All crawls, also those past the limit on names.", ["state"], counts)
        yield from _of_fleet(self._redis)
        yield from _of_crawls(readings)


class Metrics(BaseHandler):  # type: ignore[misc]
    async def get(self) -> None:
        # This raises for a wrong basic login. Prometheus cannot go through OAuth, so that kind is not asked for.
        self.get_current_user()
        self.application.purge_offline_worker_metrics()
        ours = await asyncio.to_thread(generate_latest, FleetCollector(self.application.board.redis))
        self.set_header("Content-Type", CONTENT_TYPE_LATEST)
        self.write(generate_latest() + ours)
