"""Puts the judge to work in a crawl: it warns of a trap, or with `--skip trap` leaves it."""

import time
from collections.abc import Sequence
from functools import partial

from ....settings.spec import Spec
from ...frontier.entries import Entry
from ...frontier.tables import Tables, Writes
from ...frontier.view import CrawlView
from ...parsing.visible import VisibleText, visible_text_of
from ...request import Request
from ...urls.resolve import resolve
from ..base import Feature
from ..changed_only import forget
from ..holding import is_plain_page
from ..points import Fetch, Page
from .families import place_of
from .judge import Judge, Visit
from .memory import TABLE, Memory

_CLAIMS = "session-pages"
"""A table from the fingerprint of a URL without its session ids to that of the one URL under which it is fetched."""
_DECISIONS = "trap fates"
"""A table by fingerprint. It has each queued URL that was left, and `_SPARED` for one that may not be.

A slot that is about to leave a URL and a batch that has found it on a real page both claim it here, so only one wins.
"""
_SPARED = b"spared"
_NOTE = "traps"
_FRESH_SECONDS = 0.2
_NO_CONTENT = ("duplicate", "soft-404", "content-type", "robots", "rejected", "scope", "noindex")


class Traps(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return True

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        super().__init__(crawl, tables)
        self._skips_traps = crawl.spec.skips("trap")
        self._for_requests = 0.0, self._judge(Writes())

    def _judge(self, writes: Writes) -> Judge:
        memory = Memory(partial(self.tables.get, TABLE), self.tables.write_now, writes)
        return Judge(memory, self.crawl.seen.canonical, self._skips_traps)

    def before_request(self, fetch: Fetch) -> None:
        entry, url = fetch.entry, fetch.entry.request.url
        if (
            not (self._skips_traps and entry.parent and is_plain_page(entry) and place_of(url))
            or entry.chain
            or entry.attempts
        ):
            return
        if time.monotonic() > self._for_requests[0]:
            self._for_requests = time.monotonic() + _FRESH_SECONDS, self._judge(Writes())
        judge, fingerprint = self._for_requests[1], self.crawl.seen.fingerprint
        # The claims are made here, where the entry is sure to get an outcome whatever happens to this batch.
        if judge.is_doubted(url, entry.parent) and self._is_skipped(url, judge.is_trap(url, entry.parent)):
            fetch.result.end("skipped", "trap", _why_skipped(judge, url))
        elif (page := judge.sessions.page_of(url)) != url:
            key, own = fingerprint(page), fingerprint(url)
            if judge.sessions.was_fetched(url) or self.tables.claim_now(_CLAIMS, {key: own})[key] != own:
                fetch.result.end("skipped", "trap", _why_repeated(page))

    def _is_skipped(self, url: str, is_trap: bool) -> bool:
        """A URL that was left before a crash stays so, since a real page may have queued it again meanwhile."""
        key = self.crawl.seen.fingerprint(url)
        decisions = (
            self.tables.claim_now(_DECISIONS, {key: url.encode()}) if is_trap else self.tables.get(_DECISIONS, [key])
        )
        return decisions.get(key, _SPARED) != _SPARED

    def before_batch(self, pages: Sequence[Page]) -> None:
        judge = self._judge(pages[0].batch.writes if pages else Writes())
        judge.prepare(page.entry.request.url for page in pages)
        for page in pages:
            page.notes[_NOTE] = judge

    def after_parse(self, page: Page) -> None:
        judge: Judge | None = page.notes.get(_NOTE)
        entry, url = page.entry, page.entry.request.url
        if not (judge and entry.is_page):
            return
        is_barren = False
        if is_plain_page(entry) and place_of(url) and self._is_evidence(page):
            self._learn_sessions(judge, page)
            visit = Visit(url, entry.parent, partial(self._text_of, page), partial(self._links_of, page))
            is_barren = judge.judge(visit)
            if not self._skips_traps:
                self._warn(judge, page, is_barren)
        if not self._skips_traps:
            return
        if page.follows_links:
            if not is_barren:
                self._vouch_for_links(judge, page)
            self._skip_links(judge, page, is_barren)
        if is_barren and page.is_kept and not entry.chain and judge.is_junk(url, entry.parent):
            self._skip_fetched(judge, page)
        if page.reason == "trap" and self.crawl.spec.changed_only:
            # The next crawl would queue it as a page that it knows, and go on into the trap from there.
            page.to_remember.clear()
            forget(page, self.crawl.seen.of_entry(entry))

    def _is_evidence(self, page: Page) -> bool:
        """Tells whether a page says anything of its family. One that is unchanged does not, and nor does an outage."""
        if page.fetched.ending in ("body", "redirect"):
            return page.ending in ("body", "redirect") or page.reason in _NO_CONTENT
        # These have no links, so they waste requests but make nothing grow.
        is_missing = page.ending == "failed" and page.fetched.status in (404, 410)
        return self._skips_traps and (is_missing or (page.ending == "skipped" and page.reason in _NO_CONTENT))

    def _skip_fetched(self, judge: Judge, page: Page) -> None:
        """Skips a page that was fetched, since requests run ahead of the verdicts that would have left it."""
        url = page.entry.request.url
        key = self.crawl.seen.fingerprint(url)
        if not self.tables.get(_DECISIONS, [key]):
            page.skip("trap", _why_skipped(judge, url), follow_links=True)
            page.writes.clear()  # they take it to be stored
            page.writes.claim(_DECISIONS, key, url.encode())

    def _text_of(self, page: Page) -> VisibleText | None:
        if page.fetched.ending != "body" or page.reason in _NO_CONTENT:
            return None
        text = visible_text_of(page)
        if not (self.crawl.spec.spider or self.crawl.spec.rules):
            return text
        # These may take their items from where no visitor looks, such as a script.
        return text._replace(lines=text.lines + [field for item in page.items for field in item.decode().split(',"')])

    def _links_of(self, page: Page) -> list[str]:
        if page.target:
            return [page.target.request.url]
        requested = (resolve(request.url, page.response.url) for request in page.requests)
        return [url for url in (*page.urls, *requested) if url and self.crawl.scope.holds(url)]

    def _learn_sessions(self, judge: Judge, page: Page) -> None:
        url, parent = page.entry.request.url, page.entry.parent
        text = partial(visible_text_of, page)
        name = parent and page.fetched.ending == "body" and judge.sessions.learn(url, parent, text)
        if name and not self._skips_traps:
            what = f"segment {name[1:]} of the path" if name[0] == "/" else f"the parameter {name}"
            detail = (
                f"{what} looks like a session id: the same pages keep coming under new URLs, such as {url:.200}. "
                f"--skip trap fetches each page once{'' if name[0] == '/' else f', and so does --ignore-params {name}'}"
            )
            page.batch.warn("trap", page.fetched.domain, detail, about=name)

    def _warn(self, judge: Judge, page: Page, is_barren: bool) -> None:
        url, place = page.entry.request.url, place_of(page.entry.request.url)
        if not place or not (history := judge.history(place.family)).is_growing():
            return
        if is_barren and judge.is_growing_trap(url, page.entry.parent):
            detail = (
                f"URLs like {place.family} keep growing in number and bring nothing new, such as {url:.200}. "
                "--skip trap leaves them, or name them with --exclude"
            )
            page.batch.warn("trap", page.fetched.domain, detail, about=place.family)
        elif not is_barren and place.is_dated and history.is_series(place):  # it was a gap in an archive
            page.batch.withdraw_warning("trap", page.fetched.domain, about=place.family)

    def _vouch_for_links(self, judge: Judge, page: Page) -> None:
        """Keeps a real page's links from being left, and queues again those that have been."""
        parent, depth = page.response.url, self.crawl.spec.max_depth
        if depth is not None and page.entry.depth >= depth:
            return
        vouched = judge.vouch_for(partial(self._links_of, page), page.entry.request.url)
        urls = {self.crawl.seen.fingerprint(url): url for url in vouched}
        at_risk = {key: _SPARED for key, url in urls.items() if judge.is_at_risk(url)}
        decisions = self.tables.claim_now(_DECISIONS, at_risk) | self.tables.get(
            _DECISIONS, list(urls.keys() - at_risk.keys())
        )
        left = {urls[key]: decision.decode() for key, decision in decisions.items() if decision != _SPARED}
        requests = {resolve(request.url, parent): request for request in page.requests} if left else {}
        for url, as_queued in left.items():
            request = requests.get(url) or Request(url, jar=page.entry.request.jar)
            request.url = as_queued  # each spelling would get a visit of its own
            page.links.revisit(page.entry.child(request, parent))

    def _skip_links(self, judge: Judge, page: Page, is_barren: bool) -> None:
        url, parent = page.entry.request.url, page.response.url
        if not (is_barren or (place_of(url) and judge.sessions.names(url))):
            return
        links = self._links_of(page)
        left = {link: _why_skipped(judge, link) for link in judge.traps_among(links, parent)}
        pages = {link: bare for link in links if (bare := judge.sessions.page_of(link)) != link}
        fingerprint = self.crawl.seen.fingerprint
        claimed = self.tables.get(_CLAIMS, list(map(fingerprint, pages.values())))
        left |= {link: _why_repeated(bare) for link, bare in pages.items() if fingerprint(bare) in claimed}
        for link, why in left.items():
            page.links.skip(page.entry.child(Request(link), parent), "trap", why)
        page.urls = [link for link in page.urls if link not in left]
        page.requests = [
            request
            for request in page.requests
            if not (is_plain_page(Entry(request)) and resolve(request.url, parent) in left)
        ]


def _why_skipped(judge: Judge, url: str) -> str:
    place = place_of(judge.sessions.stripped(url))
    return f"pages like {place and place.family} have stopped bringing anything new"


def _why_repeated(page: str) -> str:
    return f"it is {page} again, under another session id"
