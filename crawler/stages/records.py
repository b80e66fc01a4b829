"""What one stage leaves in Redis for the next."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import msgpack

from ..common.zstd import zstd
from ..frontier.found import Part

Ending = Literal["body", "redirect", "done", "again", "failed", "skipped"]
"""A `body` is for parsing. `done` leaves nothing to parse: a link that works, or a page that has not changed."""


def _row(record: Any) -> list[Any]:
    return [getattr(record, name) for name in record.__slots__]


@dataclass(slots=True)
class Fetched:
    """How a leased entry's request went."""

    entry: bytes
    domain: str
    ending: Ending = "failed"
    reason: str = ""
    error: str | None = None
    wait: float = 0
    url: str | None = None
    """Where a redirect leads, or what a middleware asked for instead."""
    latency: float | None = None
    """None if no request left."""
    status: int | None = None
    headers: list[tuple[str, str]] = field(default_factory=list)
    packed_body: bytes | None = None
    size: int = 0
    fetched_at: str = ""
    sent_headers: list[tuple[str, str]] | None = None
    """Kept for an archive only."""
    remembered: bytes | None = None

    @property
    def body(self) -> bytes:
        return zstd.decompress(self.packed_body) if self.packed_body else b""

    def keep_body(self, body: bytes) -> None:
        # A fifth of the bytes then goes through Redis and its append-only file, for less than the copies would cost.
        self.packed_body, self.size = zstd.compress(body, 1), len(body)


def pack_fetched(pages: list[Fetched]) -> bytes:
    packed: bytes = msgpack.packb([_row(page) for page in pages], unicode_errors="replace")
    return packed


def unpack_fetched(packed: bytes) -> list[Fetched]:
    return [Fetched(*row) for row in msgpack.unpackb(packed)]


@dataclass(slots=True)
class Result:
    """What came of an entry: its outcome as `commit.lua` takes it, and its items by id, as JSON."""

    entry: bytes
    outcome: dict[str, Any]
    items: list[tuple[str, bytes]] = field(default_factory=list)
    change: str | None = None


@dataclass(slots=True)
class Parsed:
    results: list[Result] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    links: dict[str, int] = field(default_factory=dict)
    """The URLs that this batch's commit makes known, and the level of each."""
    stats: dict[str, int] = field(default_factory=Counter)
    domains: dict[str, dict[str, int]] = field(default_factory=dict)
    exchanges: bytes = b""

    def pack(self) -> bytes:
        packed: bytes = msgpack.packb([[_row(result) for result in self.results], *_row(self)[1:]])
        return packed

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        results, parts, links, stats, *rest = msgpack.unpackb(packed)
        return cls([Result(*row) for row in results], parts, links, Counter(stats), *rest)
