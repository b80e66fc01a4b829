"""A crawl's items, for a program to read."""

import itertools
import secrets
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from typing import Self

import orjson

from ...settings.errors import BadInput, Error
from ..frontier.client import RedisClient
from ..frontier.log import Position, RolledBack, Subscriber
from ..sinks.protocol import Item
from .repeats import Repeats


class Items(Iterator[Item]):
    """Iterates over a crawl's items. The log keeps those it has yet to read, so a slow reader holds a crawl back."""

    def __init__(self, redis: RedisClient, crawl_id: str, after: int, follow: bool) -> None:
        if not isinstance(after, int) or after < 0:
            raise BadInput(f"after is a cursor, which counts the items already read, not {after!r}")
        self.cursor = after
        """How many items have been read. Give it as `after` to go on from here."""
        subscriber = Subscriber(redis, crawl_id, f"items {secrets.token_hex(8)}", Position())
        subscriber.seek(after)
        self._read = partial(_items_with_cursors, subscriber, Repeats(), follow, after)
        self._subscribe()

    def _subscribe(self) -> None:
        self._items = self._read(self.cursor)
        next(self._items)
        self._is_broken = False

    def __next__(self) -> Item:
        if self._is_broken:
            self._subscribe()
        try:
            self.cursor, item = next(self._items)
        except BaseException as error:
            # A generator that has raised is spent, which the next call would take for the end of the crawl.
            self._is_broken = not isinstance(error, StopIteration)
            raise
        return item

    def close(self) -> None:
        self._is_broken = False
        self._items.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _items_with_cursors(
    subscriber: Subscriber, repeats: Repeats, follow: bool, first: int, after: int
) -> Generator[tuple[int, Item], None, None]:
    """Yields each item with its number, after one empty item that says that the cursor has been saved.

    The reader began after `first` items, and has since got to `after`.
    """
    try:
        with suppress(RolledBack):  # reading finds that too
            subscriber.save()
        yield after, {}
        while True:
            try:
                yield from _read_on(subscriber, after, follow, repeats)
                return
            except RolledBack:
                subscriber.rewind()
                repeats.expect_after(subscriber.position)
                after = first
    finally:
        with suppress(Error):  # a cursor that is left behind expires
            subscriber.leave()


def _read_on(subscriber: Subscriber, after: int, follow: bool, repeats: Repeats) -> Iterator[tuple[int, Item]]:
    for chunks in subscriber.rounds(follow):
        for chunk in chunks:
            numbered = enumerate(chunk.items, subscriber.position.items + 1)
            for number, (_, encoded) in itertools.compress(numbered, repeats.new_in(chunk)):
                if number > after:
                    yield number, orjson.loads(encoded)
            subscriber.position = chunk.end
            subscriber.save()
