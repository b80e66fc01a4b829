"""A crawl's keys as rows. Each row is a command that is small enough not to hold Redis up."""

import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...settings.errors import NotFound, Unavailable
from ..control.crawl import Crawl
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import unpack

_HOLD_MS = 5000
_ELEMENTS = 500
_BYTES = 1 << 20

SHARD = "SHARD"
"""Starts a row which says that the next ones are of another shard. It has that one's number and its record."""

Command = tuple[str, list[Any]]


def _flat(pairs: Iterable[Iterable[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(pairs))


def _next_count(count: int, values: list[Any]) -> int:
    """An element may be ten bytes or a batch of whole pages, so each read is sized by the one before."""
    size = sum(map(len, values))
    return max(1, min(_ELEMENTS, 2 * count, count * _BYTES // max(size, 1)))


def _hash(redis: RedisClient, key: str) -> Iterator[Command]:
    cursor, count = None, 1
    while cursor != 0:
        cursor, fields = redis.call("HSCAN", key, cursor or 0, "COUNT", count)
        if values := _flat(fields.items()):
            yield "HSET", values
        count = _next_count(count, values)


def _sorted_set(redis: RedisClient, key: str) -> Iterator[Command]:
    start, count = 0, 1
    # Unshaped, the reply is each member and then its score. Backwards, it is what ZADD takes.
    while values := redis.call("ZRANGE", key, start, start + count - 1, "WITHSCORES"):
        yield "ZADD", values[::-1]
        start, count = start + count, _next_count(count, values)


def _set(redis: RedisClient, key: str) -> Iterator[Command]:
    cursor = None
    while cursor != 0:
        cursor, members = redis.call("SSCAN", key, cursor or 0, "COUNT", _ELEMENTS)
        if members:
            yield "SADD", members


def _list(redis: RedisClient, key: str) -> Iterator[Command]:
    for index in range(redis.call("LLEN", key)):
        yield "RPUSH", redis.call("LRANGE", key, index, index)


def _string(redis: RedisClient, key: str) -> Iterator[Command]:
    # The end first, so that Redis allocates a bitmap once rather than copy it for each part.
    for start in reversed(range(0, redis.call("STRLEN", key), _BYTES)):
        yield "SETRANGE", [start, redis.call("GETRANGE", key, start, start + _BYTES - 1)]


def _stream(redis: RedisClient, key: str) -> Iterator[Command]:
    after = b"-"
    while entries := redis.call("XRANGE", key, after, "+", "COUNT", 1):
        entry_id, fields = entries[0]
        yield "XADD", [entry_id, *_flat(fields.items())]
        after = b"(" + entry_id


_READERS: dict[bytes, Callable[[RedisClient, str], Iterator[Command]]] = {
    b"hash": _hash,
    b"zset": _sorted_set,
    b"set": _set,
    b"list": _list,
    b"string": _string,
    b"stream": _stream,
}


def _keys(redis: RedisClient, crawl: Crawl, packed: bytes) -> Iterator[keys.Key]:
    yield keys.MEMORY + crawl.name
    yield from keys.keys_of(crawl.id, unpack(packed))
    for _, batches in _set(redis, keys.part(crawl.id, "batches")):
        yield from (keys.BATCH + each.decode() for each in batches)


class _Freeze:
    """Holds a crawl still on all of its shards. The home shard is first, which keeps relays from starting."""

    def __init__(self, redis: RedisClient, crawl: Crawl) -> None:
        self._redis = redis
        self._crawl = crawl
        self._renewed = 0.0
        self.until: dict[RedisClient, int] = {}

    def _hold(self, shard: RedisClient, life: int) -> None:
        until = shard.run("freeze", crawl=self._crawl.id, previous=self.until.get(shard, 0), life=life)
        # A Redis that has restarted may have lost its last writes, some of which have been read.
        if not until or shard.connections_lost:
            name = self._crawl.name
            raise Unavailable(f"{name} could not be held still for its checkpoint; the next tick tries again")
        self.until[shard] = until

    def begin(self) -> None:
        self._renewed = time.monotonic()
        self._hold(self._redis, _HOLD_MS)
        for shard in self._redis.shards[1:]:
            with suppress(NotFound):
                self._hold(shard, _HOLD_MS)

    def renew(self) -> None:
        if time.monotonic() - self._renewed > 1:
            self._renewed = time.monotonic()
            for shard in self.until:
                self._hold(shard, _HOLD_MS)

    def end(self) -> None:
        for shard in self.until:
            self._hold(shard, 0)


def dump(redis: RedisClient, crawl: Crawl) -> Generator[Any, None, None]:
    """Holds the crawl still while it is read. The first row is its id and its record."""
    freeze = _Freeze(redis, crawl)
    try:
        freeze.begin()
        for shard in redis.shards:
            packed = shard.call("GET", keys.CRAWL + crawl.id) if shard in freeze.until else None
            yield (SHARD, shard.number, packed) if shard.number else (crawl.id, packed)
            for key in _keys(shard, crawl, packed) if packed else [keys.MEMORY + crawl.name]:
                reader = _READERS.get(shard.call("TYPE", key))
                for command, values in reader(shard, key) if reader else ():
                    yield command, str(key), values
                    freeze.renew()
    finally:
        freeze.end()
