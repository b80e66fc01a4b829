"""Named tables in which features keep their state. They belong to a crawl, and expire and are checkpointed with it.

A table is a Redis hash, or, if it is written with `add`, a sorted set.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from . import keys
from .client import RedisClient
from .packing import Record


class Write(Record):
    """One change to a table, as `tables.lua` takes it."""

    op: Literal["set", "claim", "delete", "increment", "add", "append"]
    table: str
    key: bytes
    value: bytes = b""
    number: int | None = None
    """What to increment by, the most members of a set, or how many bytes to keep at the end after an append."""


class Writes(list[Write]):
    """Changes to tables. A batch's commit makes them in order, and exactly once."""

    def set(self, table: str, key: bytes, value: bytes) -> None:
        self.append(Write("set", table, key, value))

    def claim(self, table: str, key: bytes, value: bytes) -> None:
        """Sets the key unless it has a value already."""
        self.append(Write("claim", table, key, value))

    def delete(self, table: str, key: bytes) -> None:
        self.append(Write("delete", table, key))

    def increment(self, table: str, key: bytes, by: int = 1) -> None:
        """Adds to a whole number that starts at 0. It is read back as its digits."""
        self.append(Write("increment", table, key, number=by))

    def add(self, table: str, key: bytes, member: bytes, most: int) -> None:
        """Adds a member to the key's set, unless that has `most` already. All of a table's keys have one length."""
        self.append(Write("add", table, key, member, most))


class Tables:
    """Reads one crawl's tables. Each call is a round trip to Redis, so a feature reads a batch's keys together."""

    def __init__(self, redis: RedisClient, crawl_id: str, crawl_name: str) -> None:
        self.redis = redis
        self.crawl_id = crawl_id
        self.crawl_name = crawl_name

    def get(self, table: str, wanted: Sequence[bytes]) -> dict[bytes, bytes]:
        """Returns the values of those keys that have one."""
        values = self.redis.call("HMGET", keys.part(self.crawl_id, table), *wanted) if wanted else []
        return {key: value for key, value in zip(wanted, values, strict=True) if value is not None}

    def items(self, table: str) -> Iterator[tuple[bytes, bytes]]:
        """Yields every key and its value, in no order."""
        return self.redis.scan(keys.part(self.crawl_id, table))

    def members(self, table: str, key: bytes) -> list[bytes]:
        """Returns what was added to the key's set."""
        rows = self.redis.members(keys.part(self.crawl_id, table), b"[" + key, b"(" + key + b"\xff")
        return [row[len(key) :] for row in rows]

    def write_now(self, writes: Writes) -> None:
        """Writes ahead of the commit, for other batches to see. A repeated batch repeats it, so it cannot increment."""
        if writes:
            self.redis.run("write_tables", crawl=self.crawl_id, writes=list(writes))

    def claim_now(self, table: str, claims: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """Claims each key at once, and returns who holds it. A repeated batch gets the same answers."""
        self.write_now(Writes(Write("claim", table, key, value) for key, value in claims.items()))
        return self.get(table, list(claims))
