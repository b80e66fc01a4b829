"""Notes where a page leads, so that a later crawl can tell which pages nothing links to any more."""

import re

from ...frontier.entries import Entry
from ...frontier.remembered import Remembered
from ...frontier.view import CrawlView
from ...urls.resolve import resolve
from ..points import Page

_PAGE_NUMBER = re.compile(r"(?:[/_-](?:page|p))?[/_-]*\d*(?:\.\w+)?/?$")
_NUMBERED = re.compile(r"[?&/_-](?:page|paged|pg|p|offset|start)[=/_-]?\d|/\d+/?$", re.IGNORECASE)


def with_links(learnt: Remembered, page: Page, crawl: CrawlView) -> Remembered:
    """Returns the record with the links and requests that the spider took from the page, in scope or not."""
    fingerprint, here = crawl.seen.fingerprint, page.entry.request.url
    # A copy may be the only way to the page that `--skip duplicate` keeps in its place.
    original = [page.to_remember["copy of"]] if "copy of" in page.to_remember else []
    urls = {fingerprint(url): url for url in (*page.urls, *original)}
    for request in page.requests:
        if url := resolve(request.url, page.response.url):
            urls[fingerprint(url, request.method, Entry(request).identity)] = url
    is_deepest = page.entry.depth == crawl.spec.max_depth
    beyond = [link for link, url in urls.items() if crawl.scope.holds(url)] if is_deepest else []
    next_pages = [link for link in beyond if len(page.items) > 1 and is_same_list(urls[link], here)]
    return learnt._replace(links=b"".join(urls), beyond=b"".join(beyond), next_pages=b"".join(next_pages))


def fingerprints_in(links: bytes | None) -> list[bytes]:
    return [links[start : start + 8] for start in range(0, len(links), 8)] if links else []


def is_same_list(url: str, other: str) -> bool:
    """Tells whether two URLs look like pages of one list."""
    return _list_of(url) == _list_of(other)


def leaves_its_list(page: Page) -> bool:
    """Tells whether a further page of a list redirects out of it. Even if it is new, keys may have moved there."""
    url, parent = page.entry.request.url, page.entry.parent
    is_further_page = parent and is_same_list(url, parent) and _NUMBERED.search(url)
    return bool(is_further_page and page.target and not is_same_list(url, page.target.request.url))


def _list_of(url: str) -> str:
    """Returns what the URLs of a list's pages have in common, as /shoes is for /shoes?page=2 and /shoes/page/3/."""
    origin_end = url.index("/", 8)
    return url[:origin_end] + _PAGE_NUMBER.sub("", url[origin_end:].partition("?")[0][-200:], count=1)
