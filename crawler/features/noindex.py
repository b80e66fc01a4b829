"""Skips the pages that ask not to be indexed under `--skip noindex`, and otherwise warns if most pages do."""

import re
from collections.abc import Iterator

from ...settings.spec import Spec
from ..parsing.directives import read_directives
from ..parsing.media import is_html
from ..parsing.tags import find_tags
from ..response import Response
from ..urls.resolve import split
from .base import Feature
from .points import Page
from .warnings import CrawlWarning, Totals

_COUNTER = "noindex pages"
_LEAST_PAGES = 10
"""A crawl that has not finished warns only once it has stored this many such pages."""
_LIKELY_TAG = re.compile(rb"<meta(?=[^<>]*no(?:index|ne))[^<>]*>?")
_META_TAG = re.compile(rb"<meta[^<>]*>?")


class Noindex(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.skips("noindex") or not spec.has_session

    def before_parse(self, page: Page) -> None:
        if self.crawl.spec.skips("noindex") and page.is_kept and self._says_noindex(page):
            page.skip("noindex", "it asks not to be indexed", follow_links=True)

    def after_parse(self, page: Page) -> None:
        """Counts the page only now, because another feature or an error may have kept it from being stored."""
        if not self.crawl.spec.skips("noindex") and page.is_kept and self._says_noindex(page, head_only=True):
            page.batch.stats[_COUNTER] += 1

    def _says_noindex(self, page: Page, head_only: bool = False) -> bool:
        if page.urls and self.crawl.parses_by_default:  # so it has been scanned
            tags = page.response.scanned.meta_tags
        else:
            tags = [("robots", line) for line in page.response.headers.getlist("X-Robots-Tag")]
            tags += _likely_meta_tags(page.response, head_only)
        tags = [(name, content) for name, content in tags if "no" in content.lower()]
        return bool(tags) and read_directives(tags, self.crawl.agent_for(split(page.entry.request.url)[0])).noindex

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        # A page is counted before the pipelines run, and one of them may still fail it.
        count = min(totals.counters.get(_COUNTER, 0), totals.pages)
        if count > totals.pages / 2 and (count >= _LEAST_PAGES or totals.reason == "finished"):
            detail = f"{count:,} of {totals.pages:,} stored pages ask not to be indexed; --skip noindex leaves them out"
            yield CrawlWarning("noindex", None, detail)


def _likely_meta_tags(response: Response, head_only: bool = False) -> list[tuple[str, str]]:
    """Returns the name and content of each meta tag, up to the last one that has `noindex` or `none` in it.

    A page with no such tag costs one search of its bytes. `response.scanned` would parse it whole and resolve its
    links, and would fail a page with too many links even if the spider wants none of them. For a warning, it is
    enough to search the head.
    """
    if not is_html(response.headers):
        return []
    is_utf16 = b"\0" in response.body[:4]
    body = response.text.encode(errors="replace") if is_utf16 else response.body
    if head_only and (head_end := body.find(b"</head>")) > 0:
        body = body[:head_end]
    body = body.lower()
    last = _META_TAG.match(body, max(0, body.rfind(b"<meta")))
    if not (last and (end := max((found.end() for found in _LIKELY_TAG.finditer(body, 0, last.end())), default=0))):
        return []
    # The parser has the last word, since a match may be in a comment. A text is never longer than its bytes.
    tags, _ = find_tags(response.text[:end], frozenset({"meta"}))
    return [((tag.attr("name") or "").lower(), tag.attr("content") or "") for tag in tags]
