"""`--hash-routes`: a link to `#/a` or `#!/a` leads to a page of its own.

The route stays in the page's URL, and so in its fingerprint. No fetcher sends it to the server.
"""

from ...settings.spec import Spec
from ..parsing.html import MAX_LINKS, TooManyLinks
from ..urls.routes import route_in, without_route
from .base import Feature
from .points import Fetch, Page


class HashRoutes(Feature):
    in_trial = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.hash_routes

    def after_response(self, fetch: Fetch) -> None:
        """A redirect leads to the route that it names. If it has no fragment, the request's route goes along."""
        result = fetch.result
        if result.ending == "redirect" and result.url:
            written = next(value for name, value in result.headers if name.lower() == "location")
            result.url += route_in(written if "#" in written else fetch.entry.request.url)

    def after_parse(self, page: Page) -> None:
        """The default `parse` has dropped each link's fragment, so those that are routes are put back."""
        if not page.urls:
            return
        response, followed = page.response, set(page.urls)
        hrefs, base = response.scanned.hrefs, without_route(response.scanned.base)
        if len(hrefs) > MAX_LINKS:
            raise TooManyLinks(f"the page has more than {MAX_LINKS:,} distinct links")
        links = (self.crawl.resolve(href, base, response.encoding) for href in hrefs if href is not None)
        urls = dict.fromkeys(url for url in links if url and without_route(url) in followed)
        written = set(map(without_route, urls))
        page.urls = [*urls, *(url for url in page.urls if url not in written)]
