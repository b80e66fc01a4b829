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
from ..features.registry import trial_features_of
from ..frontier.entries import Entry
from ..frontier.leases import Lease, RobotsRequest, RobotsResult
from ..request import FileRequest, Request
from ..response import Response
from ..sinks.protocol import Item
from ..spider import Spider
from ..spiders.pipelines import run_pipelines
from ..urls.domains import domain_of
from ..urls.resolve import host_of, split, without_login
from .context import CrawlContext
from .fetch.page import fetch_page
from .fetch.robots import fetch_robots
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
    with HookTimer(), closing(Trial(spec)) as trial:
        url = without_login(trial.resolve(seed) or seed)[0]
        try:
            trial.set_spider(kind)
            trial.open(seed)
            page = trial.visit(Request(url, callback))
            if page.ending != "body":
                raise TrialFailed(why_not(page))
            return trial.result_of(page)
        except BaseException as error:
            if not is_page_error(error):
                raise
            said = f"{f'spider {spec.spider} at ' * bool(spec.spider)}{url}: {describe(error)}"
            is_plain = isinstance(error, TrialFailed) or type(error) is Error  # there is no code at fault to show
            raise TrialFailed(said) from (None if is_plain else error)


class Trial(CrawlContext):
    """Stands in for the frontier: it leases each request at once, and keeps grants and robots.txt in memory.

    Of a crawl's features it has those that are `in_trial`, and calls them at the usual points.
    """

    def __init__(self, spec: Spec) -> None:
        self._grants: dict[str, str] = {}
        self._robots_bodies: dict[str, bytes] = {}
        super().__init__(spec.model_copy(update={"retries": 0}), self._grants.get, self._robots_bodies.get)
        self.features = trial_features_of(self)

    def report_error(self, error: BaseException, request: Request, response: Response | None = None) -> NoReturn:
        raise error

    def open(self, seed: str) -> None:
        """Does what opening a crawl with that seed does."""
        self.links = LinkCollector(self, output := BatchOutput())
        self.links.grant_seed(seed, trusted=True)
        for on_open in self.features.on_open:
            on_open(Opening([seed], self.links, output, self._take_grants, is_trusted=True))

    def _take_grants(self) -> None:
        self._grants.update(grant for part in self.links.found.take_parts() for grant in part.marks.items())

    def visit(self, request: Request, parses: bool = True) -> Page:
        """Makes a request and follows its redirects. Returns the last page, however that has ended."""
        entry = Entry(request)
        while True:
            self._take_grants()
            fetched, _ = fetch_page(self, self._lease(entry.request.url), entry.to_bytes())
            assert fetched
            if fetched.ending == "again":  # there are no retries, so a feature has asked for this
                entry = Entry.from_bytes(fetched.entry)
                continue
            page = Page(fetched, self.links, BatchOutput())
            page.follows_links &= parses
            process_page(self, page, self.links)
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

    def result_of(self, page: Page) -> Tried:
        """Passes a page's items through the pipelines, and judges its requests as a crawl would."""
        numbered = with_fields([(str(n), item) for n, item in enumerate(page.items)], page.fields)
        kept = with_fields(run_pipelines(self.spider, numbered), page.fields)
        requests = [(request, self._refusal(request, page)) for request in (*map(Request, page.urls), *page.requests)]
        items = [orjson.loads(item) for _, item in kept]
        return Tried(page.response.url, page.response.status, items, requests, len(page.items) - len(kept))

    def _refusal(self, request: Request, page: Page) -> str | None:
        if (url := self.resolve(request.url, page.response.url)) is None:
            return "scope"
        request.url, origin = url, split(url)[0]
        robots = self.robots.rules(origin, 1)
        refusal = None if isinstance(request, FileRequest) else self.links.refusal(url, origin, 1)
        return refusal or ("robots" if robots and self.robots.refusal(robots, url) else None)


def why_not(page: Page) -> str:
    """Says why a crawl would not have given the page to its spider."""
    if page.reason == "robots":
        return f"{page.detail}; --ignore-robots fetches it anyway"
    if page.reason == "content-type" and page.response.content_type == "application/pdf":
        return "the answer is a PDF, which a crawl parses only with --documents"
    if page.reason in ("http-status", "content-type", "rejected"):
        kind = page.response.content_type or "with no content type"
        return f"the answer is {page.fetched.status} {kind}, which a crawl would not parse"
    return page.detail or page.reason
