"""A worker's hold on a batch. Once its lease has expired, nothing that the worker does to the batch has any effect."""

import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import msgpack

from . import keys
from .client import RedisClient
from .found import Part, split_overflow
from .lease_calls import SharedCalls, ask
from .leases import Lease, LeaseRequest, Report, Ticket
from .memory import batch_bytes
from .packing import Record, decode, encode, read_reply
from .payloads import Fetched, Items, Parsed

PAGE_STRIKES = 2
"""A page is given up once this many workers have died while working on it alone."""
_DRAFT_LIFE_MS = 600_000
_MOST_BYTES_THROUGH_LUA = 32 * 1024

_Page = TypeVar("_Page")


class LeaseExpired(Exception):
    """The batch is no longer this worker's."""


def _new_id() -> str:
    return secrets.token_hex(8)


def _blobs_for(redis: RedisClient, draft_id: str, data: bytes) -> list[bytes]:
    """Returns a little data as a script's blob. More than that is stored as a draft, since Lua would copy it twice."""
    if len(data) <= _MOST_BYTES_THROUGH_LUA:
        return [data]
    redis.call("SET", keys.DATA + draft_id, data, "PX", _DRAFT_LIFE_MS)
    return []


KeepBatch = Callable[["Batch"], None]
"""Is given a batch that is already held for its next stage, by a slot that will run that stage itself."""


class FetchBatch:
    """The entries that one slot leases, one after another."""

    def __init__(self, redis: RedisClient, ticket: Ticket, pinned: bool, keep: KeepBatch | None = None) -> None:
        self.redis = redis
        self._keep = keep
        self._ticket: str | None = str(ticket)
        self._domain, self._is_pinned = ticket.domain or None, pinned
        self._shared_calls: SharedCalls | None = None
        self._spare_seconds = 0.0
        self._serial = 0
        self.crawl = ticket.crawl
        self.id = self.owner = _new_id()
        self.byte_limit = batch_bytes(redis)

    def lease(self, report: Report, more: int = 0, roams: bool = False) -> Lease | None:
        """Ends the last request as `report` says, and leases the next if one can start now.

        `more` is the longest streak to take. A slot that `roams` serves any domain that is not pinned.
        """
        request = LeaseRequest(self.id, report, self._ticket, self._domain, self._is_pinned, roams, more or None)
        if self._shared_calls:
            reply = self._shared_calls.ask(request, self._spare_seconds)
        else:
            [reply] = ask(self.redis, self.crawl, [request])
        self._ticket = None
        if not reply:
            return None
        lease = read_reply(reply[0], Lease)
        lease.entry, lease.streak = reply[1] if len(reply) > 1 else None, reply[2:]
        lease.wait, self._serial = lease.wait - self.redis.one_way, lease.serial
        # On a domain with a delay, a slot need not be quick to ask again.
        is_patient = lease.is_broad and lease.delay > 0
        self._shared_calls = (self._shared_calls or SharedCalls.of(self.redis, self.crawl)) if is_patient else None
        self._spare_seconds = max(0, min(lease.wait, lease.delay / 8)) / 1000
        return lease

    def hand_on(self, pages: dict[int, Fetched], report: Report | None) -> str | None:
        """Moves the `pages`, by index, to a new batch for `parse`, and returns its id. With a `report`, this ends."""
        new, data = _new_id(), encode(list(pages.values()))
        blobs = _blobs_for(self.redis, new, data)
        if report and report.sent_ago is not None:
            report.sent_ago += self.redis.one_way
        ending = {"serial": self._serial, "last": report is not None, "report": report}
        owners = {"owner": self.owner, "next_owner": self.owner if self._keep and report else None}
        made = self.redis.run("hand_on", *blobs, batch=self.id, new=new, indexes=list(pages), **owners, **ending)
        if self._keep and isinstance(made, bytes):
            self._keep(Batch(self.redis, new, self.owner, read_reply(made, BatchState), self._keep, data))
        return new if made else None

    def put_back(self, error: str | None, fatal: bool) -> None:
        """Returns the entries to the frontier after an error. If that is `fatal`, the crawl stops."""
        self.redis.run("put_back", batch=self.id, owner=self.owner, error=error, fatal=fatal)


class BatchState(Record):
    """What `take_batch.lua` tells of a batch and its crawl."""

    crawl: str
    revision: int
    epoch: int
    marks: int
    """The versions of the crawl's options, of its seen set (a restore makes a new one), and of its grants."""
    opened: bool = False
    reason: str = ""
    """Why the crawl is stopping."""
    faults: int = 0
    """How many workers have died holding the batch in this stage."""
    strikes: dict[str, int] = {}
    """How many of them died on each page, by its index."""
    errors: int = 0
    """How often this stage has failed."""
    size: int = 0
    """How many entries it has."""


