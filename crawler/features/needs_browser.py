"""The warning `needs-browser`: pages are empty shells, which scripts fill in."""

from collections.abc import Iterator

from ...settings.spec import Spec
from ..fetching.registry import BROWSERS
from ..parsing.main_part import is_shell
from ..parsing.media import is_html
from .base import Feature
from .points import Page
from .warnings import CrawlWarning, Totals

_ADVICE = "crawl with --fetcher browser, or with auto to use it only for those"
_LEAST_SHELLS = 3
_MOST_LINKS = 50
"""A page with more is not looked at, which spares parsing a site's long indexes again."""


class NeedsBrowser(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return True

    def after_parse(self, page: Page) -> None:
        spec = self.crawl.spec
        # Rules and spiders often read a shell's own data, out of its scripts.
        is_read = (spec.spider or spec.rules) and (page.items or page.requests)
        if not page.is_kept or is_read or (page.entry.request.fetcher or spec.fetcher) in BROWSERS:
            return
        response = page.response
        if len(page.urls) > _MOST_LINKS or not is_html(response.headers):
            return
        if not (b"<script" in response.body and is_shell(response.text)):
            return
        is_dead_end = page.entry.parent is None and not any(
            u != response.url and self.crawl.scope.holds(u) for u in page.urls
        )
        if is_dead_end:
            detail = f"{response.url} is an empty shell that scripts fill in; {_ADVICE}"
            page.batch.warn("needs-browser", page.fetched.domain, detail)
        else:
            page.batch.stats["shells"] += 1

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        if (shells := totals.counters.get("shells", 0)) >= max(_LEAST_SHELLS, totals.pages / 2):
            detail = f"{shells:,} of {totals.pages:,} pages are empty shells that scripts fill in; {_ADVICE}"
            yield CrawlWarning("needs-browser", None, detail)
