"""Asks each section of a site for a URL that cannot exist, and skips the pages that look like the answer."""

from ....settings.spec import Spec
from ...frontier.tables import Tables
from ...frontier.view import CrawlView
from ...parsing.media import is_html
from ..base import Feature
from ..holding import Holder, Wait, is_plain_page
from ..points import Fetch, Page
from .probes import ANSWERS, PROBE, Held, Probes
from .sections import is_home
from .verdict import SIBLING, SIBLINGS, Verdict


class SkipSoft404(Feature):
    kinds = (PROBE,)

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.skips("soft-404")

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        super().__init__(crawl, tables)
        self._holder = Holder(crawl.seen, tables)
        self._probes = Probes(crawl, tables, self._holder)

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.kind == PROBE:
            fetch.uses_spider, fetch.is_archived = True, False
        self._holder.before_request(fetch, (PROBE, SIBLING), self._is_over)

    def _is_over(self, wait: Wait) -> bool:
        return bool(self.tables.get(ANSWERS if wait.topic == PROBE else SIBLINGS, [wait.subject]))

    def before_parse(self, page: Page) -> None:
        if page.entry.kind == PROBE:
            self._probes.read(page)
        if not is_plain_page(page.entry):
            return
        self._holder.before_parse(page)
        is_html_page = page.is_kept and is_html(page.response.headers) and page.response.status < 300
        is_redirected_link = page.ending == "redirect" and page.entry.parent and not page.entry.chain
        if (is_html_page or is_redirected_link) and not is_home(page.entry.request.url):
            try:
                why = Verdict(page, self._probes, self.crawl, self.tables, self._holder).why_missing()
            except Held:
                return
            if why and page.ending == "redirect":
                page.notes["soft-404"] = why
            elif why:
                page.skip("soft-404", why, follow_links=bool(page.entry.chain))

    def after_parse(self, page: Page) -> None:
        # The target is still visited, since it may be a real page that nothing else leads to.
        if "soft-404" in page.notes and page.ending == "redirect" and page.target:
            page.links.add(page.target)
            page.skip("soft-404", page.notes["soft-404"])
