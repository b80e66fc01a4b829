"""`--sitemaps`: goes from each seed's robots.txt to its sitemaps, and queues their pages at depth 0, like seeds."""

from ...settings.spec import Spec
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..middlewares.retries import is_transient
from ..parsing.robots import MAX_ROBOTS_BYTES
from ..parsing.sitemaps import MAX_SITEMAP_BYTES, SitemapTooLarge, read_sitemap
from ..request import Request
from ..urls.resolve import host_of, resolve, split
from ..urls.traps import trap
from .base import Feature
from .points import Fetch, LinkQueue, Page

MAX_NESTING = 5
_ROBOTS, _SITEMAP = "robots", "sitemap"


def _sitemap(url: str, parent: str | None, nesting: int = 0) -> Entry:
    return Entry(Request(url, meta={"nesting": nesting}), 0, parent, _SITEMAP)


def _is_guess(entry: Entry) -> bool:
    """Tells whether it is the usual /sitemap.xml, which nobody said exists."""
    return entry.parent is None


class Sitemaps(Feature):
    kinds = (_SITEMAP, _ROBOTS)

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.sitemaps

    def on_seed_origin(self, origin: str, links: LinkQueue) -> None:
        links.add(Entry(Request(f"{origin}/robots.txt"), kind=_ROBOTS))

    def before_request(self, fetch: Fetch) -> None:
        if fetch.entry.kind == _SITEMAP:
            fetch.max_bytes = MAX_SITEMAP_BYTES
            fetch.uses_spider = self.crawl.scope.has_site(fetch.lease.origin)
        elif fetch.entry.kind == _ROBOTS:
            fetch.max_bytes, fetch.truncate, fetch.obeys_robots = MAX_ROBOTS_BYTES, True, False
            if (body := self.crawl.robots.body_of(fetch.lease.origin)) is not None:
                fetch.result.keep_body(body)
                fetch.result.end("body")

    def after_response(self, fetch: Fetch) -> None:
        if fetch.entry.kind == _ROBOTS:
            fetch.result.latency = None  # no request for robots.txt is counted

    def before_parse(self, page: Page) -> None:
        status = page.fetched.status
        is_absent = page.ending == "failed" and not (status and is_transient(status))
        if page.entry.kind == _ROBOTS and page.ending not in ("again", "redirect"):
            self._read_robots(page)
        elif page.entry.kind == _SITEMAP and page.ending == "body":
            self._read_sitemap(page)
        elif page.entry.kind == _SITEMAP and is_absent and _is_guess(page.entry):
            page.finish()

    def _read_robots(self, page: Page) -> None:
        """Queues the sitemaps that robots.txt names. They are the site's own, on whatever host."""
        url = page.entry.request.url
        robots = self.crawl.robots.parse(page.response.body, split(url)[0])
        named = [_sitemap(found, url) for href in robots.sitemaps if (found := resolve(href, url))]
        for sitemap in named or [_sitemap(f"{split(page.entry.redirected_from or url)[0]}/sitemap.xml", None)]:
            self._queue(sitemap, page.links)
        page.finish()

    def _read_sitemap(self, page: Page) -> None:
        """Queues what can be read of a sitemap, and fails it if the rest cannot."""
        url, nesting, pages = page.entry.request.url, page.entry.request.meta.get("nesting", 0), []
        complaints: list[str] = []
        page.finish()
        try:
            for listed in read_sitemap(page.response.body, url, complaints.append):
                if not listed.is_sitemap:
                    pages.append(listed.url)
                elif self._may_list(url, listed.url):
                    self._queue(_sitemap(listed.url, url, nesting + 1), page.links)
                else:
                    page.links.skip(_sitemap(listed.url, url), "scope", "a sitemap on a host outside the scope")
        except SitemapTooLarge as error:
            page.fail("too-large", str(error))
        else:
            # Many sites answer any path with a page, which is no broken sitemap.
            if complaints and (pages or not _is_guess(page.entry)):
                page.fail("bad-response", complaints[0])
        page.links.offer(Entry(Request(""), 0, url), pages)

    def _may_list(self, index: str, sitemap: str) -> bool:
        return self.crawl.scope.has_site(split(sitemap)[0]) or host_of(sitemap) == host_of(index)

    def _queue(self, sitemap: Entry, links: LinkQueue) -> None:
        if why := trap(sitemap.request.url):
            links.skip(sitemap, "trap", why)
        elif sitemap.request.meta["nesting"] > MAX_NESTING:
            links.skip(sitemap, "trap", f"sitemap indexes are nested more than {MAX_NESTING} deep")
        else:
            links.add(sitemap)

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if kind in self.kinds:
            return Explanation(explanation.url, "skipped", "content-type", detail="it was requested as a sitemap")
        return explanation
