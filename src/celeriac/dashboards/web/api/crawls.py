"""The routes that start, list, steer and delete crawls."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from ....crawler.control import catalogue
from ....crawler.control.crawl import Crawl
from ....crawler.control.schedules import Schedule
from ....crawler.features.warnings import CrawlWarning
from ....crawler.frontier.crawl_record import CrawlRecord
from ....crawler.reports.status import State, Status, read_status
from ....settings.errors import NotFound
from ....settings.model import Options
from ....settings.values import Label
from ...board import Board, is_named
from .exposure import check_may_add, refuse_secrets
from .new_crawl import NewCrawl, Seeds
from .paging import PageQuery, page_of
from .route import Routes

routes = Routes()


class CrawlQuery(PageQuery):
    tenant: Label | None = Field(None, description="Only this tenant's crawls.")
    state: Literal[State, "live"] | None = Field(None, description="Only those in this state; live is any but stopped.")
    containing: str = Field("", description="Only those whose name has this text.")
    order: Literal["newest", "activity"] = Field(
        "newest", description="With activity, the live ones come first and `total` is given, from a second ago."
    )


@dataclass(frozen=True)
class CrawlPage:
    crawls: list[Status]
    next: str | None
    total: int | None = None


class RetryBody(Options):
    reason: str | None = Field(None, description="Only the URLs that failed for this reason.")


@dataclass(frozen=True)
class Retried(Status):
    """The crawl's status, and how many requests were queued again."""

    retried: int = 0


class AddBody(Options):
    seeds: Seeds = Field(min_length=1)


class DeleteQuery(Options):
    keep_checkpoints: bool = Field(False, description="Leave its checkpoints, so that it can be restored.")


@dataclass(frozen=True)
class Deleted:
    deleted: int


@routes.add("POST", "crawls", status=201)
def start_crawl(board: Board, body: NewCrawl) -> Status | Schedule:
    """Start a crawl, or resume its name's unfinished one. With `schedule`, save it for beat to start."""
    submission = body.submission()
    if not submission.is_scheduled:
        started = submission.place(board.redis)
        status = _changed(board, started.crawl)
        warnings = [CrawlWarning("options-changed", None, detail) for detail in started.warnings]
        return replace(status, warnings=[*warnings, *status.warnings])
    schedule = submission.save(board.redis)
    board.refresh()
    return schedule


@routes.add("GET", "crawls")
def list_crawls(board: Board, query: CrawlQuery) -> CrawlPage:
    """List the crawls, the newest first."""
    is_wanted = _filter_of(board, query)
    if query.order == "activity":
        wanted = (pair for pair in board.records.get() if is_wanted(*pair))
        page = page_of(wanted, lambda pair: (pair[1]["state"] == "stopped", -pair[1]["started"], pair[0]), query)
        return CrawlPage(_statuses(board, [crawl_id for crawl_id, _ in page.rows]), page.next, page.total)
    where = is_wanted if query.state or query.containing else None
    ids = [crawl.id for crawl in catalogue.list_crawls(board.redis, query.tenant, query.limit + 1, query.after, where)]
    return CrawlPage(_statuses(board, ids[: query.limit]), ids[-2] if len(ids) > query.limit else None)


def _filter_of(board: Board, query: CrawlQuery) -> Callable[[str, CrawlRecord], bool]:
    def is_in_state(crawl_id: str, stored: str) -> bool:
        if query.state in ("running", "idle") and stored == "running":  # the record does not tell these two apart
            return any(status.state == query.state for status in _statuses(board, [crawl_id]))
        return stored != "stopped" if query.state == "live" else query.state in (None, stored)

    return lambda crawl_id, record: (
        query.tenant in (None, record["terms"].get("tenant"))
        and is_named(crawl_id, record, query.containing)
        and is_in_state(crawl_id, record["state"])
    )


def _statuses(board: Board, ids: list[str]) -> list[Status]:
    statuses = []
    for crawl_id in ids:
        with suppress(NotFound):
            statuses.append(read_status(board.redis, crawl_id))
    return statuses


def _changed(board: Board, crawl: Crawl) -> Status:
    board.refresh()
    return board.watch(crawl.id).refresh().status


@routes.add("GET", "crawls/{name}")
def get_status(crawl: Crawl) -> Status:
    """Get a crawl's status."""
    return crawl.status()


@routes.add("DELETE", "crawls/{name}")
def delete(board: Board, name: str, query: DeleteQuery) -> Deleted:
    """Remove every crawl of a name and what it remembers, or the one crawl of an id."""
    deleted = catalogue.delete_all(board.redis, name, query.keep_checkpoints)
    board.refresh()
    if not deleted:
        raise NotFound(f"there is no crawl {name!r}")
    return Deleted(len(deleted))


@routes.add("POST", "crawls/{name}/pause")
def pause(board: Board, crawl: Crawl) -> Status:
    """Start no more requests."""
    crawl.pause()
    return _changed(board, crawl)


@routes.add("POST", "crawls/{name}/resume")
def resume(board: Board, crawl: Crawl) -> Status:
    """Let a paused or stopped crawl go on, if it has anything to go on with."""
    crawl.resume()
    return _changed(board, crawl)


@routes.add("POST", "crawls/{name}/stop")
def stop(board: Board, crawl: Crawl) -> Status:
    """Begin to stop a crawl. Its frontier is kept."""
    crawl.stop()
    return _changed(board, crawl)


@routes.add("POST", "crawls/{name}/retry")
def retry(board: Board, crawl: Crawl, body: RetryBody) -> Retried:
    """Queue the failed requests again. A stopped crawl starts again."""
    retried = crawl.retry(body.reason)
    return Retried(**vars(_changed(board, crawl)), retried=retried)


@routes.add("POST", "crawls/{name}/add")
def add_seeds(board: Board, crawl: Crawl, body: AddBody) -> Status:
    """Give more seeds to a crawl that has not stopped."""
    refuse_secrets("seeds", body.seeds)
    check_may_add(board.redis, crawl.id)
    crawl.add(*body.seeds)
    return _changed(board, crawl)