class Batch:
    """A batch that this worker holds, in any stage but fetch."""

    _one_suspect = threading.Lock()

    def __init__(
        self,
        redis: RedisClient,
        batch_id: str,
        owner: str,
        state: BatchState,
        keep: KeepBatch | None = None,
        data: bytes | None = None,
    ) -> None:
        self.redis = redis
        self._keep, self._data = keep, data
        self.id = batch_id
        self.owner = owner
        self.state = state
        self.crawl = state.crawl
        self.byte_limit = batch_bytes(redis)

    @classmethod
    def take(cls, redis: RedisClient, batch_id: str, stage: str) -> Self | None:
        """Takes the batch's lease. Returns None if another worker has it, or if it has left that stage."""
        owner = _new_id()
        state = redis.run("take_batch", batch=batch_id, stage=stage, owner=owner)
        return cls(redis, batch_id, owner, read_reply(state, BatchState)) if state else None

    def _run(self, script: str, *blobs: bytes, **args: Any) -> Any:
        return self.redis.run(script, *blobs, batch=self.id, owner=self.owner, **args)

    def _must(self, script: str, *blobs: bytes, **args: Any) -> Any:
        if not (reply := self._run(script, *blobs, **args)):
            raise LeaseExpired
        return reply

    def _load(self) -> bytes:
        data: bytes | None = self._data or self.redis.call("GET", keys.DATA + self.id)
        if data is None:
            raise LeaseExpired
        return data

    def load_fetched(self) -> list[Fetched]:
        """Returns what the fetch stage left, without the pages that have been split off since."""
        return decode(self._load(), list[Fetched])[: self.state.size]

    def load_parsed(self) -> Parsed:
        """Returns what the parse stage left, without the pages that have been split off since."""
        parsed = decode(self._load(), Parsed)
        del parsed.results[self.state.size :]
        return parsed

    def split(self, keep: int, rest: list[Fetched] | Parsed) -> None:
        """Keeps the first `keep` entries. The others become a new batch in this stage, with `rest` as its data."""
        new = _new_id()
        self.redis.call("SET", keys.DATA + new, encode(rest), "PX", _DRAFT_LIFE_MS)
        self._must("split", keep=keep, new=new)
        self.state.size = keep

    def is_deadly(self, index: int) -> bool:
        """Tells whether so many workers have died on that page that it is to be given up."""
        return self.state.strikes.get(str(index), 0) >= PAGE_STRIKES

    def in_turn(self, pages: Sequence[_Page]) -> Iterator[_Page]:
        """Yields each page. After a worker has died, Redis is first told which, so that the next death names one."""
        if not self.state.faults:
            yield from pages
            return
        # With two suspect batches at work in one process, a death would count against a page of each.
        with self._one_suspect:
            for index, page in enumerate(pages):
                self._must("mark_page", page=index)
                yield page
            self._must("mark_page")

    def advance(self, parsed: Parsed) -> None:
        """Saves what the parse stage has made of the batch, and passes it on to the store stage."""
        data = encode(parsed)
        reply = self._must("advance", *_blobs_for(self.redis, self.owner, data), keeps=bool(self._keep))
        if self._keep and isinstance(reply, bytes):
            self._keep(Batch(self.redis, self.id, self.owner, read_reply(reply, BatchState), data=data))

    def admit(self, part: Part) -> tuple[bytes, int]:
        """Queues URLs ahead of the commit. Returns a "1" or "0" for each, and the version of the crawl's grants."""
        queued_flags, grants = self._must("admit", found=self._with_grants_at_home(part))
        return queued_flags, grants

    def _with_grants_at_home(self, part: Part) -> Part:
        """Grants are read from the home shard, where they must be before any of the URLs that they let in is parsed."""
        if part.marks and self.redis is not self.redis.home:
            part.grants_version = self.redis.home.run("grant", crawl=self.crawl, marks=part.marks)
        return part

    def commit(self, parsed: Parsed, items: Items, inbox_read: int = 0) -> tuple[bytes, str]:
        """Commits the batch with its last part. Returns a "1" for each new URL or else "0", and the crawl's state."""
        found, overflow = split_overflow(parsed.parts[-1] if parsed.parts else Part())
        queued_flags, state = self._must(
            "commit",
            msgpack.packb(items) if items else b"",
            parsed.exchanges,
            count=len(items),
            found=self._with_grants_at_home(found),
            overflow=overflow,
            outcomes=[result.outcome for result in parsed.results],
            writes=[*parsed.writes, *(write for result in parsed.results for write in result.writes)],
            stats={name: count for name, count in parsed.stats.items() if count},
            domains=parsed.domains,
            inbox_read=inbox_read,
        )
        return queued_flags, state.decode()

    def is_called_off(self) -> bool:
        """Tells whether new seeds have come to a closing crawl, which then runs on."""
        return bool(self._run("close", only_if_called_off=True))

    def close(self, error: str | None) -> None:
        """Commits the closing, which stops the crawl."""
        self._run("close", error=error)

    def put_back(self, wait: float, error: str | None = None, fatal: bool = False) -> None:
        """Gives the batch up, to be tried again after `wait` seconds. If the error is `fatal`, the crawl stops."""
        self._run("put_back", wait=round(wait * 1000), error=error, fatal=fatal)
