"""`--check-links`: requests each page's assets and outside links for their status, and notes who links to what."""

import dataclasses
from collections import defaultdict
from functools import cached_property

from ...settings.spec import Spec
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..frontier.failures import Failure, read_redirects
from ..frontier.tables import Writes
from ..parsing.html import assets
from ..request import Request
from ..urls.resolve import without_login
from ..urls.traps import trap
from .base import Feature
from .points import Fetch, LinkQueue, Links, Page

MAX_REFERRERS = 100
_CHECK = "check"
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

    def after_parse(self, page: Page) -> None:
        target = page.target
        if page.follows_links:
            urls = assets(page.response)
            self._note_referrer(page.response.url, urls, page.batch.writes)
            self._check(page.entry.child(Request("", jar=page.entry.request.jar), page.response.url), urls, page.links)
        elif target and self.crawl.scope.excludes(target.request.url):
            if page.entry.kind == _CHECK and page.ending == "redirect":
                page.skip("scope", f"it redirects to {target.request.url}")
        elif target and (page.ending, page.reason) == ("skipped", "scope"):
            page.ending = "redirect"
            page.target = Entry(Request(target.request.url), target.depth, target.parent, _CHECK, target.chain)

    def before_queue(self, links: Links) -> None:
        if links.template.parent:
            self._note_referrer(links.template.parent, links.urls, links.batch.writes)
        if links.template.request.method == "GET":
            beyond = [url for url, reason in links.refused.items() if reason in ("scope", "depth")]
            self._check(links.template, beyond, links.queue)

    def _note_referrer(self, page: str, urls: list[str], writes: Writes) -> None:
        for url in urls:
            writes.add(_REFERRERS, self.crawl.seen.fingerprint(without_login(url)[0]), page.encode(), MAX_REFERRERS)

    def _check(self, link: Entry, urls: list[str], queue: LinkQueue) -> None:
        for url in urls:
            if not self.crawl.scope.excludes(url) and not trap(url):
                queue.add(Entry(Request(url, jar=link.request.jar), link.depth, link.parent, _CHECK))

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
