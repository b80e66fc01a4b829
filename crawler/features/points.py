"""What the stages hand to a feature at each point."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import orjson
from urllib3 import HTTPHeaderDict

from ...settings.secrets import redact
from ...settings.spec import WarningKind
from ..fetching.protocol import BodyStream, FetchError, Terms
from ..frontier.entries import Entry
from ..frontier.jars import Jars, LocalJars
from ..frontier.leases import Lease, Report
from ..frontier.payloads import Ending, Fetched
from ..frontier.tables import Writes
from ..request import Request
from ..response import Response
from ..sinks.protocol import Exchange
from .warnings import TABLE, CrawlWarning


class LinkQueue(Protocol):
    """Takes what a batch adds to the frontier. URLs must be resolved."""

    def offer(self, template: Entry, urls: list[str]) -> None:
        """Queues those URLs that are in scope and pass every filter, each as a copy of `template`."""

    def add(self, entry: Entry) -> None:
        """Queues an entry that is new to the seen set, whatever the scope and the filters say."""

    def revisit(self, entry: Entry) -> None:
        """Queues an entry that has been fetched. It gets one more visit, however often that is asked for."""

    def skip(self, entry: Entry, reason: str, detail: str | None) -> None:
        """Lists an entry as skipped, without queueing it."""

    def widen_scope(self, url: str) -> None:
        """Takes the URL's site into the scope, as for a seed."""

    def grant(self, name: str, value: str = "") -> None:
        """Leaves a value that every worker can then look up, and cache, with `CrawlView.grant`."""


class SideRequests(Protocol):
    """Makes further requests within a lease, one after another. They pass the gate, and are never stored."""

    jars: Jars | LocalJars
    """The crawl's own."""

    def send(self, request: Request, jars: Jars | LocalJars) -> Response:
        """Makes one request with the cookies of these jars, and follows no redirect. It may raise `FetchError`."""

    def call_spider(self, callback: str, response: Response) -> list[Request]:
        """Returns the requests that a method of the spider yields for a response."""


@dataclass(slots=True)
class Opening:
    """A crawl that is being opened."""

    seeds: list[str]
    links: LinkQueue
    batch: "BatchOutput"
    flush: Callable[[], None]
    """Sends what `links` has so far to Redis. Until then the scope is empty, and `offer` would refuse everything."""
    is_trusted: bool = False
    """Whether the options were typed at a command line, so that an address in them may be private."""


@dataclass(slots=True)
class Fetch:
    """One entry in the fetch stage."""

    entry: Entry
    lease: Lease
    result: Fetched
    max_bytes: int
    truncate: bool = False
    """Cut the body at `max_bytes` instead of failing."""
    headers: dict[str, str] = field(default_factory=dict)
    """Headers to send, unless the request has its own of that name."""
    uses_spider: bool = True
    """Whether the spider's middlewares run."""
    obeys_robots: bool = True
    is_archived: bool = True
    is_done: Callable[[int], bool] | None = None
    """Tells whether a status says all that was wanted. The body is then left unread, and the ending is `done`."""
    reads_anyway: frozenset[int] = frozenset()
    """Statuses whose body is read into `response` even if it will not be kept."""
    reads_if: Callable[[int, HTTPHeaderDict], bool] | None = None
    """Tells the same by the status and the headers."""
    stream: BodyStream | None = None
    """Where the body goes instead of into memory, if the fetcher can stream."""
    sent: Request | None = None
    """The request as it left, after all middlewares."""
    response: Response | None = None
    """The response as the fetcher gave it."""
    error: FetchError | None = None
    """Why there is none."""
    report: Report = field(default_factory=lambda: Report(unsent=True))
    """What the domain's gate will be told."""
    keeps_cookies: Callable[[], bool] | None = None
    """Is asked whether the cookies that the response sets may go in the jar."""
    side: Callable[[Report], SideRequests] = field(init=False)
    """Opens a way to make further requests. It takes the `report` of the entry's own request, if there is one."""

    def try_again(self, wait: float = 0) -> None:
        """Has the entry queued again after `wait` seconds. The attempt that it has just had uses up no retry."""
        self.entry.probes += not self.lease.probe
        self.result.end("again")
        self.result.entry, self.result.wait = self.entry.to_bytes(), wait


@dataclass(slots=True)
class FetcherCall:
    """A request that has passed every middleware, and is about to go to its fetcher."""

    request: Request
    terms: Terms
    lease: Lease
    entry: Entry | None
    """None for a request that no entry asked for, such as one for robots.txt."""
    jar: Callable[[], Mapping[str, str]]
    """Returns the cookies that the request's jar has for its domain."""
    is_sent: bool = True
    """A feature that answers it without the network clears this, so that it takes none of the domain's delay."""


