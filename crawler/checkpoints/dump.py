"""A crawl's keys as rows. Each row is a command that is small enough not to hold Redis up."""

import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from ...settings.errors import Unavailable
from ..control.crawl import Crawl
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import unpack

_HOLD_MS = 5000
_ELEMENTS = 500
_BYTES = 1 << 20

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


def _keys(redis: RedisClient, crawl: Crawl, record: dict[str, Any]) -> Iterator[str]:
    yield keys.MEMORY + crawl.name
    yield from keys.keys_of(crawl.id, record)
    for _, batches in _set(redis, keys.part(crawl.id, "batches")):
        yield from (keys.BATCH + each.decode() for each in batches)


def dump(redis: RedisClient, crawl: Crawl) -> Generator[Any, None, None]:
    """Holds the crawl still while it is read. The first row is its id and its record."""

    def hold(previous: int, life: int) -> int:
        until: int = redis.run("freeze", crawl=crawl.id, previous=previous, life=life)
        # A Redis that has restarted may have lost its last writes, some of which have been read.
        if not until or redis.connections_lost:
            raise Unavailable(f"{crawl.name} could not be held still for its checkpoint; the next tick tries again")
        return until

    held, renewed = hold(0, _HOLD_MS), time.monotonic()
    try:
        packed = redis.call("GET", keys.CRAWL + crawl.id)
        yield crawl.id, packed
        for key in _keys(redis, crawl, unpack(packed)):
            reader = _READERS.get(redis.call("TYPE", key))
            for command, values in reader(redis, key) if reader else ():
                yield command, key, values
                if time.monotonic() - renewed > 1:
                    held, renewed = hold(held, _HOLD_MS), time.monotonic()
    finally:
        hold(held, 0)
