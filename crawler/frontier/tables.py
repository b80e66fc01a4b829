"""Named tables in which features keep their state. They belong to a crawl, and expire and are checkpointed with it.

A table is a Redis hash, or, if it is written with `add`, a sorted set. One that is written with `pack` holds many
records in each field of its hash, which saves the 70 bytes that Redis takes for a field.

On a cluster each shard has tables of its own, so a page meets what was written for its own domain. A table whose name
comes from `shared` is one for the whole crawl. It is on the home shard, which changes reach a moment later.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from . import keys
from .client import RedisClient
from .packing import Record

LAST_MEMBER = b"\xff" * 8
"""No member of a set sorts after this, since each is text or a hash of eight bytes."""
_BUCKET_LEVELS = 6


def shared(table: str) -> str:
    return keys.SHARED + table


class Write(Record):
    """One change to a table, as `tables.lua` takes it."""

    op: Literal["set", "claim", "delete", "increment", "add", "pack", "append"]
    table: str
    key: bytes
    value: bytes = b""
    number: int | None = None
    """What to increment by, the most members of a set, or how many bytes to keep at the end after an append."""


class _Read(Record):
    table: str
    keys: list[bytes]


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

    def pack(self, table: str, key: bytes, value: bytes = b"") -> None:
        """Adds a value of under 64 KiB to those of the key, for good.

        The key is a hash of eight bytes. It is looked for as it is, so no value in the table may hold a key.
        """
        self.append(Write("pack", table, key.hex()[:_BUCKET_LEVELS].encode(), key + len(value).to_bytes(2) + value))


class Tables:
    """Reads one crawl's tables. Each call is a round trip to Redis, so a feature reads a batch's keys together."""

    def __init__(self, redis: RedisClient, crawl_id: str, crawl_name: str) -> None:
        self.redis = redis
        self.crawl_id = crawl_id
        self.crawl_name = crawl_name

    def on_each_shard(self) -> list["Tables"]:
        return [Tables(shard, self.crawl_id, self.crawl_name) for shard in self.redis.shards]

    def is_for(self, url: str) -> bool:
        """Tells whether these are the tables of the URL's shard, and so whether `has_seen` can know of it."""
        return self.redis.shard_of_url(url) is self.redis

    def _holder(self, table: str) -> RedisClient:
        return self.redis.home if table.startswith(keys.SHARED) else self.redis

    def get(self, table: str, wanted: Sequence[bytes]) -> dict[bytes, bytes]:
        """Returns the values of those keys that have one."""
        values = self._holder(table).call("HMGET", keys.part(self.crawl_id, table), *wanted) if wanted else []
        return _present(wanted, values)

    def get_packed(self, table: str, wanted: Sequence[bytes]) -> dict[bytes, list[bytes]]:
        """Returns the values that were added with `pack`, oldest first, for those keys that have any."""
        return _unpacked(wanted, self.get(table, _buckets_of(wanted)))

    def size(self, table: str) -> int:
        """Returns the number of keys that have a value."""
        return int(self._holder(table).call("HLEN", keys.part(self.crawl_id, table)))

    def has_seen(self, key: bytes) -> bool:
        """Tells whether the crawl's seen set has this key, and so whether its URL has ever been queued."""
        return bool(self.redis.run("is_seen", crawl=self.crawl_id, keys=[key])[0])

    def items(self, table: str) -> Iterator[tuple[bytes, bytes]]:
        """Yields every key and its value, in no order."""
        return self._holder(table).scan(keys.part(self.crawl_id, table))

    def members(self, table: str, key: bytes) -> list[bytes]:
        """Returns what was added to the key's set."""
        rows = self._holder(table).members(keys.part(self.crawl_id, table), b"[" + key, b"[" + key + LAST_MEMBER)
        return [row[len(key) :] for row in rows]

    def write_now(self, writes: Writes) -> None:
        """Writes ahead of the commit, for other batches to see. A repeated batch repeats it, so it cannot increment."""
        if writes:
            self.redis.run("write_tables", crawl=self.crawl_id, writes=list(writes))

    def swap(self, table: str, key: bytes, old: bytes, new: bytes) -> bool:
        """Sets the key at once if its value is still `old`, which is empty for none. Returns whether it did."""
        return bool(self._holder(table).run("swap", crawl=self.crawl_id, table=table, key=key, old=old, new=new))

    def claim_now(self, table: str, claims: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """Claims each key at once, and returns who holds it. A repeated batch gets the same answers."""
        return self._claim_and_read(table, claims, {})[0]

    def claim_and_get_packed(
        self, table: str, claims: Mapping[bytes, bytes], packed_table: str
    ) -> tuple[dict[bytes, bytes], dict[bytes, list[bytes]]]:
        """Does `claim_now`, and in the same round trip `get_packed` for the same keys of another table."""
        holders, buckets = self._claim_and_read(table, claims, {packed_table: _buckets_of(claims)})
        return holders, _unpacked(claims, buckets)

    def _claim_and_read(
        self, table: str, claims: Mapping[bytes, bytes], others: Mapping[str, list[bytes]]
    ) -> list[dict[bytes, bytes]]:
        wanted = {table: list(claims), **others}
        if not claims:
            return [{} for _ in wanted]
        writes = [Write("claim", table, key, value) for key, value in claims.items()]
        reads = [_Read(name, some) for name, some in wanted.items()]
        replies = self.redis.run("write_tables", crawl=self.crawl_id, writes=writes, reads=reads)
        return [_present(some, values) for some, values in zip(wanted.values(), replies, strict=True)]


def _present(wanted: Sequence[bytes], values: Sequence[bytes | None]) -> dict[bytes, bytes]:
    return {key: value for key, value in zip(wanted, values, strict=True) if value is not None}


def _buckets_of(wanted: Iterable[bytes]) -> list[bytes]:
    """Returns the fields of a packed table in which these keys may be, each key's from the oldest to the newest."""
    return list({key.hex()[: n + 1].encode(): None for key in wanted for n in range(_BUCKET_LEVELS)})


def _unpacked(wanted: Iterable[bytes], buckets: Mapping[bytes, bytes]) -> dict[bytes, list[bytes]]:
    found: dict[bytes, list[bytes]] = {}
    for key in dict.fromkeys(wanted):
        for rest in b"".join(buckets.get(name, b"") for name in _buckets_of([key])).split(key)[1:]:
            found.setdefault(key, []).append(rest[2 : 2 + int.from_bytes(rest[:2])])
    return found