@dataclass(slots=True)
class BatchOutput:
    """What a batch's pages add to its commit, whatever becomes of each."""

    writes: Writes = field(default_factory=Writes)
    stats: Counter[str] = field(default_factory=Counter)
    """What to add to the crawl's counters."""
    exchanges: list[Exchange] = field(default_factory=list)
    """Requests and responses for the item log, from which an archive is written."""

    def warn(self, kind: WarningKind, domain: str | None, detail: str, about: str = "") -> None:
        """Records a warning. It replaces one of the same kind and domain, unless that is `about` something else."""
        warning = CrawlWarning(kind, domain, redact(detail).encode(errors="replace").decode())
        self.writes.set(TABLE + kind, f"{domain} {about}".encode(), orjson.dumps(warning))

    def withdraw_warning(self, kind: WarningKind, domain: str | None, about: str = "") -> None:
        """Takes back a warning that has proved wrong."""
        self.writes.delete(TABLE + kind, f"{domain} {about}".encode())


class Page:
    """One entry in the parse stage. `fetched` says how its request ended, and `ending` what is to become of it."""

    def __init__(self, fetched: Fetched, links: LinkQueue, batch: BatchOutput) -> None:
        self.fetched = fetched
        self.entry = Entry.from_bytes(fetched.entry)
        self.links = links
        self.batch = batch
        self.ending: Ending = fetched.ending or "failed"
        self.reason = fetched.reason
        self.detail = fetched.error
        self.follows_links = self.is_kept
        """Whether the spider is run, and its requests are queued. Its items are kept only if the ending is `body`."""
        self.target: Entry | None = None
        """Where it redirects."""
        self.items: list[bytes] = []
        self.urls: list[str] = []
        self.requests: list[Request] = []
        """What the spider made of it: items as JSON, the links that the default `parse` follows, and requests."""
        self.fields: dict[str, Any] = {}
        """Fields to add to each of its items."""
        self.writes = Writes()
        """Changes to tables that are dropped if the spider or a pipeline raises on this page."""
        self.notes: dict[str, Any] = dict(fetched.notes)
        """What features keep from one point to the next, each under its own name."""
        self.to_remember: dict[str, Any] = {}
        """What features want to know of the page in the name's next crawl, if that is `changed_only`."""
        self.for_store: dict[str, Any] = {}
        """What features take along to `around_pipelines`, as the result's `notes`."""
        self._response: Response | None = None

    @property
    def is_kept(self) -> bool:
        """Whether it is a page that came with a body, and whose items are to be stored."""
        return self.ending == "body" and self.entry.is_page

    @property
    def response(self) -> Response:
        """The response as the spider gets it. Its body is empty unless the request ended with one."""
        if self._response is None:
            fetched, entry = self.fetched, self.entry
            made = Response(entry.request, fetched.status or 200, HTTPHeaderDict(fetched.headers), fetched.read_body())
            made.url = (fetched.ending == "body" and fetched.url) or made.url
            made.depth, made.parent, made.redirected_from = entry.depth, entry.parent, entry.redirected_from
            made.fetched_at = fetched.fetched_at
            self._response = made
        return self._response

    def release(self) -> None:
        """Frees the response and all that was parsed of it, which is many times the size of what was fetched."""
        self._response, self.urls, self.requests = None, [], []

    def _end(self, ending: Ending, reason: str, detail: str | None, follow_links: bool) -> None:
        self.ending, self.reason, self.detail = ending, reason, detail
        self.follows_links &= follow_links

    def skip(self, reason: str, detail: str | None = None, follow_links: bool = False) -> None:
        """Stores none of its items, and lists it as skipped. With `follow_links` the spider still runs, for those."""
        self._end("skipped", reason, detail, follow_links)

    def fail(self, reason: str, detail: str | None) -> None:
        """Lists it as failed. The spider's `on_error` hears of it, and `retry` can queue it again."""
        self._end("failed", reason, detail, False)

    def finish(self, follow_links: bool = False) -> None:
        """Stores none of its items, and lists it nowhere."""
        self._end("done", "", None, follow_links)


@dataclass(slots=True)
class Links:
    """URLs from one page that share everything else, as `template` has it: their depth, parent, callback and so on."""

    template: Entry
    urls: list[str]
    """All of them, also those that the crawl has seen."""
    accepted: list[str]
    """Those that will be offered to the seen set. A feature that takes one out lists it with `queue.skip`."""
    refused: dict[str, str]
    """The reason for each that was refused, such as `scope` or `depth`."""
    queue: LinkQueue
    batch: BatchOutput
