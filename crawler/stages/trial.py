"""`celeriac try`: takes one page through the stages' own code, with no Redis and no fleet."""

from contextlib import closing
from typing import NamedTuple, NoReturn

import orjson
from msgspec.structs import replace

from ...settings.errors import Error
from ...settings.spec import Spec
from ..common.exceptions import describe, is_page_error
from ..common.hook_timer import HookTimer
from ..features.points import BatchOutput, Opening, Page
from ..features.registry import selected, trial_features_of
from ..frontier.entries import Entry
from ..frontier.grants import seed_grants
from ..frontier.leases import Lease, Report, RobotsRequest, RobotsResult
from ..request import FileRequest, Request
from ..response import Response
from ..sinks.protocol import Item
from ..spider import Spider
from ..spiders.pipelines import run_pipelines
from ..urls.domains import domain_of
from ..urls.resolve import host_of, split, without_login
from ..urls.routes import without_route
from .context import CrawlContext
from .fetch.page import fetch_page
from .fetch.robots import fetch_robots
from .fetch.side_requests import SideChannel
from .links import LinkCollector
from .outcomes import with_fields
from .parse.page import process_page


class Tried(NamedTuple):
    url: str
    status: int
    items: list[Item]
    requests: list[tuple[Request, str | None]]
    """Each with the reason for which a crawl would skip it."""
    dropped: int
    """How many items a pipeline dropped."""


class TrialFailed(Error):
    """The page could not be tried. Its cause, if it has one, is an exception from the spider."""


def try_page(spec: Spec, kind: type[Spider], seed: str, callback: str | None) -> Tried:
    url = without_login(seed if spec.hash_routes else without_route(seed))[0]
    with HookTimer(), closing(Trial(spec)) as trial:
        try:
            trial.set_spider(kind)
            return trial.run(seed, Entry(Request(url, callback)))
        except BaseException as error:
            if not is_page_error(error):
                raise
            said = f"{f'spider {spec.spider} at ' * bool(spec.spider)}{url}: {describe(error)}"
            raise TrialFailed(said) from (None if isinstance(error, TrialFailed) else error)


class Trial(CrawlContext):
    """Stands in for the frontier: it leases each request at once, and keeps grants and robots.txt in memory."""

    def __init__(self, spec: Spec) -> None:
        self._grants: dict[str, str] = {}
        self._robots_bodies: dict[str, bytes] = {}
        super().__init__(spec.model_copy(update={"retries": 0}), self._grants.get, self._robots_bodies.get)
        self.features = trial_features_of(self)

    def report_error(self, error: BaseException, request: Request, response: Response | None = None) -> NoReturn:
        raise error

    def run(self, seed: str, entry: Entry) -> Tried:
        links = LinkCollector(self, output := BatchOutput())
        links.grant_seed(seed, trusted=True)
        self._grants |= seed_grants(seed, trusted=True)
        for feature in selected(self.spec):
            feature.before_trial(self.spec, SideChannel(self, Lease(0, "", ""), Report()), entry.request.url)
        page = self.visit(entry, links, output)
        if page.ending != "body":
            raise TrialFailed(why_not(page))
        return self._result(page, links)

    def visit(self, entry: Entry, links: LinkCollector, output: BatchOutput, parses: bool = True) -> Page:
        """Fetches an entry and follows its redirects. Returns the last page, however that has ended."""
        for on_open in self.features.on_open:
            on_open(Opening([entry.request.url], links, output, lambda: None))
        while True:
            self._grants.update(grant for part in links.found.take_parts() for grant in part.marks.items())
            fetched, _ = fetch_page(self, self._lease(entry.request.url), entry.to_bytes())
            assert fetched
            page = Page(fetched, links, output)
            page.follows_links &= parses
            process_page(self, page, links)
            if page.ending != "redirect" or not page.target:
                return page
            entry = page.target

    def _lease(self, url: str) -> Lease:
        lease = Lease(0, domain_of(host_of(url)), split(url)[0], robots_until=None if self.spec.ignore_robots else 1)
        if lease.robots_until and lease.origin not in self._robots_bodies:
            result = RobotsResult(next=RobotsRequest(0, 0))
            while result.next:
                result = fetch_robots(self, replace(lease, robots=result.next), result.next).robots or RobotsResult()
            if result.failure:
                hint = "; --ignore-robots goes without it" * (result.failure.reason == "robots-unreachable")
                raise TrialFailed(result.failure.message + hint)
            self._robots_bodies[lease.origin] = result.body or b""
        return lease

    def _result(self, page: Page, links: LinkCollector) -> Tried:
        kept = run_pipelines(
            self.spider, with_fields([(str(n), item) for n, item in enumerate(page.items)], page.fields)
        )
        requests = [
            (request, self._refusal(request, page, links)) for request in (*map(Request, page.urls), *page.requests)
        ]
        items = [orjson.loads(item) for _, item in kept]
        return Tried(page.response.url, page.response.status, items, requests, len(page.items) - len(kept))

    def _refusal(self, request: Request, page: Page, links: LinkCollector) -> str | None:
        if (url := self.resolve(request.url, page.response.url)) is None:
            return "scope"
        request.url, origin = url, split(url)[0]
        robots = self.robots.rules(origin, 1)
        refusal = None if isinstance(request, FileRequest) else links.refusal(url, origin, 1)
        return refusal or ("robots" if robots and self.robots.refusal(robots, url) else None)


def why_not(page: Page) -> str:
    if page.reason == "robots":
        return f"{page.detail}; --ignore-robots fetches it anyway"
    if page.reason in ("http-status", "content-type", "rejected"):
        kind = page.response.content_type or "with no content type"
        return f"the answer is {page.fetched.status} {kind}, which a crawl would not parse"
    return page.detail or page.reason
