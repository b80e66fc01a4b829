"""The routes that say what became of a crawl's URLs and domains."""

import dataclasses
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal, cast

from pydantic import Field

from ....crawler.control.crawl import Crawl
from ....crawler.frontier.explanation import Explanation
from ....crawler.frontier.failures import Failure
from ....crawler.reports.domains import DomainStatus
from ....crawler.reports.failures import ListedFailure, list_failures
from ....crawler.sinks.spreadsheet import write_csv
from ....settings.model import Options
from ...board import Board
from ...domains import sort_key, trouble_of
from .paging import PageQuery, page_of
from .route import CsvFile, Routes

_SORTED_AT_ONCE = 100_000
_URL_IN_CURSOR = 300

routes = Routes()


class FailureFilter(Options):
    skipped: bool = Field(False, description="Also the URLs that were left alone on purpose.")
    reason: str | None = Field(None, description="Only those with this reason.")
    containing: str = Field("", description="Only those with this text in their URL, their parent or their error.")

    def holds(self, failure: Failure) -> bool:
        texts = failure.url, failure.parent, failure.error, str(failure.status or "")
        has_text = not self.containing or any(self.containing.casefold() in text.casefold() for text in texts if text)
        return has_text and self.reason in (None, failure.reason)


class FailureQuery(FailureFilter, PageQuery):
    pass


@dataclass(frozen=True)
class FailurePage:
    failures: list[Failure]
    next: str | None
    total: int


class DomainQuery(PageQuery):
    containing: str = Field("", description="Only those whose name has this text.")
    order: Literal["domain", "activity", "rate", "latency", "requests", "errors", "queued"] = Field(
        "domain", description="With activity, those that are held up come first, and then the busiest."
    )


@dataclass(frozen=True)
class DomainPage:
    """`rates` has these domains' requests a second. `held_up` counts all of the crawl's, by any cause but `delay`."""

    domains: list[DomainStatus]
    next: str | None
    total: int
    rates: dict[str, float | None]
    held_up: dict[str, int]


class ExplainQuery(Options):
    url: str


def _failures(board: Board, crawl: Crawl, wanted: FailureFilter) -> Iterator[ListedFailure]:
    return (each for each in list_failures(board.redis, crawl.id, wanted.skipped) if wanted.holds(each.failure))


def _place_of(listed: ListedFailure) -> tuple[str, ...]:
    """One URL can fail with several methods, and a whole URL can be too long for a cursor."""
    failure = listed.failure
    return failure.url[:_URL_IN_CURSOR], listed.fingerprint.hex() or failure.url[-_URL_IN_CURSOR:], failure.outcome


@routes.add("GET", "crawls/{name}/failures")
def list_failed_urls(board: Board, crawl: Crawl, query: FailureQuery) -> FailurePage:
    """List the URLs that failed, in order of URL."""
    page = page_of(_failures(board, crawl, query), _place_of, query)
    return FailurePage([each.described() for each in page.rows], page.next, page.total)


@routes.add("GET", "crawls/{name}/failures.csv")
def download_failed_urls(board: Board, crawl: Crawl, query: FailureFilter) -> CsvFile:
    """Download all URLs that failed, for a spreadsheet."""
    file = cast(BinaryIO, tempfile.TemporaryFile())  # noqa: SIM115
    # The writer's first reading only looks for more columns, and there are none.
    readings = iter([iter(()), _csv_rows(_failures(board, crawl, query))])
    write_csv(readings.__next__, file, [field.name for field in dataclasses.fields(Failure)])
    return CsvFile(file, f"{crawl.name}-failures.csv")


def _csv_rows(failures: Iterator[ListedFailure]) -> Iterator[dict[str, Any]]:
    while part := sorted(itertools.islice(failures, _SORTED_AT_ONCE), key=_place_of):
        for failure in map(ListedFailure.described, part):
            yield vars(failure) | {"referrers": " ".join(failure.referrers or ())}


@routes.add("GET", "crawls/{name}/domains")
def list_domains(board: Board, crawl: Crawl, query: DomainQuery) -> DomainPage:
    """List each domain's counters, and what it waits on. Those of a live crawl are about a second old."""
    rows = board.watch(crawl.id).current_domains()
    matching = (row for row in rows if query.containing.lower() in row.status.domain)
    page = page_of(matching, sort_key(query.order), query)
    held_up = Counter(filter(None, (trouble_of(row.status) for row in rows)))
    rates = {row.status.domain: row.rate for row in page.rows}
    return DomainPage([row.status for row in page.rows], page.next, page.total, rates, dict(held_up.most_common()))


@routes.add("GET", "crawls/{name}/explain")
def explain(crawl: Crawl, query: ExplainQuery) -> Explanation:
    """Say why a URL was or was not crawled."""
    return crawl.explain(query.url)
