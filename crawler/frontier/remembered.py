"""What `changed_only` remembers of each URL. It belongs to the crawl's name, and outlives the crawl."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import msgpack

from ...settings.errors import Error
from . import keys
from .client import RedisClient
from .entries import Entry

FORMAT = 1
FORGET = b""
"""What is learnt of a URL that is to be forgotten."""
_FORMAT_FIELD = b"format"


class Remembered(NamedTuple):
    """One URL. With neither `digest` nor `misses`, all that is known is that it is worth a visit."""

    entry: bytes
    digest: bytes | None = None
    etag: str | None = None
    modified: str | None = None
    misses: int = 0
    """How many crawls in a row have found it missing."""
    gone: bool = False
    """It was once stored, and its loss has been reported."""
    reach: bytes = b""
    """A digest of all that decided what was made of the page, and which of its links were taken."""
    notes: dict[str, Any] | None = None
    """What other features left in the page's `to_remember`."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        from_seed = entry.chain[:1] if entry.parent is None else []
        return cls(Entry(entry.request, entry.depth, entry.parent, chain=from_seed, form=entry.form).to_bytes())

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed)[: len(cls._fields)])

    def to_bytes(self) -> bytes:
        packed: bytes = msgpack.packb(self)
        return packed


def all_records(redis: RedisClient, name: str) -> Iterator[Remembered]:
    """Yields what the name remembers of every URL, on whatever shard."""
    return itertools.chain.from_iterable(Memory(shard, name).records() for shard in redis.shards)


class Memory:
    """What one shard remembers, which is of its own domains' URLs."""

    def __init__(self, redis: RedisClient, name: str) -> None:
        self._redis = redis
        self._name = name
        self._key = keys.MEMORY + name

    def recall(self, fingerprint: bytes) -> bytes | None:
        packed: bytes | None = self._redis.call("HGET", self._key, fingerprint)
        return packed

    def records(self) -> Iterator[Remembered]:
        if int(self._redis.call("HGET", self._key, _FORMAT_FIELD) or FORMAT) > FORMAT:
            raise Error(f"what {self._name} remembers was stored by a newer celeriac; upgrade this one to use it")
        self._redis.call("EXPIRE", self._key, keys.MEMORY_DAYS * 86400)
        for field, packed in self._redis.scan(self._key):
            if field != _FORMAT_FIELD:
                yield Remembered.from_bytes(packed)

    def learn(self, changes: Iterable[tuple[bytes, bytes]]) -> None:
        """Takes in what a crawl found, by fingerprint. That a URL is worth a visit replaces nothing that is known."""
        rest = iter(changes)
        while part := list(itertools.islice(rest, 500)):
            commands: list[tuple[Any, ...]] = [("HSET", self._key, _FORMAT_FIELD, FORMAT)]
            for fingerprint, packed in part:
                if packed == FORGET:
                    commands.append(("HDEL", self._key, fingerprint))
                    continue
                known = Remembered.from_bytes(packed)
                # A crawl that was moved to a cluster has its earlier tables on every shard.
                if self._redis.shard_of_url(Entry.url_of(known.entry)) is self._redis:
                    command = "HSET" if known.digest or known.misses or known.notes else "HSETNX"
                    commands.append((command, self._key, fingerprint, packed))
            self._redis.together(*commands, ("EXPIRE", self._key, keys.MEMORY_DAYS * 86400))
