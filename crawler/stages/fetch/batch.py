"""The fetch task: one slot leases and fetches a crawl's URLs, one after another, until its batch is full or due."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ...common.log import log
from ...fetching.protocol import FetchError, Terms
from ...frontier.batches import FetchBatch
from ...frontier.leases import Lease, Report
from ...frontier.payloads import Fetched
from ...request import Request
from ..context import CrawlContext
from .download import Download
from .page import fetch_page
from .robots import fetch_robots
from .send_times import SendTimeReporter

BATCH_PAGES = 32
_STREAKY_BATCH_PAGES = 128
"""Where pages come in streaks, a chain for each 32 would take a sixth of the time, and a kill loses under a second."""
_WELL_KNOWN = 100
"""The leases that a domain must have answered for that."""
_STREAK_SECONDS = 0.12
_LONGEST_STREAK = 32
_SHORT_AGE, _LONG_AGE = 0.25, 6.0
"""The seconds for which a batch may keep its links back: while their domain could run out of URLs, and otherwise."""
_SLOW_REQUEST = 1.0


class FetchLoop:
    """Fills one batch. `context_for` gives the crawl's context as of a lease, and `is_draining` ends it early."""

    def __init__(
        self,
        batch: FetchBatch,
        context_for: Callable[[Lease], CrawlContext],
        send_times: SendTimeReporter,
        is_draining: Callable[[], bool],
    ) -> None:
        self._batch = batch
        self._context_for = context_for
        self._send_times = send_times
        self._is_draining = is_draining
        self._pages: dict[int, Fetched] = {}
        self._lock = threading.Lock()
        self._began = self._asked = time.monotonic()
        self._due = self._began + _LONG_AGE
        self._requests = self._bytes = 0
        self._most_pages = BATCH_PAGES

    def run(self) -> str | None:
        """Returns the id of the batch to parse, if any page came of it."""
        lease = self._batch.lease(Report())
        if lease is None:
            return None
        while lease:
            context = self._context_for(lease)
            self._due = min(self._due, self._began + _age_limit(context, lease))
            with self._send_times.watching(self._batch, lease):
                report = self._fetch_streak(context, lease)
            report.serial = lease.serial
            _log_trouble(context, lease, report)
            if self._is_over() or report.robots_lost or _nothing_is_due(lease):
                return self._hand_on(report)
            # A batch whose links are wanted soon keeps to its queue: another domain's server might be slow.
            lease = self._batch.lease(report, self._streak_wanted(), roams=self._due >= self._began + _LONG_AGE)
        return self._hand_on(Report())

    def _streak_wanted(self) -> int:
        """Returns how many more requests the slot could start in a streak's time, at its pace so far."""
        in_time = _STREAK_SECONDS * self._requests / (time.monotonic() - self._began)
        return min(int(in_time), _LONGEST_STREAK, self._most_pages - len(self._pages) - 1)

    def _fetch_streak(self, context: CrawlContext, lease: Lease) -> Report:
        """Makes the lease's requests. A streak ends with the first of which the gate has anything to learn."""
        report = self._fetch_one(context, lease)
        for done, entry in enumerate(lease.streak):
            self._most_pages = _STREAKY_BATCH_PAGES if lease.answered >= _WELL_KNOWN else BATCH_PAGES
            if not report.is_plain or time.monotonic() - lease.granted > _STREAK_SECONDS or self._is_over():
                report.unused = len(lease.streak) - done
                break
            lease.entry, lease.index = entry, lease.index + 1
            report = self._fetch_one(context, lease)
        return report

    def _fetch_one(self, context: CrawlContext, lease: Lease) -> Report:
        self._asked, self._requests = time.monotonic(), self._requests + 1
        if lease.robots:
            return fetch_robots(context, lease, lease.robots)
        if lease.entry is None:
            return _probe(context, lease)
        page, report = fetch_page(context, lease, lease.entry)
        if page and not lease.is_witness:
            with self._lock:
                self._pages[lease.index] = page
                self._bytes += page.size
        return report

    def _is_over(self) -> bool:
        is_full = len(self._pages) >= self._most_pages or self._bytes >= self._batch.byte_limit
        return is_full or time.monotonic() >= self._due or self._is_draining()

    def _hand_on(self, report: Report | None) -> str | None:
        with self._lock:
            if not self._pages and report is None:
                return None
            new = self._batch.hand_on(self._pages, report)
            self._pages, self._bytes = {}, 0
            return new

    def hand_on_if_stalled(self) -> None:
        """Sends the finished pages on while a slow server keeps the slot waiting. Another thread calls it."""
        if self._pages and time.monotonic() >= max(self._due, self._asked + _SLOW_REQUEST):
            self._hand_on(None)


def _nothing_is_due(lease: Lease) -> bool:
    """Tells whether asking for another lease would be in vain, since the only domain's delay has long to run."""
    return lease.is_only_domain and lease.granted + lease.delay / 1000 > time.monotonic() + _SHORT_AGE


def _probe(context: CrawlContext, lease: Lease) -> Report:
    """Asks for a page that once worked, to learn whether its origin is up."""
    download = Download(context, lease, Terms(context.spec.timeout, context.spec.max_bytes, lambda *head: False))
    with suppress(FetchError):
        download.run(Request(lease.origin + (lease.good_path or "/"), fetcher=context.plain_fetcher), [context.headers])
    report = download.report()
    if report.unsent:  # the guard refused it; it would be leased again at once, with no entry whose outcome ends that
        report.health = "down"
    return report


def _log_trouble(context: CrawlContext, lease: Lease, report: Report) -> None:
    if lease.probe and report.health in ("up", "down"):
        action = "circuit-closed" if report.health == "up" else "circuit-open"
        log(action, logging.WARNING, crawl=context.name, origin=lease.origin)
    if report.quiet:
        log("retry-after", crawl=context.name, domain=lease.domain, seconds=report.quiet / 1000)


def _age_limit(context: CrawlContext, lease: Lease) -> float:
    spec = context.spec
    enough = min(4 * spec.domain_concurrency, _LONG_AGE / spec.delay if spec.delay else BATCH_PAGES * 100)
    return _LONG_AGE if lease.queued >= enough else _SHORT_AGE
