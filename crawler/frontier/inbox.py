"""Seeds and requests that wait for a worker to admit them.

Only a worker has the spider, whose options decide what counts as the same URL.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgpack

from ..request import Request
from ..urls.resolve import split
from ..urls.seed import parse_seed
from . import keys
from .client import RedisClient
from .entries import Entry

_CHUNK = 1000


class Delivery(NamedTuple):
    seeds: list[str]
    requests: list[Request]
    trusted: bool


def _request_row(request: Request) -> tuple[str, bytes]:
    url = parse_seed(request.url)
    return url, Entry(request).details(split(url)[0])


def chunks(seeds: Iterable[str | Request], trusted: bool) -> list[bytes]:
    """Checks every seed, so that a bad one is refused before any is stored."""
    rows = [_request_row(seed) if isinstance(seed, Request) else parse_seed(seed) for seed in seeds]
    return packed(rows, trusted)


def packed(rows: Sequence[str | tuple[str, bytes]], trusted: bool) -> list[bytes]:
    """Packs seeds that have already been checked into chunks for the inbox."""
    return [msgpack.packb([trusted, rows[start : start + _CHUNK]]) for start in range(0, len(rows), _CHUNK)]


def read(redis: RedisClient, crawl_id: str) -> Iterator[Delivery]:
    key = keys.part(crawl_id, "inbox")
    for index in range(redis.call("LLEN", key)):
        chunk = redis.call("LINDEX", key, index)
        trusted, rows, *_ = msgpack.unpackb(chunk) if chunk else (False, [])
        seeds = [row for row in rows if isinstance(row, str)]
        requests = [Entry.from_details(row[0], "", row[1]).request for row in rows if not isinstance(row, str)]
        yield Delivery(seeds, requests, trusted)
