"""Reads the entries that wait in a crawl's frontier, in parts."""

from collections.abc import Iterator

from . import keys
from .client import RedisClient
from .packing import unpack

_STEM, _PATHS = 4, 18  # as in queue.lua


def _entries(origin: bytes, member: bytes) -> Iterator[bytes]:
    """Yields the entries of a member of the queue, each with the arrival of the first."""
    head, (paths, details) = member[_STEM:_PATHS], member[_PATHS:].split(b" ", 1)
    return (b"%b %b%b %b" % (origin, head, path, details) for path in paths.split(b"\n"))


def in_line(redis: RedisClient, crawl_id: str, origin: str) -> Iterator[bytes]:
    """An origin's entries, in the order in which they will be fetched."""
    if record := redis.call("HGET", keys.part(crawl_id, "origins"), origin):
        number = unpack(record)["number"]
        start, end = b"[" + number.to_bytes(_STEM), b"(" + (number + 1).to_bytes(_STEM)
        for member in redis.members(keys.part(crawl_id, "queue"), start, end):
            yield from _entries(origin.encode(), member)


def put_off(redis: RedisClient, crawl_id: str) -> Iterator[bytes]:
    """The entries that wait for their time to be tried again."""
    rows = redis.scan_members(keys.part(crawl_id, "later"))
    return (entry for row in rows if b" " in (entry := row.partition(b"\0")[2]))


def leased(redis: RedisClient, crawl_id: str) -> list[bytes]:
    return [row.partition(b"\0")[2] for row in redis.run("leased_rows", crawl=crawl_id)]


def all_waiting(redis: RedisClient, crawl_id: str) -> Iterator[bytes]:
    queue = keys.part(crawl_id, "queue")
    if redis.call("EXISTS", queue):
        origins = {unpack(record)["number"]: origin for origin, record in redis.scan(keys.part(crawl_id, "origins"))}
        for member in redis.members(queue):
            yield from _entries(origins[int.from_bytes(member[:_STEM])], member)
    yield from put_off(redis, crawl_id)
