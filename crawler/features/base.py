"""The class that every feature extends. Its methods are the fixed points at which the stages call a feature."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar

from ...settings.spec import Spec, WarningKind
from ..fetching.protocol import FetchError
from ..frontier.explanation import Explanation
from ..frontier.failures import Failure
from ..frontier.leases import Lease, Report
from ..frontier.payloads import Items, Result
from ..frontier.tables import Tables, Writes
from ..frontier.view import CrawlView
from ..response import Response
from .points import BatchOutput, Fetch, FetcherCall, LinkQueue, Links, Opening, Page
from .warnings import CrawlWarning, Totals


class Feature:
    """Override `is_on` and the points that you need. A point that no feature of a crawl overrides is never called.

    Each process makes one instance for a crawl, and calls it from many threads. A batch may be repeated after a
    crash, so what must last goes through `Writes`, which the commit applies exactly once.
    """

    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of entry that it queues for itself. The spider never parses those, and they count as no page."""
    must_close: ClassVar[bool] = False
    """Whether a stopping crawl waits for a worker to call `final_items` and `on_close`, even if none is running."""

    in_trial: ClassVar[bool] = False
    """Whether `try` and `shell` run it too. There is no Redis then, so it must not use `tables`."""

    @staticmethod
    def is_on(spec: Spec) -> bool:
        """Tells whether a crawl with these options has the feature."""
        raise NotImplementedError

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        self.crawl = crawl
        self.tables = tables

    def warn_now(self, kind: WarningKind, domain: str, detail: str, about: str = "") -> None:
        """Records a warning as `BatchOutput.warn` does, but at once, for where there is no batch to commit it."""
        (output := BatchOutput()).warn(kind, domain, detail, about)
        self.tables.write_now(output.writes)

    def on_seed_origin(self, origin: str, links: LinkQueue) -> None:
        """Is told of the origin of a seed, or of where a seed redirects. It may hear of one origin again."""

    def on_open(self, opening: Opening) -> None:
        """Runs once, when the crawl's first seeds have been queued."""

    def before_request(self, fetch: Fetch) -> None:
        """Changes how an entry is requested, or ends `fetch.result` so that it is not."""

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        """Changes a request's terms, or answers in its fetcher's place. The first feature is the outermost."""
        return send()

    def after_response(self, fetch: Fetch) -> None:
        """Sees how a request went, also if it failed. It can leave notes in `fetch.result` for the parse stage."""

    def after_robots(self, lease: Lease, error: FetchError | None, report: Report) -> None:
        """Sees how a request for robots.txt went, and may change what the frontier is told of it."""

    def before_batch(self, pages: Sequence[Page]) -> None:
        """Reads from the tables what a batch's pages need, in one go, and leaves that in each page's `notes`."""

    def before_parse(self, page: Page) -> None:
        """Sees each entry, however it ended, before the spider does. It may skip, fail or finish the page."""

    def after_parse(self, page: Page) -> None:
        """Sees the page's items and links before they are kept. It is not called if the spider raised."""

    def before_queue(self, links: Links) -> None:
        """Sees URLs that are about to be queued, and may skip some."""

    def around_pipelines(self, result: Result, stats: dict[str, int]) -> AbstractContextManager[None]:
        """Returns the context in which a page's items pass the pipelines. It may change them before and after."""
        return nullcontext()

    def final_items(self, writes: Writes) -> Items:
        """Returns items to store as the crawl stops. They pass no pipeline. It is asked until it returns none."""
        return []

    def final_failures(self) -> Iterable[Failure]:
        """Returns failures that show only once all pages are known. Each is listed once, however often it is asked."""
        return ()

    def on_close(self, reason: str) -> None:
        """Runs as the crawl stops, and again if its worker dies meanwhile."""

    @staticmethod
    def warnings(totals: Totals) -> Iterable[CrawlWarning]:
        """Returns the warnings that follow from a crawl's counters. It is asked for every status of every crawl."""
        return ()

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        """Returns a better explanation of a URL, or the same. `kind` is that of the entry that it was queued as."""
        return explanation

    def more_skips(self) -> Iterable[Failure]:
        """Returns the skipped URLs that the feature keeps itself, and that the crawl's own list therefore lacks."""
        return ()

    def describe_failure(self, failure: Failure, fingerprint: bytes) -> Failure:
        """Returns a listed failure or skip, with whatever the feature can add."""
        return failure
