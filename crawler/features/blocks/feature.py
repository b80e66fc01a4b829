"""Tells a block from a closed section: in a block, a page that worked a moment ago is refused too.

A refused page is put aside, and its origin is held in doubt (see `holds.lua`). The next page that works ends the
doubt, and the refused one then fails without another request. If no page works, the last one that did is asked for
again. If that is refused as well, the origin is held and probed, and the pages that were put aside are fetched later.

A challenge among pages that work may have been a spot check, or a real page that looks like one. So it is asked for
again while the crawl's `retries` last, and then ends like any other page.
"""

from typing import Final

from ....settings.spec import Spec
from ...frontier.entries import Entry
from ...frontier.leases import Hold
from ...frontier.tables import Tables
from ...frontier.view import CrawlView
from ...request import Request
from ..base import Feature
from ..points import Fetch
from .challenges import is_challenge

REFUSALS = frozenset({401, 403, 406, 418, 451, 999})
_CHALLENGE_STATUSES = frozenset({429, 503})
"""Besides those of a refusal and of a page."""
_CAUSE: Final = "blocked"
_LONE = "lone challenges"
"""An entry's note of how often it was a challenge while other pages worked."""
_MOST_ORIGINS = 1000
_MOST_ATTEMPTS = 8
"""A page may itself be what sets a block off, each time that it is asked for."""
_CHALLENGE = "a challenge for browsers"
_ADVICE = "try a longer --delay, another --user-agent, --fetcher impersonate or browser, or a fresh login"


class Blocks(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return True

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        super().__init__(crawl, tables)
        self._last_good: dict[str, bytes] = {}
        """By origin, the entry that last worked in this process. The first one may be served by a cache."""

    def before_request(self, fetch: Fetch) -> None:
        if fetch.lease.has_good:
            fetch.reads_anyway = _CHALLENGE_STATUSES
        notes = fetch.entry.notes
        if note := notes.pop(_CAUSE, None):
            holds, status, reason, error = note
            is_lone = holds == fetch.lease.holds and not fetch.lease.held
            if is_lone and status in REFUSALS:
                fetch.result.status = status
                fetch.result.end("failed", reason, error)
            elif is_lone:
                notes[_LONE] = notes.get(_LONE, 0) + 1
            fetch.result.entry = fetch.entry.to_bytes()

    def after_response(self, fetch: Fetch) -> None:
        lease, result, response = fetch.lease, fetch.result, fetch.response
        if response and fetch.entry.is_page and is_challenge(response):
            if lease.has_good and (lease.held or fetch.entry.notes.get(_LONE, 0) < max(1, self.crawl.spec.retries)):
                result.packed_body = None
                result.end("failed", _CAUSE, f"the server answered {response.status} with {_CHALLENGE}")
                self._put_aside(fetch, _CHALLENGE)
            else:
                fetch.report.good_path = None
                self.warn_now(_CAUSE, lease.domain, f"{response.url} serves {_CHALLENGE}; {_ADVICE}", lease.origin)
        elif result.status in REFUSALS and result.reason == "http-status":
            if lease.has_good:
                self._put_aside(fetch, f"status {result.status}")
        elif result.status and result.status < 500 and result.status != 429:
            fetch.report.releases |= lease.held == _CAUSE
            if result.status in (200, 304) and fetch.entry.is_page and fetch.entry.request.method == "GET":
                if len(self._last_good) >= _MOST_ORIGINS:
                    self._last_good = {}
                self._last_good[lease.origin] = result.entry

    def _put_aside(self, fetch: Fetch, what: str) -> None:
        lease, result, spec = fetch.lease, fetch.result, self.crawl.spec
        if not spec.breaker_threshold:
            return
        if lease.is_witness:
            said = f"{lease.origin} answers with {what}, even for a page that worked before, so its URLs were held back"
            self.warn_now(_CAUSE, lease.domain, f"{said}; {_ADVICE}", lease.origin)
        elif not lease.tests_hold:
            fetch.entry.notes[_CAUSE] = lease.holds, result.status, result.reason, result.error
        witness = self._last_good.get(lease.origin)
        if not witness and lease.good_path:
            witness = Entry(Request(lease.origin + lease.good_path, jar=fetch.entry.request.jar)).to_bytes()
        fetch.report.hold = Hold(_CAUSE, f"{lease.origin} went on answering with {what}", witness)
        fetch.report.health = "unclear"
        if fetch.entry.attempts < _MOST_ATTEMPTS:
            # The wait gives other pages the time to settle the doubt, which saves a request.
            fetch.try_again(0.2 + 2 * lease.delay / 1000 + fetch.entry.notes.get(_LONE, 0))
