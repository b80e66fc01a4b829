"""What `changed_only` remembers of each URL. It belongs to the crawl's name, and outlives the crawl.

A commit notes what it learned in the crawl's `changes`. These reach the memory only when the crawl has ended in
order, so one that is abandoned half-way hides no change from the next.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import msgpack

from ...settings.errors import Error
from . import keys, queued
from .client import RedisClient
from .entries import Entry
from .seen import SeenKeys

MEMORY_DAYS = 400
"""Unused for this long, a name's memory is dropped."""
MAX_MISSES = 30
"""A URL is forgotten once this many crawls in a row have found it missing."""
FORGET = b""
_FORMAT_FIELD = b"format"


class Remembered(NamedTuple):
    """With neither `digest` nor `misses`, all that is known is that the URL is worth a visit."""

    entry: bytes
    digest: bytes | None = None
    etag: str | None = None
    modified: str | None = None
    misses: int = 0
    gone: bool = False
    """It was once stored, and its loss has been reported."""
    reach: bytes = b""
    """Stands for all that decided what was made of the page, and which of its links were taken."""

    @classmethod
    def of(cls, entry: Entry) -> "Remembered":
        from_seed = entry.chain[:1] if entry.parent is None else []
        return cls(Entry(entry.request, entry.depth, entry.parent, chain=from_seed, form=entry.form).to_bytes())

    def to_bytes(self) -> bytes:
        packed: bytes = msgpack.packb(self)
        return packed


def is_missing(redis: RedisClient, crawl_id: str, fingerprint: bytes) -> bool:
    """Whether the crawl was answered 404 or 410 for the URL."""
    packed = redis.call("HGET", keys.part(crawl_id, "changes"), fingerprint)
    return packed is not None and (packed == FORGET or Remembered(*msgpack.unpackb(packed)).misses > 0)


class Memory:
    def __init__(self, redis: RedisClient, name: str) -> None:
        self._redis = redis
        self._name = name
        self._key = keys.MEMORY + name

    def recall(self, fingerprint: bytes) -> Remembered | None:
        packed = self._redis.call("HGET", self._key, fingerprint)
        return Remembered(*msgpack.unpackb(packed)) if packed else None

    def entries(self) -> Iterator[Entry]:
        if int(self._redis.call("HGET", self._key, _FORMAT_FIELD) or keys.FORMAT) != keys.FORMAT:
            raise Error(f"what {self._name} remembers was stored by a newer celeriac; upgrade this one to use it")
        self._redis.call("EXPIRE", self._key, MEMORY_DAYS * 86400)
        for field, packed in self._redis.scan(self._key):
            if field != _FORMAT_FIELD:
                yield Entry.from_bytes(msgpack.unpackb(packed)[0])

    def _unvisited(self, crawl_id: str, seen: SeenKeys) -> Iterator[tuple[bytes, bytes]]:
        """What a limit left in the frontier. The pages that link there will be unchanged next time, and not parsed."""
        for entry in map(Entry.from_bytes, queued.all_waiting(self._redis, crawl_id)):
            if entry.kind == "page":
                yield seen.of_entry(entry), Remembered.of(entry).to_bytes()

    def learn_from(self, crawl_id: str, seen: SeenKeys) -> None:
        changes = itertools.chain(self._redis.scan(keys.part(crawl_id, "changes")), self._unvisited(crawl_id, seen))
        while part := list(itertools.islice(changes, 500)):
            pipeline = self._redis.raw.pipeline()
            for fingerprint, packed in [(_FORMAT_FIELD, None), *part]:
                if packed is None:
                    command: tuple[bytes | str | int, ...] = ("HSET", self._key, fingerprint, keys.FORMAT)
                elif packed == FORGET:
                    command = ("HDEL", self._key, fingerprint)
                else:
                    known = Remembered(*msgpack.unpackb(packed))
                    command = ("HSET" if known.digest or known.misses else "HSETNX", self._key, fingerprint, packed)
                pipeline.execute_command(*command)
            pipeline.expire(self._key, MEMORY_DAYS * 86400)
            with self._redis.reporting():
                pipeline.execute()
