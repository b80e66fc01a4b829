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


class HeldItem(NamedTuple):
    """The item of one key on a page, or all of the page's items that have no key."""

    key: bytes | None
    """The key's fields and values, as JSON."""
    digests: list[bytes]
    """Of what the spider gave, and then of what the pipelines made of it, unless that was dropped as a repeat."""
    claims: dict[str, str]
    """The values for which `drop_repeats` kept it, each as a digest, and the owner that it claimed them as."""
    is_missing: bool = False
    """It has left the page, but no crawl has been able to tell that it is gone."""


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
    items: list[HeldItem] | None = None
    """What was stored of it. It is None where only the body was compared."""
    key: list[str] | None = None
    """The fields by which `items` were told apart."""
    repeats: list[str] | None = None
    """The values for which `drop_repeats` dropped its items, each as a digest."""
    is_moved: bool = False
    """It was once stored, and now redirects."""
    links: bytes | None = None
    """Under `--key`, the fingerprints of all that it leads to. It is None until the URL has given a clear answer."""
    beyond: bytes = b""
    """Those of `links` that are in scope, if the page is as deep as `--max-depth` allows."""
    next_pages: bytes = b""
    """Those of `beyond` that look like other pages of the same list."""
    detour: bytes = b""
    """The fingerprint of where it redirects for a time."""
    was_linked: bool = False
    """A crawl has found a way to it from the seeds."""
    was_blank: bool = False
    """It is a seed that had links, and now has neither links nor items."""
    failures: int = 0
    """How many crawls in a row have got no clear answer from it, under `--key`."""

    @classmethod
    def of(cls, entry: Entry) -> Self:
        from_seed = entry.chain[:1] if entry.parent is None else []
        return cls(Entry(entry.request, entry.depth, entry.parent, chain=from_seed, form=entry.form).to_bytes())

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        known = cls(*msgpack.unpackb(packed)[: len(cls._fields)])
        items = known.items and [HeldItem._make(each[: len(HeldItem._fields)]) for each in known.items]
        return known._replace(items=items)

    @property
    def is_bare(self) -> bool:
        """Whether all that is known is that it is worth a visit."""
        return not (self.digest or self.misses or self.notes or self.failures or self.items) and self.links is None

    def to_bytes(self) -> bytes:
        packed: bytes = msgpack.packb(self)
        return packed


def all_records(redis: RedisClient, name: str) -> Iterator[Remembered]:
    """Yields what the name remembers of every URL, on whatever shard."""
    return (known for shard in redis.shards for _, known in Memory(shard, name).records())


class Memory:
    """What one shard remembers, which is of its own domains' URLs."""

    def __init__(self, redis: RedisClient, name: str) -> None:
        self._redis = redis
        self._name = name
        self._key = keys.MEMORY + name

    def recall(self, fingerprint: bytes) -> bytes | None:
        packed: bytes | None = self._redis.call("HGET", self._key, fingerprint)
        return packed

    def records(self) -> Iterator[tuple[bytes, Remembered]]:
        """Yields each URL's fingerprint and record."""
        if int(self._redis.call("HGET", self._key, _FORMAT_FIELD) or FORMAT) > FORMAT:
            raise Error(f"what {self._name} remembers was stored by a newer celeriac; upgrade this one to use it")
        self._redis.call("EXPIRE", self._key, keys.MEMORY_DAYS * 86400)
        for field, packed in self._redis.scan(self._key):
            if field != _FORMAT_FIELD:
                yield field, Remembered.from_bytes(packed)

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
                    command = "HSETNX" if known.is_bare else "HSET"
                    commands.append((command, self._key, fingerprint, packed))
            self._redis.together(*commands, ("EXPIRE", self._key, keys.MEMORY_DAYS * 86400))
