"""The warning `not-followed`: a seed has links, and the crawl follows none of them."""

from ...settings.spec import Spec
from ..parsing.directives import read_directives
from ..parsing.media import is_html
from ..urls.resolve import split
from .base import Feature
from .points import Page

_CAUSES = {
    "nofollow": "it says nofollow (--ignore-robots follows them anyway)",
    "robots": "robots.txt disallows them (--ignore-robots follows them anyway)",
    "scope": "they are outside --scope, --include or --exclude (widen those, or start from another page)",
}


class NotFollowed(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        # These crawls are not meant to go on by a seed's links, or need not.
        return spec.max_depth != 0 and not spec.sitemaps

    def after_parse(self, page: Page) -> None:
        if page.entry.parent is not None or not page.follows_links or not is_html(page.response.headers):
            return
        crawl, response = self.crawl, page.response
        urls, causes = page.urls or [request.url for request in page.requests], set()
        if not urls and crawl.parses_by_default and not page.entry.request.callback and crawl.spec.obeys_nofollow:
            agent = crawl.agent_for(split(page.entry.request.url)[0])
            urls = response.scanned.links if read_directives(response.scanned.meta_tags, agent).nofollow else []
            causes.add("nofollow")
        own = crawl.seen.fingerprint(page.entry.request.url)
        onward = [url for url in urls if url.startswith(("http://", "https://")) and url.count("/") > 2]
        onward = [url for url in onward if crawl.seen.fingerprint(url) != own]
        for url in () if causes else onward:
            if (cause := self._obstacle(url)) is None:
                return
            causes.add(cause)
        if onward:
            why = ", or ".join(said for cause, said in _CAUSES.items() if cause in causes)
            page.batch.warn("not-followed", page.fetched.domain, f"no link of {response.url} is followed: {why}")

    def _obstacle(self, url: str) -> str | None:
        if not self.crawl.scope.holds(url):
            return "scope"
        robots = None if self.crawl.spec.ignore_robots else self.crawl.robots.rules(split(url)[0])
        return "robots" if robots and not robots.allows(url) else None
