"""Keeps celeriac short of Redis's memory limit. The rules are in `lua/lib/memory.lua`."""

import logging
import math
import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import msgpack

from ...settings.errors import Unavailable
from ..common.log import log
from . import keys
from .client import RedisClient
from .crawl_record import CrawlRecord
from .packing import Record, read_reply

BATCH_BYTES = 4 << 20
_LEAST_BATCH_BYTES = 64 << 10
_LONGEST_CHECK = 0.1
QUEUED_URL_BYTES = 140
_ORIGIN_BYTES = 500
"""What Redis spends on a queued URL besides its text, and on each origin."""

_known_bytes: WeakKeyDictionary[RedisClient, tuple[int, int]] = WeakKeyDictionary()

ADVICE = (
    "Redis is short of memory, so the crawl waits, and goes on by itself when there is room. Raise maxmemory, read "
    "its items with `celeriac export --follow`, or delete a crawl; if it finds URLs without end, stop it and narrow "
    "it with --max-depth or --exclude"
)


class _Usage(Record):
    """What `check_memory.lua` found."""

    used: int | None = None
    limit: int | None = None
    fits: bool = True
    has_more: bool = False


def _check(redis: RedisClient, **args: int | None) -> _Usage:
    return read_reply(redis.run("check_memory", **args), _Usage)


class MemoryWatch:
    """A worker's regular look at Redis's memory. `stated_limit` stands in for a `maxmemory` that cannot be read."""

    def __init__(self, redis: RedisClient, stated_limit: int | None) -> None:
        self._redis = redis
        self._stated_limit = stated_limit
        self._has_warned = False

    def check(self) -> None:
        """Tells the scripts of the limit and, when memory is short, trims the items that have been read."""
        began = time.monotonic()
        while (usage := _check(self._redis, stated=self._stated_limit)).has_more:
            if time.monotonic() - began > _LONGEST_CHECK:
                break
        if usage.limit is None and not self._has_warned:
            self._has_warned = True
            way = "allow this user INFO" + ("" if usage.used is None else ", or set CELERIAC_REDIS_MAXMEMORY")
            log("redis-limit-unknown", logging.WARNING, advice=f"crawls may fill Redis; {way}")


def is_waiting(record: CrawlRecord) -> bool:
    """Tells whether the crawl of this record waits for room in Redis."""
    return record["state"] in ("running", "stopping") and bool(record.get("redis_full") or record.get("urls_wait"))


def has_full_backlog(record: CrawlRecord, workers: int) -> bool:
    """Tells whether the crawl's unparsed pages take as many bytes as `lacks_room` in backlog.lua allows."""
    return bool(record.get("parse_bytes", 0) >= min(record.get("backlog_limit", math.inf), max(workers, 2) << 24))


def has_limit(redis: RedisClient) -> bool:
    return bool(redis.call("EXISTS", keys.USAGE))


def batch_bytes(redis: RedisClient) -> int:
    """Returns the size at which a batch is full. All the slots' batches may take a quarter of the free memory."""
    second = int(time.monotonic())
    if _known_bytes.get(redis, (0, 0))[0] != second:
        _known_bytes[redis] = second, _batch_bytes(redis)
    return _known_bytes[redis][1]


def _batch_bytes(redis: RedisClient) -> int:
    if not (usage := redis.record(keys.USAGE)):
        return BATCH_BYTES
    share: int = (usage["limit"] - usage["used"]) // (4 * max(usage["slots"], 1))
    return min(max(share, _LEAST_BATCH_BYTES), BATCH_BYTES)


def _queued_size(chunks: Sequence[bytes]) -> int:
    """Returns about how many bytes the seeds in an inbox's chunks will take once they are queued."""
    size = sum(map(len, chunks))
    origins: set[str] = set()
    for chunk in chunks:
        urls = [row if isinstance(row, str) else row[0] for row in msgpack.unpackb(chunk)[1]]
        origins.update(url.split("/", 3)[2] for url in urls)
        size += len(urls) * QUEUED_URL_BYTES
    return size + len(origins) * _ORIGIN_BYTES


def check_room_for_crawl(redis: RedisClient, chunks: Sequence[bytes], bloom_bytes: int) -> None:
    """Raises Unavailable unless Redis can spare what a new crawl needs to open, with these chunks in its inbox."""
    if _check(redis, wanted=0).limit:
        check_room(redis, sum(map(len, chunks)) + _queued_size(chunks) + bloom_bytes)


def check_room(redis: RedisClient, wanted: int) -> None:
    """Raises Unavailable unless Redis can spare `wanted` bytes for seeds, if need be by trimming what has been read."""
    # The first round may begin in the middle of the list of crawls, and a step's figures are from before its trimming.
    for _ in range(3):
        while not (usage := _check(redis, wanted=wanted)).fits and usage.has_more:
            pass
        if usage.fits:
            return
    need, used, limit = (f"{(size or 0) / 1e6:,.1f} MB" for size in (wanted, usage.used, usage.limit))
    raise Unavailable(
        f"Redis is too full for these seeds: they need about {need}, and {used} of its {limit} are in use; "
        "raise its maxmemory, delete a crawl, or give fewer seeds"
    )
