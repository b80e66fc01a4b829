"""A worker's hold on a batch. Once its lease has lapsed, nothing that the worker does to the batch has any effect."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from . import keys
from .client import RedisClient
from .found import Part, split_overflow
from .packing import unpack

PAGE_STRIKES = 2
"""A page is given up once this many workers have died with it alone in hand."""
_DRAFT_LIFE_MS = 600_000

_Page = TypeVar("_Page")


class LeaseExpired(Exception):
    """The batch is no longer this worker's."""


def _new_id() -> str:
    return secrets.token_hex(8)


class Ticket(NamedTuple):
    """Leave to start one fetch batch. The shared queue's domain is empty."""

    crawl: str
    domain: str
    id: str

    @classmethod
    def read(cls, text: str) -> Self:
        return cls(*text.split(" "))

    def __str__(self) -> str:
        return " ".join(self)


@dataclass(slots=True)
class Lease:
    """Leave to make one request, which has its start at the gate. `lease.lua` says what else can be leased."""

    serial: int
    domain: str
    origin: str
    wait: int
    queued: int
    marks: int
    revision: int
    delay: int = 0
    cookies: int = 0
    index: int = 0
    probe: bool = False
    has_good: bool = False
    good_path: str | None = None
    robots_until: int | None = None
    robots: dict[str, Any] | None = None
    cached: bool = False
    verdict: dict[str, Any] | None = None
    entry: bytes | None = None
    streak: Sequence[bytes] = ()
    """The entries that follow `entry` in the same place at the gate, if the slot gets to them in time."""
    granted: float = field(default_factory=time.monotonic)
    sent_at: Callable[[], float | None] = lambda: None
    """When the request left. Whoever makes it sets this."""


class FetchBatch:
    """The entries that one slot leases, one after another."""

    def __init__(self, redis: RedisClient, ticket: Ticket, pinned: bool) -> None:
        self._redis = redis
        self._ticket: str | None = str(ticket)
        self._where = {"domain": ticket.domain or None, "pinned": pinned}
        self.crawl = ticket.crawl
        self.id = self.owner = _new_id()

    def lease(self, report: dict[str, Any], more: int = 0, roams: bool = False) -> Lease | None:
        """Ends the last request as `report` says, and leases the next if one can start now.

        `more` is the longest streak to take. A slot that `roams` serves any domain that is not pinned.
        """
        wishes = {"more": more or None, "roams": roams, **self._where}
        reply = self._redis.run("lease", crawl=self.crawl, batch=self.id, ticket=self._ticket, report=report, **wishes)
        self._ticket = None
        return (
            Lease(**unpack(reply[0]), entry=reply[1] if len(reply) > 1 else None, streak=reply[2:]) if reply else None
        )

    def hand_on(self, indexes: list[int], pages: bytes, report: dict[str, Any] | None) -> str | None:
        """Makes a batch for `parse` of the entries at `indexes`. With a `report`, this batch ends."""
        new = _new_id()
        if indexes:
            self._redis.call("SET", keys.DATA + new, pages, "PX", _DRAFT_LIFE_MS)
        made = self._redis.run(
            "hand_on", batch=self.id, owner=self.owner, new=new, indexes=indexes, last=report is not None, report=report
        )
        return new if made else None

    def put_back(self, error: str, fatal: bool) -> None:
        self._redis.run("put_back", batch=self.id, owner=self.owner, error=error, fatal=fatal)


class Batch:
    """A batch in any other stage."""

    _one_suspect = threading.Lock()

    def __init__(self, redis: RedisClient, batch_id: str, owner: str, held: dict[str, Any]) -> None:
        self._redis = redis
        self.id = batch_id
        self.owner = owner
        self.crawl: str = held["crawl"]
        self.revision: int = held["revision"]
        self.epoch: int = held["epoch"]
        self.marks: int = held["marks"]
        self.opened: bool = held.get("opened", False)
        self.reason: str = held.get("reason", "")
        self.faults: int = held.get("faults", 0)
        """How many workers have died holding it in this stage."""
        self.errors: int = held.get("errors", 0)
        self._strikes: dict[str, int] = held.get("strikes") or {}

    @classmethod
    def hold(cls, redis: RedisClient, batch_id: str, stage: str) -> Self | None:
        owner = _new_id()
        held = redis.run("hold", batch=batch_id, stage=stage, owner=owner)
        return cls(redis, batch_id, owner, unpack(held)) if held else None

    def _run(self, script: str, *blobs: bytes, **args: Any) -> Any:
        return self._redis.run(script, *blobs, batch=self.id, owner=self.owner, **args)

    def _must(self, script: str, *blobs: bytes, **args: Any) -> Any:
        if not (reply := self._run(script, *blobs, **args)):
            raise LeaseExpired
        return reply

    def load(self) -> bytes:
        data: bytes | None = self._redis.call("GET", keys.DATA + self.id)
        if data is None:
            raise LeaseExpired
        return data

    def in_turn(self, pages: Sequence[_Page]) -> Iterator[tuple[_Page, bool]]:
        """Each page, and whether it is to be given up. After a fault, Redis is told which page is in hand."""
        if not self.faults:
            yield from ((page, False) for page in pages)
            return
        # With two suspect batches at work in one process, a death would blame a page of each.
        with self._one_suspect:
            for index, page in enumerate(pages):
                self._must("mark_page", page=index)
                yield page, self._strikes.get(str(index), 0) >= PAGE_STRIKES
            self._must("mark_page")

    def advance(self, results: bytes) -> None:
        self._redis.call("SET", keys.DATA + self.owner, results, "PX", _DRAFT_LIFE_MS)
        self._must("advance")

    def admit(self, part: Part) -> tuple[bytes, str, int]:
        """Returns a verdict for each URL, the crawl's state, and the version of its marks."""
        verdicts, state, marks = self._must("admit", found=part)
        return verdicts, state.decode(), marks

    def commit(self, items: bytes, exchanges: bytes, found: Part, **args: Any) -> tuple[bytes, str]:
        """Returns a verdict for each URL, and the crawl's state."""
        found, overflow = split_overflow(found)
        verdicts, state, _ = self._must("commit", items, exchanges, found=found, overflow=overflow, **args)
        return verdicts, state.decode()

    def is_called_off(self) -> bool:
        """Whether new seeds have come to a closing crawl, which then runs on."""
        return bool(self._run("close", only_if_called_off=True))

    def close(self, error: str | None) -> None:
        self._run("close", error=error)

    def put_back(self, wait: float, error: str | None = None, fatal: bool = False) -> None:
        self._run("put_back", wait=round(wait * 1000), error=error, fatal=fatal)
