"""One page through a spider, with no Redis and no fleet."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import orjson

from ...settings.errors import Error
from ...settings.spec import Spec
from ..common.clock import timestamp
from ..common.exceptions import describe, is_page_error
from ..extraction.extractor import Extractor
from ..fetching.guard import Guard
from ..fetching.protocol import FetcherSetup, Terms
from ..fetching.registry import make_fetcher
from ..frontier.grants import seed_grants, trust_grant
from ..frontier.jars import LocalJars
from ..middlewares.chain import through
from ..middlewares.cookies import Cookies
from ..middlewares.headers import CrawlHeaders, agents
from ..middlewares.proxies import Proxies
from ..parsing.robots import MAX_ROBOTS_BYTES, Robots
from ..request import Request
from ..response import Response
from ..sinks.protocol import Item
from ..spider import Middleware, Send, Spider, initialise, overrides
from ..spiders.hooks import accepts, is_no_page, run_hooks
from ..spiders.outputs import Outputs
from ..urls.domains import domain_of
from ..urls.resolve import host_port, location, resolve, split, without_login
from ..urls.scope import Scope
from ..urls.traps import trap
from .fetch.download import REDIRECTS, copy_of
from .parse.redirects import MAX_REDIRECTS, redirected
from .store.batch import refine


class Tried(NamedTuple):
    url: str
    status: int
    items: list[Item]
    requests: list[tuple[Request, str | None]]
    """Each with the reason for which a crawl would skip it."""
    dropped: int
    """The items that a pipeline dropped."""


class Trial:
    def __init__(self, spec: Spec, kind: type[Spider], seed: str) -> None:
        self._spec = spec
        self._url = without_login(seed)[0]
        self._marks = seed_grants(seed, trusted=True)
        self._scope = Scope(spec, self._marks.get)
        self._headers = CrawlHeaders(spec, self._marks.get)
        self._proxies = Proxies(spec)
        self._extractor = Extractor(spec)
        self._robots: dict[str, Robots] = {}
        self._spider = kind.__new__(kind)
        vars(self._spider).update(args=spec.arg, _celeriac_extractor=self._extractor)

    def make(self, callback: str | None) -> Tried:
        try:
            initialise(self._spider)
            return self._parse(self._page(Request(self._url, callback)))
        except BaseException as error:
            if not is_page_error(error):
                raise
            spider = f"spider {self._spec.spider} at " if self._spec.spider else ""
            raise Error(f"{spider}{self._url}: {describe(error)}") from None

    def _fetch(self, request: Request, terms: Terms, middlewares: Sequence[Middleware], fetcher: str) -> Response:
        """Follows redirects."""
        first, jars = request.url, LocalJars()
        guard = Guard(self._spec.allow_network, lambda host, port: trust_grant(host, port) in self._marks)
        for _ in range(MAX_REDIRECTS + 1):
            host = host_port(split(request.url)[0])[0]
            has_session = overrides(self._spider, "session") and host == host_port(split(first)[0])[0]
            setup = FetcherSetup(guard, self._spec.ca_bundle, self._spider.session if has_session else None)
            with ExitStack() as stack:

                def send(request: Request, setup: FetcherSetup = setup, stack: ExitStack = stack) -> Response:
                    stack.callback((made := make_fetcher(request.fetcher or fetcher, setup)).close)
                    return made.fetch(request, terms)

                steps: list[Middleware] = [
                    self._headers,
                    *middlewares,
                    Cookies(jars, domain_of(host), 0),
                    self._proxies,
                ]
                response = through(steps, send, self._spider)(copy_of(request))
            if response.status not in REDIRECTS:
                response.redirected_from, response.fetched_at = first if request.url != first else None, timestamp()
                return response
            if not (target := location(response.headers.get("Location", ""), response.url)):
                raise Error(f"{response.url} redirects to no http or https URL")
            request = redirected(request, response.status, without_login(target)[0])
        raise Error(f"it redirects more than {MAX_REDIRECTS} times")

    def _obey_robots(self, request: Request, send: Send, spider: Spider) -> Response:
        spec, url = self._spec, f"{split(request.url)[0]}/robots.txt"
        terms = Terms(spec.timeout, MAX_ROBOTS_BYTES, lambda status, headers: status < 300, truncate=True)
        answer = self._fetch(Request(url), terms, (), "http" if spec.fetcher == "browser" else spec.fetcher)
        robots = self._robots[split(url)[0]] = Robots(answer.body, agents(spec, self._marks.get)(split(url)[0]))
        if answer.status >= 500 or not robots.allows(request.url):
            raise Error(f"{url} ({answer.status}) does not allow {request.url}; --ignore-robots fetches it anyway")
        return send(request)

    def _page(self, request: Request) -> Response:
        spec, spider = self._spec, self._spider
        steps = [*([] if spec.ignore_robots else [self._obey_robots]), *spider.middlewares]
        terms = Terms(spec.timeout, spec.max_bytes, lambda status, headers: status not in REDIRECTS)
        response = self._fetch(request, terms, steps, spec.fetcher)
        if not accepts(spider, response.request, response.status, response.headers) or is_no_page(spider, response):
            kind = response.content_type or "with no content type"
            raise Error(f"the answer is {response.status} {kind}, which a crawl would not parse")
        return response

    def _refusal(self, url: str | None) -> str | None:
        if url is None or not self._scope.holds(url):
            return "scope"
        if (robots := self._robots.get(split(url)[0])) and not robots.allows(url):
            return "robots"
        return "trap" if trap(url) else None if self._spider.check_url(url) else "rejected"

    def _parse(self, response: Response) -> Tried:
        for seed in (self._url, response.url):
            self._marks |= dict.fromkeys(self._scope.grants_of_seed(seed), "")
        run_hooks(self._spider, self._extractor, response, yields := Outputs(self._spider))
        kept = refine(self._spider, [(str(n), item) for n, item in enumerate(yields.items)])
        requests = []
        for request in (*map(Request, yields.urls), *yields.requests):
            request.url = (url := resolve(request.url, response.url)) or request.url
            requests.append((request, self._refusal(url)))
        items = [orjson.loads(item) for _, item in kept]
        return Tried(response.url, response.status, items, requests, len(yields.items) - len(kept))
