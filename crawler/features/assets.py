"""`--assets`: requests what each page needs to be shown, and keeps the files that it links to, for an archive.

A URL may be both a link and an asset, as a picture that links to itself is. Whichever of its two entries is leased
first claims it, so that it is fetched once.
"""

import mimetypes
import re
from collections.abc import Iterable

from ...settings.spec import Spec
from ..fetching.protocol import RenderedResponse
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..parsing.assets import frames_of, is_css, needed_by
from ..parsing.css import MAX_NESTING
from ..parsing.media import is_html
from ..request import Request
from ..urls.resolve import resolve_all, split
from ..urls.traps import trap
from .base import Feature
from .points import Fetch, Links, Page

_ASSET, _FRAME = "asset", "frame"
_CLAIMS = "asset-claims"
"""A table from a URL's fingerprint to one of the following."""
_BY_PAGE, _BY_ASSET, _IS_FILE, _MAY_BE_PAGE = b"page", b"asset", b"file", b"other"
_NEVER_PAGES = ("image/", "audio/", "video/", "font/", "text/css", "text/javascript", "application/javascript")
_MOST_WAITS = 30
_LOADED = "loaded by the browser"
"""A note with the URLs that a page's scripts asked for, which its HTML need not show."""


class Assets(Feature):
    kinds = (_ASSET, _FRAME)

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.assets

    def _is_plain_page(self, entry: Entry) -> bool:
        """Tells whether it is a link whose body can be read whatever it is, which a browser's cannot."""
        is_rendered = (entry.request.fetcher or self.crawl.spec.fetcher) == "browser"
        return entry.is_page and entry.request.method == "GET" and not is_rendered

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.kind in self.kinds:
            fetch.uses_spider = self.crawl.scope.has_site(fetch.lease.origin)
            if fetch.entry.kind == _ASSET and self._claim(fetch.entry, _BY_ASSET) == _BY_PAGE:
                fetch.result.end("done")
        elif self._is_plain_page(fetch.entry) and not fetch.result.ending:
            fetch.reads_if = lambda status, headers: status == 200
            holder = self._claim(fetch.entry, _BY_PAGE)
            if holder != _BY_PAGE and not self.crawl.spec.spider:  # a spider may want any body
                self._leave_to_asset(fetch, holder)

    def _claim(self, entry: Entry, claimant: bytes) -> bytes:
        # A redirect may lead to another spelling of the URL, and an entry that fails must not speak for that.
        key = self.crawl.seen.of_spelling(entry.request.url)
        return self.tables.claim_now(_CLAIMS, {key: claimant})[key]

    def _leave_to_asset(self, fetch: Fetch, holder: bytes) -> None:
        entry, result = fetch.entry, fetch.result
        if holder == _IS_FILE:
            result.end("skipped", "content-type", "it is no page, and was archived as an asset")
        elif holder == _BY_ASSET and (waits := entry.notes.get(_ASSET, 0)) < _MOST_WAITS:
            entry.notes[_ASSET] = waits + 1
            result.end("again")
            result.entry, result.wait = entry.to_bytes(), 0.5

    def after_response(self, fetch: Fetch) -> None:
        response, result = fetch.response, fetch.result
        if isinstance(response, RenderedResponse):
            result.notes[_LOADED] = list(resolve_all(dict.fromkeys(response.loaded), response.url, "utf-8"))
        is_refused = result.ending == "skipped" and result.reason in ("content-type", "rejected")
        if response and response.status == 200 and is_refused and self._is_plain_page(fetch.entry):
            result.keep_body(response.body)

    def after_parse(self, page: Page) -> None:
        entry, response, has_body = page.entry, page.response, page.fetched.packed_body is not None
        if entry.kind == _ASSET and page.fetched.ending not in ("again", "done"):
            is_file = has_body and (response.content_type or "").startswith(_NEVER_PAGES)
            key = self.crawl.seen.of_spelling(entry.request.url)
            page.batch.writes.set(_CLAIMS, key, _IS_FILE if is_file else _MAY_BE_PAGE)
        if entry.is_page and page.reason == "content-type" and page.fetched.status == 200 and not has_body:
            self._queue(page, _ASSET, [entry.request.url])
        elif has_body and is_css(response):
            self._queue(page, _ASSET, needed_by(response))
        # HTML that came in place of an image is an error page, whose own assets nobody will see.
        elif has_body and (entry.is_page or entry.kind == _FRAME) and is_html(response.headers):
            self._queue(page, _ASSET, [*needed_by(response, lazy=True), *page.notes.get(_LOADED, ())])
            self._queue(page, _FRAME, (url for url in frames_of(response) if not self._is_followed(page, url)))
        elif page.target and page.reason == "scope" and self._is_file(page.target.request.url):
            page.ending, page.target.kind = "redirect", _ASSET  # as a link to a file in a bucket does
        if entry.kind in self.kinds and page.ending == "body":
            page.finish()

    def _is_followed(self, page: Page, url: str) -> bool:
        has_depth = self.crawl.spec.max_depth is None or page.entry.depth < self.crawl.spec.max_depth
        return has_depth and url in page.urls and self.crawl.scope.holds(url)

    def before_queue(self, links: Links) -> None:
        """The deepest pages get their files too."""
        link = links.template
        for url, reason in links.refused.items() if link.request.method == "GET" else ():
            if reason == "depth" and self._is_file(url):
                links.queue.add(Entry(Request(url, jar=link.request.jar), link.depth, link.parent, _ASSET))

    def _is_file(self, url: str) -> bool:
        """Tells by its name whether a URL that the crawl will not visit as a page is a file to archive."""
        guess = mimetypes.guess_type(split(url)[1].partition("?")[0])[0]
        return guess is not None and not re.search("html|php", guess) and not self.crawl.scope.excludes(url)

    def _queue(self, page: Page, kind: str, urls: Iterable[str]) -> None:
        """Assets go ahead of pages, so that a crawl that is cut short has whole pages."""
        found_on = page.entry
        nesting = 0 if found_on.is_page else found_on.request.meta.get("nesting", 0) + 1
        for url in urls:
            request = Request(url, meta={"nesting": nesting} if nesting else None, priority=1, jar=found_on.request.jar)
            entry = Entry(request, found_on.depth, page.response.url, kind)
            if why := trap(url) or (nesting > MAX_NESTING and f"assets are nested more than {MAX_NESTING} deep"):
                page.links.skip(entry, "trap", why)
            elif not self.crawl.scope.excludes(url):
                page.links.add(entry)

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if kind in self.kinds:
            return Explanation(explanation.url, "stored", detail="in the archive, as an asset")
        return explanation
