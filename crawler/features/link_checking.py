"""`--check-links`: requests each page's assets and outside links for their status, and notes who links to what."""

import dataclasses
import re
from collections import defaultdict
from functools import cached_property

from urllib3 import HTTPHeaderDict

from ...settings.spec import Spec
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..frontier.failures import Failure, read_redirects
from ..frontier.tables import Writes
from ..parsing.assets import is_css, needed_by
from ..parsing.css import MAX_NESTING
from ..parsing.media import is_html, media_type
from ..request import Request
from ..urls.resolve import without_login
from ..urls.traps import trap
from .assets import Assets
from .base import Feature
from .points import Fetch, LinkQueue, Links, Page

MAX_REFERRERS = 100
_CHECK = "check"
_CHECKED_KINDS = (_CHECK, *Assets.kinds)
"""The request that archives an asset checks it too."""
_REFERRERS = "referrers"
"""A table from a URL's fingerprint to the set of pages that link to it."""


class LinkChecking(Feature):
    kinds = (_CHECK,)

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.check_links

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.kind == _CHECK:
            fetch.is_done = lambda status: status < 400
            fetch.reads_if, fetch.truncate = self._reads_body, True

    def _reads_body(self, status: int, headers: HTTPHeaderDict) -> bool:
        """A style sheet is read for its URLs, and a page for its anchors."""
        has_anchors = self.crawl.spec.check_anchors and is_html(headers)
        return status == 200 and (has_anchors or media_type(headers) == "text/css")

    def after_response(self, fetch: Fetch) -> None:
        response, is_working = fetch.response, fetch.entry.kind == _CHECK and fetch.result.ending == "done"
        is_read = response and is_working and self._reads_body(response.status, response.headers)
        # One that was cut at the size cap works as a link, but may have anchors in the rest.
        if response and is_read and len(response.body) < fetch.max_bytes:
            fetch.result.keep_body(response.body)

    def after_parse(self, page: Page) -> None:
        target = page.target
        if page.follows_links:
            self._check_assets(page, {})
        elif page.entry.kind in _CHECKED_KINDS and page.fetched.packed_body is not None and is_css(page.response):
            if (nesting := page.entry.request.meta.get("nesting", 0) + 1) <= MAX_NESTING:
                self._check_assets(page, {"nesting": nesting})
        elif target and self.crawl.scope.excludes(target.request.url):
            if page.entry.kind == _CHECK and page.ending == "redirect":
                page.skip("scope", f"it redirects to {target.request.url}")
        elif target and (page.ending, page.reason) == ("skipped", "scope"):
            page.ending = "redirect"
            page.target = Entry(Request(target.request.url), target.depth, target.parent, _CHECK, target.chain)

    def _check_assets(self, page: Page, meta: dict[str, int]) -> None:
        urls, parent = needed_by(page.response), page.response.url
        self._note_referrer(parent, urls, page.batch.writes)
        if not self.crawl.spec.assets or page.entry.kind == _CHECK:
            self._check(page.entry.child(Request("", jar=page.entry.request.jar), parent), urls, page.links, meta)

    def before_queue(self, links: Links) -> None:
        if links.template.parent:
            self._note_referrer(links.template.parent, links.urls, links.batch.writes)
        if links.template.request.method == "GET":
            beyond = [url for url, reason in links.refused.items() if reason in ("scope", "depth")]
            self._check(links.template, beyond, links.queue)

    def _note_referrer(self, page: str, urls: list[str], writes: Writes) -> None:
        for url in urls:
            writes.add(_REFERRERS, self.crawl.seen.fingerprint(without_login(url)[0]), page.encode(), MAX_REFERRERS)

    def _check(self, link: Entry, urls: list[str], queue: LinkQueue, meta: dict[str, int] | None = None) -> None:
        for url in urls:
            if not self.crawl.scope.excludes(url) and not trap(url):
                queue.add(Entry(Request(url, meta=meta, jar=link.request.jar), link.depth, link.parent, _CHECK))

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if kind == _CHECK:
            return Explanation(explanation.url, "skipped", "scope", detail="it was checked as a link, and works")
        return explanation

    @cached_property
    def _redirected_from(self) -> dict[bytes, list[bytes]]:
        sources = defaultdict(list)
        for shard in self.tables.redis.shards:
            for source, target in read_redirects(shard, self.tables.crawl_id):
                sources[target].append(source)
        return sources

    def describe_failure(self, failure: Failure, fingerprint: bytes) -> Failure:
        """Adds the pages that link to the URL, or to one that redirects to it."""
        if failure.referrers:
            return failure
        links, pending = set(), [fingerprint, self.crawl.seen.fingerprint(failure.redirected_from or failure.url)]
        while pending:
            if (link := pending.pop()) not in links:
                links.add(link)
                pending += self._redirected_from.get(link, ())
        return dataclasses.replace(
            failure, referrers=sorted({page for link in links for page in self._referrers(link)})
        )

    def _referrers(self, link: bytes) -> list[str]:
        """They are noted on the shard of each page that has the link."""
        pages = {page.decode() for tables in self.tables.on_each_shard() for page in tables.members(_REFERRERS, link)}
        return sorted(pages)[:MAX_REFERRERS]


class AcceptedStatuses(Feature):
    """`--accept-status`. It comes before the features that would take such an answer for a block, or slow down."""

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return bool(spec.accept_status)

    def _accepts(self, entry: Entry, status: int | None) -> bool:
        is_outside = entry.kind in _CHECKED_KINDS and not self.crawl.scope.holds(entry.request.url)
        return is_outside and status in self.crawl.spec.accept_status

    def after_response(self, fetch: Fetch) -> None:
        if fetch.response and self._accepts(fetch.entry, fetch.response.status):
            fetch.result.end("done")
            fetch.report.health = "up"
            # Without the response, nothing else asks for it again. A Retry-After is in the report, and still holds.
            fetch.response = None

    def before_parse(self, page: Page) -> None:
        """A site that refuses robots often refuses robots.txt in the same way, and then gets no other request."""
        answer = re.search(r" answered (\d+)$", page.detail or "") if page.reason == "robots-unreachable" else None
        if answer and self._accepts(page.entry, int(answer[1])):
            page.skip("robots", page.detail)
