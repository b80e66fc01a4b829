"""Pages of a list. A cursor holds the place of a page's last row, so rows that come or go shift no later page."""

import base64
import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import orjson
from pydantic import Field

from ....settings.errors import BadInput
from ....settings.model import Options

MAX_ROWS = 1000

_Row = TypeVar("_Row")
Limit = Annotated[int, Field(ge=1, le=MAX_ROWS, description="The most rows to send.")]


class PageQuery(Options):
    after: str | None = Field(None, description="The `next` of the page before.")
    limit: Limit = 100


class Page(NamedTuple, Generic[_Row]):
    rows: list[_Row]
    next: str | None
    total: int


def page_of(rows: Iterable[_Row], key: Callable[[_Row], tuple[Any, ...]], query: PageQuery) -> Page[_Row]:
    """Goes through all rows, but keeps only a page of them. No two may have the same key."""
    total, after = 0, _place_in(query.after) if query.after else ()

    def later_rows() -> Iterator[_Row]:
        nonlocal total
        for row in rows:
            total += 1
            if _follows(key(row), after):
                yield row

    first = heapq.nsmallest(query.limit + 1, later_rows(), key=key)
    cursor = _cursor_at(key(first[-2])) if len(first) > query.limit else None
    return Page(first[: query.limit], cursor, total)


def _cursor_at(place: tuple[Any, ...]) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(place)).decode().rstrip("=")


def _wrong_cursor() -> BadInput:
    return BadInput("after: must be the `next` of an earlier page of this list, in the same order")


def _place_in(cursor: str) -> tuple[Any, ...]:
    try:
        place = orjson.loads(base64.urlsafe_b64decode(cursor + "=="))
    except ValueError:
        raise _wrong_cursor() from None
    if not isinstance(place, list):
        raise _wrong_cursor()
    return tuple(place)


def _follows(place: tuple[Any, ...], after: tuple[Any, ...]) -> bool:
    try:
        return place > after
    except TypeError:
        raise _wrong_cursor() from None
