"""Queues the files to download: those that a spider asks for, and those that `--download` matches."""

from functools import cached_property

from ....settings.errors import BadInput
from ....settings.spec import Spec
from ...common.patterns import PatternTimeout
from ...frontier.entries import Entry
from ...frontier.view import CrawlView
from ...parsing.assets import needed_by
from ...parsing.directives import read_directives
from ...parsing.media import is_html
from ...request import FileRequest, Request
from ...urls.resolve import split, without_login
from ...urls.traps import trap
from ...urls.url_patterns import UrlPatterns
from ..base import Feature
from ..points import Fetch, LinkQueue, Links, Page
from .saving import DOWNLOAD, IS_HTML

_HANDED_OVER, _IS_PAGE = "handed to download", "downloaded page"
"""Notes: on a page entry whose URL is downloaded instead, and on one whose download has turned out to be HTML."""


def _queue(crawl: CrawlView, url: str, link: Entry, queue: LinkQueue) -> None:
    """Files go ahead of pages, so that a crawl that is cut short has its pages' files."""
    request = Request(without_login(url)[0], meta=link.request.meta, priority=1, jar=link.request.jar)
    request.headers = link.request.headers
    entry = Entry(request, link.depth, link.parent, DOWNLOAD)
    if why := trap(url):
        queue.skip(entry, "trap", why)
    elif crawl.scope.excludes(url):
        queue.skip(entry, "scope", "--exclude keeps it from being downloaded")
    else:
        queue.add(entry)


class SpiderDownloads(Feature):
    """Takes the requests of `response.download` out of a spider's links."""

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.spider is not None

    def before_queue(self, links: Links) -> None:
        if isinstance(links.template.request, FileRequest):
            if not self.crawl.spec.files:
                raise BadInput("response.download needs a folder to save in: give the crawl --files DIR")
            links.accepted.clear()
            links.refused.clear()
            for url in links.urls:
                _queue(self.crawl, url, links.template, links.queue)


class MatchingDownloads(Feature):
    """A URL that matches is requested once, as a file. If that turns out to be HTML, it is crawled as a page too."""

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return bool(spec.download)

    @cached_property
    def _patterns(self) -> UrlPatterns:
        return UrlPatterns(self.crawl.spec.download)

    def _matches(self, url: str) -> bool:
        try:
            return self._patterns.match(url)
        except PatternTimeout as error:
            raise BadInput(f"--download: {error}") from None

    @property
    def _replaces_links(self) -> bool:
        """Whether nothing else has a use for the visit to a link that is no HTML page."""
        spec = self.crawl.spec
        return self.crawl.parses_by_default and not (spec.assets or spec.check_links)

    def _is_wanted(self, entry: Entry) -> bool:
        request = entry.request
        is_link = entry.is_page and request.method == "GET" and not request.callback
        return is_link and _IS_PAGE not in entry.notes and self._matches(request.url)

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.is_page:
            # A page that has not changed is still read, since its files may have.
            fetch.headers.pop("If-None-Match", None)
            fetch.headers.pop("If-Modified-Since", None)
        if self._replaces_links and self._is_wanted(fetch.entry):  # a seed, or a sitemap's URL
            fetch.result.notes[_HANDED_OVER] = True
            fetch.result.end("skipped", "content-type")

    def after_parse(self, page: Page) -> None:
        entry, target = page.entry, page.target
        if self._is_wanted(entry):
            _queue(self.crawl, entry.request.url, entry, page.links)
            if _HANDED_OVER in page.notes:
                page.finish()
        elif target and self._is_wanted(target) and not self.crawl.scope.excludes(target.request.url):
            is_left = page.reason in ("scope", "depth")
            if is_left or (page.ending == "redirect" and self._replaces_links):
                page.ending, target.kind = "redirect", DOWNLOAD
        if entry.kind == DOWNLOAD:
            if page.notes.get(IS_HTML) and self._replaces_links:
                self._crawl_as_page(page)
        elif page.follows_links or (entry.is_page and (page.fetched.ending, page.ending) == ("body", "done")):
            self._queue_matches(page)

    def _queue_matches(self, page: Page) -> None:
        response, urls = page.response, list(page.urls)
        if is_html(response.headers):
            agent = self.crawl.agent_for(split(response.url)[0])
            if not self.crawl.spec.obeys_nofollow or not read_directives(response.scanned.meta_tags, agent).nofollow:
                urls += response.scanned.links
            urls += needed_by(response, lazy=True)
        matches = dict.fromkeys(filter(self._matches, dict.fromkeys(urls)))
        link = page.entry.child(Request("", jar=page.entry.request.jar), response.url)
        for url in matches:
            _queue(self.crawl, url, link, page.links)
        if self._replaces_links:
            page.urls = [url for url in page.urls if url not in matches]

    def _crawl_as_page(self, page: Page) -> None:
        file, seen = page.entry, self.crawl.seen
        entry = Entry(Request(file.request.url, jar=file.request.jar), file.depth, file.parent, notes={_IS_PAGE: True})
        if file.parent is None:
            page.links.widen_scope(file.request.url)
        if self.tables.has_seen(seen.key(seen.of_entry(entry))):
            if self._matches(file.request.url):  # otherwise it has had its visit as a page
                page.links.revisit(entry)
        elif file.parent is None:
            page.links.add(entry)
        else:
            page.links.offer(entry, [file.request.url])
