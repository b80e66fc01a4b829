"""Reading a crawl's item log. Each subscriber has a cursor of its own, and holds back the trimming of the log."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import msgpack

from ...settings.errors import Error, Trimmed
from ..sinks.protocol import Exchange
from . import keys
from .client import RedisClient
from .crawl_record import CrawlRecord
from .packing import unpack

CURSOR_LIFE = 3600
"""Seconds without a sign of life after which a subscriber no longer holds the log back."""
_RENEW = 60
_READ_ENTRIES = 32
_READ_BYTES = 8 << 20
_NOTHING = msgpack.packb([])


class Position(NamedTuple):
    """A place between two entries: the items and the entries before it."""

    items: int = 0
    entries: int = 0
    stamp: int = 0
    """When the entry before it was written, if that is known."""


class RolledBack(Error):
    """The log has lost entries that a subscriber has read, in a failover or a restore."""


class Chunk(NamedTuple):
    """What one commit appended."""

    items: list[tuple[str, bytes]]
    """Each item's id and its JSON."""
    exchanges: list[Exchange]
    end: Position
    follows: int = 0
    """The stamp of the entry before it."""


def _chunk(entry_id: bytes, fields: dict[bytes, bytes]) -> Chunk:
    items, exchanges = (msgpack.unpackb(fields[name] or _NOTHING) for name in (b"items", b"exchanges"))
    known = len(Exchange._fields)  # a newer celeriac may have added fields at the end
    follows, stamp = map(int, fields.get(b"stamps", b"0 0").split())
    count, number = map(int, entry_id.split(b"-"))
    return Chunk(items, [Exchange(*row[:known]) for row in exchanges], Position(count, number, stamp), follows)


def _entries_per_read(record: CrawlRecord) -> int:
    """Returns how many of the log's entries are sure to fit in one read, or 1."""
    largest = record.get("largest_entry", record["log_bytes"])
    return max(1, min(_READ_ENTRIES, _READ_BYTES // max(largest, 1)))


def latest(redis: RedisClient, crawl_id: str, entries: int) -> list[Chunk]:
    """Returns the newest entries first, and fewer if they are large. It takes no cursor."""
    if record := redis.find_crawl_record(crawl_id):
        entries = min(entries, _entries_per_read(record))
    return [_chunk(*entry) for entry in redis.call("XREVRANGE", keys.part(crawl_id, "log"), "+", "-", "COUNT", entries)]


def saved_cursors(redis: RedisClient, crawl_id: str) -> dict[str, dict[str, Any]]:
    return {name.decode(): unpack(cursor) for name, cursor in redis.scan(keys.part(crawl_id, "cursors"))}


def position_of(cursor: dict[str, Any]) -> Position:
    return Position(cursor["items"], cursor["entry"], cursor.get("stamp", 0))


class Subscriber:
    """Reading and saving raise `RolledBack` if the log has lost what was read. The reader must then `rewind`."""

    def __init__(self, redis: RedisClient, crawl_id: str, name: str, position: Position) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._name = name
        self._notes: dict[str, Any] = {}
        self._saved_at = 0.0
        self.position = position

    def _record(self) -> CrawlRecord:
        return self._redis.crawl_record(self._crawl_id)

    def _trimmed(self, record: CrawlRecord) -> Trimmed:
        return Trimmed(
            f"the first {record['trimmed_items']:,} items of {record['name']} have been trimmed from its log; "
            "a larger log_budget keeps more, unless Redis is short of memory"
        )

    def seek(self, items: int) -> None:
        """Moves to the start of the entry that holds the item after the first `items`."""
        record = self._record()
        if items < record["trimmed_items"]:
            raise self._trimmed(record)
        before = self._redis.call("XREVRANGE", keys.part(self._crawl_id, "log"), items, "-", "COUNT", 1)
        start = Position(record["trimmed_items"], record["trimmed_entries"])
        self.position = _chunk(*before[0]).end if before else start

    def check(self) -> None:
        """Raises unless the log still has all that follows the position."""
        record = self._record()
        if record["trimmed_entries"] > self.position.entries:
            raise self._trimmed(record)

    def save(self, **notes: Any) -> None:
        """Says that all up to the position has been dealt with. The notes are kept with the cursor."""
        self._notes |= notes
        items, entries, stamp = self.position
        cursor, life = {"items": items, "entry": entries, "stamp": stamp, **self._notes}, CURSOR_LIFE * 1000
        if not self._redis.run("save_cursor", crawl=self._crawl_id, name=self._name, cursor=cursor, life=life):
            raise RolledBack
        self._saved_at = time.monotonic()

    def rewind(self) -> dict[str, Any] | None:
        """Goes back to the cursor that was saved with what the log still has, or to its start. Returns that cursor."""
        cursor, record = saved_cursors(self._redis, self._crawl_id).get(self._name), self._record()
        self.position = position_of(cursor) if cursor else Position(record["trimmed_items"], record["trimmed_entries"])
        return cursor

    def leave(self) -> None:
        self._redis.run("save_cursor", crawl=self._crawl_id, name=self._name)

    def read(self, wait: float = 0, record: CrawlRecord | None = None) -> list[Chunk]:
        """Returns the next few megabytes of entries. The caller moves `position` on as it deals with them."""
        record = record or self._record()
        # Nothing is known of the size of entries that are newer than the record.
        count = max(1, min(_entries_per_read(record), record["entries"] - self.position.entries))
        block = ("BLOCK", round(wait * 1000)) if wait else ()
        after = "{}-{}".format(*self.position)
        streams = self._redis.call("XREAD", "COUNT", count, *block, "STREAMS", keys.part(self._crawl_id, "log"), after)
        chunks = [_chunk(*entry) for entry in streams[0][1]] if streams else []
        if chunks:
            is_next, stamp = chunks[0].end.entries == self.position.entries + 1, self.position.stamp
            if not is_next or (stamp and chunks[0].follows not in (0, stamp)):
                self._raise_gap()
        return chunks

    def _raise_gap(self) -> NoReturn:
        self.check()
        raise RolledBack

    def _current_record(self) -> CrawlRecord:
        record, (_, entries, stamp) = self._record(), self.position
        if record["entries"] < entries or (record["entries"] == entries and stamp not in (0, record.get("stamp"))):
            raise RolledBack
        return record

    def rounds(self, follow: bool) -> Iterator[list[Chunk]]:
        """Reads to the present end of the log or, with `follow`, of the crawl. While it waits, a round is empty."""
        record = self._current_record()
        while (going := follow and record["state"] != "stopped") or self.position.entries < record["entries"]:
            chunks = self.read(0.2 if going else 0, record)
            if not chunks and not going:
                self._raise_gap()
            yield chunks
            if time.monotonic() - self._saved_at > _RENEW:
                self.save()
            if follow:
                record = self._current_record()
