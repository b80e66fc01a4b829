"""The fetch stage: one slot leases and fetches a crawl's URLs, one after another, until the batch is due."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from ...common.log import log
from ...frontier.batches import FetchBatch, Lease
from ...worker.contexts import ContextCache
from ..context import CrawlContext
from ..records import Fetched, pack_fetched
from .page import Visit
from .robots import probe, read_robots
from .send_times import SendTimeReporter

BATCH_PAGES = 32
_STREAKY_BATCH_PAGES = 128
"""Where pages come in streaks, a chain for each 32 would take a sixth of the time, and a kill loses under a second."""
_STREAK_SECONDS = 0.05  # AHEAD, in gate.lua
_LONGEST_STREAK = 32
_BATCH_BYTES = 4 << 20
_HUNGRY_AGE = 0.25
_FED_AGE = 6.0
_SLOW_REQUEST = 1.0


class Fetching:
    def __init__(
        self, runs: ContextCache, batch: FetchBatch, departures: SendTimeReporter, is_draining: Callable[[], bool]
    ) -> None:
        self._departures = departures
        self._runs = runs
        self._is_draining = is_draining
        self._pages: dict[int, Fetched] = {}
        self._lock = threading.Lock()
        self._began = self._asked = time.monotonic()
        self._due = self._began + _FED_AGE
        self._batch = batch
        self._served = self._bytes = 0
        self._most_pages = BATCH_PAGES

    def work(self) -> str | None:
        """Returns the id of the batch to parse, if any page came of it."""
        lease = self._batch.lease({})
        if lease is None:
            return None
        while lease:
            run = self._runs.get(self._batch.crawl, lease.revision)
            run.catch_up(lease.marks)
            self._due = min(self._due, self._began + _age_limit(run, lease))
            with self._departures.watching(self._batch.id, lease):
                report = self._serve_all(run, lease) | {"serial": lease.serial}
            _log_trouble(run, lease, report)
            if self._is_over() or "robots_lost" in report:
                return self._hand_on(report)
            # A batch whose links are wanted soon keeps to its queue: another domain's server might be slow.
            lease = self._batch.lease(report, self._streak(), roams=self._due >= self._began + _FED_AGE)
        return self._hand_on({})

    def _streak(self) -> int:
        """How many more requests the slot could start in a streak's time, at its pace so far."""
        in_time = _STREAK_SECONDS * self._served / (time.monotonic() - self._began)
        return min(int(in_time), _LONGEST_STREAK, self._most_pages - len(self._pages) - 1)

    def _serve_all(self, run: CrawlContext, lease: Lease) -> dict[str, Any]:
        """A streak ends with the first request of which the gate has anything to learn."""
        report = self._serve(run, lease)
        for done, entry in enumerate(lease.streak):
            self._most_pages = _STREAKY_BATCH_PAGES
            is_plain = report.get("health") == "up" and not report["quiet"]
            if not is_plain or time.monotonic() - lease.granted > _STREAK_SECONDS or self._is_over():
                return report | {"unused": len(lease.streak) - done}
            lease.entry, lease.index = entry, lease.index + 1
            report = self._serve(run, lease)
        return report

    def _serve(self, run: CrawlContext, lease: Lease) -> dict[str, Any]:
        self._asked, self._served = time.monotonic(), self._served + 1
        if lease.robots is not None:
            return read_robots(run, lease, lease.robots)
        if lease.entry is None:
            return probe(run, lease, lease.good_path or "/")
        visit = Visit(run, lease, lease.entry)
        if page := visit.make():
            if page.reason == "no-callback":
                log("worker-lacks", logging.WARNING, crawl=run.crawl.name, what=page.error)
            with self._lock:
                self._pages[lease.index] = page
                self._bytes += page.size
        return visit.report

    def _is_over(self) -> bool:
        is_full = len(self._pages) >= self._most_pages or self._bytes >= _BATCH_BYTES
        return is_full or time.monotonic() >= self._due or self._is_draining()

    def _hand_on(self, report: dict[str, Any] | None) -> str | None:
        with self._lock:
            if not self._pages and report is None:
                return None
            new = self._batch.hand_on(list(self._pages), pack_fetched(list(self._pages.values())), report)
            self._pages, self._bytes = {}, 0
            return new

    def tend(self) -> None:
        """Called from another thread. While a server keeps the slot waiting, finished pages go on without it."""
        if self._pages and time.monotonic() >= max(self._due, self._asked + _SLOW_REQUEST):
            self._hand_on(None)


def _log_trouble(run: CrawlContext, lease: Lease, report: dict[str, Any]) -> None:
    if lease.probe and report.get("health"):
        action = "circuit-closed" if report["health"] == "up" else "circuit-open"
        log(action, logging.WARNING, crawl=run.crawl.name, origin=lease.origin)
    if report.get("quiet"):
        log("retry-after", crawl=run.crawl.name, domain=lease.domain, seconds=report["quiet"] / 1000)


def _age_limit(run: CrawlContext, lease: Lease) -> float:
    """A batch must not sit on its links while their domain could run out of URLs."""
    spec = run.spec
    enough = min(4 * spec.domain_concurrency, _FED_AGE / spec.delay if spec.delay else BATCH_PAGES * 100)
    return _FED_AGE if lease.queued >= enough else _HUNGRY_AGE
