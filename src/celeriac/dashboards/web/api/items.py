"""The route that reads a crawl's items, a page at a time."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import Field

from ....crawler.control.crawl import Crawl
from ....crawler.frontier.log import Position, RolledBack, Subscriber
from ....settings.errors import BadInput, Error, Unavailable
from ....settings.model import Options
from ...board import Board
from .paging import Limit
from .route import Routes

MAX_PAGE_BYTES = 8 << 20

routes = Routes()


class ItemQuery(Options):
    after: int = Field(0, ge=0, description="The `cursor` of the page before, which counts the items read so far.")
    limit: Limit = 100


@dataclass(frozen=True)
class ItemPage:
    """It is `done` when the crawl has stopped and has no more items.

    The `cursor` belongs to the `crawl` of this id. Ask on by that, since the name may pass to a later crawl.
    """

    items: list[dict[str, Any]]
    cursor: int
    done: bool
    crawl: str


@routes.add("GET", "crawls/{name}/items")
def read_items(board: Board, crawl: Crawl, query: ItemQuery, read_only: bool) -> ItemPage:
    """Read the items after a cursor. Those before it count as read, so a full log may drop them."""
    record = board.redis.crawl_record(crawl.id)
    if query.after > record["items"]:
        raise BadInput(f"after: {crawl.name} has only {record['items']:,} items; is the cursor another crawl's?")
    reader = Subscriber(board.redis, crawl.id, f"http {secrets.token_hex(8)}", Position())
    reader.seek(query.after)
    items: list[dict[str, Any]] = []
    size = 0
    try:
        # The page itself does not count as read yet, so a request whose answer was lost can be made again.
        if not read_only:
            reader.save()
        for encoded in _items_after(reader, query.after):
            if items and (size + len(encoded) > MAX_PAGE_BYTES or len(items) == query.limit):
                break
            items.append(orjson.loads(encoded))
            size += len(encoded)
    except RolledBack:
        raise Unavailable("Redis lost the last items in a failover while they were being read; ask again") from None
    finally:
        with suppress(Error):  # a cursor that is left behind expires
            reader.leave()
    cursor = query.after + len(items)
    return ItemPage(items, cursor, done=record["state"] == "stopped" and cursor == record["items"], crawl=crawl.id)


def _items_after(reader: Subscriber, after: int) -> Iterator[bytes]:
    while chunks := reader.read():
        for chunk in chunks:
            yield from (encoded for _, encoded in chunk.items[max(0, after - reader.position.items) :])
            reader.position = chunk.end
