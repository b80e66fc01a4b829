"""The routes that list and remove schedules. The route that starts a crawl saves them."""

from dataclasses import dataclass

from pydantic import Field

from ....crawler.control import schedules
from ....settings.values import Label
from ...board import Board
from .crawls import Deleted
from .paging import PageQuery, page_of
from .route import Routes

routes = Routes()


class ScheduleQuery(PageQuery):
    tenant: Label | None = Field(None, description="Only this tenant's schedules.")
    containing: str = Field("", description="Only those whose name has this text.")


@dataclass(frozen=True)
class SchedulePage:
    """Without `has_beat`, none of them starts."""

    schedules: list[schedules.Schedule]
    next: str | None
    total: int
    has_beat: bool


@routes.add("GET", "schedules")
def list_schedules(board: Board, query: ScheduleQuery) -> SchedulePage:
    """List the schedules, in order of name. The list is about a second old."""
    named = (each for each in board.schedules.get() if query.containing.casefold() in each.name.casefold())
    page = page_of((each for each in named if query.tenant in (None, each.tenant)), lambda each: (each.name,), query)
    return SchedulePage(page.rows, page.next, page.total, schedules.has_beat(board.redis))


@routes.add("DELETE", "schedules/{name}")
def unschedule(board: Board, name: str) -> Deleted:
    """Remove a schedule. A crawl that it has started goes on."""
    schedules.remove_schedule(board.redis, name)
    board.refresh()
    return Deleted(1)
