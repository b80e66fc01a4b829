"""What each stage leaves in Redis for the next: `Fetched` pages for parse, and a `Parsed` batch for store."""

from typing import Any, Literal

from ..common.zstd import zstd
from .found import Part
from .packing import Record
from .tables import Write

Ending = Literal["body", "redirect", "done", "again", "failed", "skipped"]
"""How a request ended. A `body` is for parsing, `done` leaves nothing to parse, and `again` is to be tried again."""

Items = list[tuple[str, bytes]]
"""Each item's id and its JSON."""


def size_of(items: Items) -> int:
    return sum(len(encoded) for _, encoded in items)


class Fetched(Record):
    """A leased entry, and how its request went."""

    entry: bytes
    domain: str
    ending: Ending | None = None
    reason: str = ""
    error: str | None = None
    wait: float = 0
    """Seconds until it is tried again."""
    url: str | None = None
    """Where a redirect leads, or what a middleware asked for instead."""
    latency: float | None = None
    """It is None for a request that does not count as sent."""
    status: int | None = None
    headers: list[tuple[str, Any]] = []
    packed_body: bytes | None = None
    size: int = 0
    fetched_at: str = ""
    notes: dict[str, Any] = {}
    """What features take along from the fetch stage to the parse stage, each under its own name."""

    def end(self, ending: Ending, reason: str = "", error: str | None = None) -> None:
        self.ending, self.reason, self.error = ending, reason, error

    def read_body(self) -> bytes:
        return zstd.decompress(self.packed_body) if self.packed_body else b""

    def keep_body(self, body: bytes) -> None:
        # A fifth of the bytes then goes through Redis and its append-only file, for less than the copies would cost.
        self.packed_body, self.size = zstd.compress(body, 1), len(body)


class FailedSpelling(Record):
    """A spelling of a URL that the site refused, and that gives up its claim in the seen set."""

    number: int
    key: bytes
    """Its failure is listed under this once another spelling has taken its place."""


class Outcome(Record):
    """What became of an entry, as `commit.lua` takes it. With only a fingerprint, it is simply done."""

    fingerprint: bytes
    page: bool = False
    """It counts as a stored page."""
    again: bytes | None = None
    wait: int = 0
    """The entry to queue again, and after how many milliseconds."""
    failure: bytes | None = None
    skip: bytes | None = None
    redirect: bytes | None = None
    """The target's fingerprint and URL."""
    loop: bytes | None = None
    """The failure to list if that target leads back here."""
    revisit: bytes | None = None
    """If the seen set has this key, the URL has got a second visit, and that decides whether it is in a loop."""
    spelling: FailedSpelling | None = None


class Result(Record):
    """All that came of one entry."""

    entry: bytes
    outcome: Outcome
    items: Items = []
    fields: dict[str, Any] = {}
    """What features add to each item. It is added again after the pipelines, which may have dropped it."""
    writes: list[Write] = []
    """Changes to tables that are made only if the pipelines do not fail the page."""
    notes: dict[str, Any] = {}
    """What features take along from the parse stage to the store stage, each under its own name."""


class Parsed(Record):
    """A batch that is ready to be stored and committed."""

    results: list[Result] = []
    parts: list[Part] = []
    links: dict[str, int] = {}
    """The URLs that this batch's commit puts in the seen set, and the level of each."""
    writes: list[Write] = []
    stats: dict[str, int] = {}
    domains: dict[str, dict[str, int]] = {}
    """What to add to the crawl's counters, and to each domain's."""
    exchanges: bytes = b""
