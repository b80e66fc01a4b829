"""What `lease.lua` gives a fetching slot, and what the slot reports back when the request has ended."""

import time
from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import msgspec

from .packing import Record


class Ticket(NamedTuple):
    """A Celery message's permission to start one fetch batch. For the shared queue, `domain` is empty."""

    crawl: str
    domain: str
    id: str

    @classmethod
    def read(cls, text: str) -> Self:
        return cls(*text.split(" ")[:3])

    def __str__(self) -> str:
        return " ".join(self)


class Verdict(Record):
    """Why an entry fails without a request."""

    reason: str
    message: str
    attempts: int = 0
    """The failed requests for robots.txt, which count as the entry's own."""


class RobotsRequest(Record):
    """The next request for an origin's robots.txt. `url` and `domain` are set once it has been redirected."""

    tries: int
    hops: int
    wait: int = 0
    """Milliseconds until it is due."""
    url: str | None = None
    domain: str | None = None


class RobotsResult(Record):
    """What a request for robots.txt gave: the file, the `next` request to make, or the `failure` of the origin."""

    body: bytes | None = None
    delay: int | None = None
    """Its Crawl-delay in milliseconds."""
    next: RobotsRequest | None = None
    failure: Verdict | None = None


class Pace(Record):
    """A pace for a whole domain, below what its crawls' options allow. Times are in milliseconds.

    The gate keeps the one with the highest `cut`, and then `step`. So of the decisions that come from requests which
    were in flight together only the first counts, and none that speeds up can undo one that slows down.
    """

    cut: int
    step: int
    memory: str
    """What the next decision needs to know. The gate does not read it."""
    delay: int = 0
    cap: int | None = None
    pause: int = 0
    """How long nothing starts, from when the gate gets it."""


class Hold(Record):
    """A reason to keep the crawl off an origin until a request shows that it has passed."""

    cause: str
    message: str
    """What the origin's URLs fail with if it does not pass."""
    witness: bytes | None = None
    """An entry that has worked before, to test the hold with."""
    stops_crawl: bool = False
    """If it does not pass, the crawl stops with an error instead, and keeps its URLs."""
    wait: int | None = None
    """If set, it stands at once, and is tested after so many milliseconds. With `stops_crawl`, the crawl stops now."""


class Lease(Record):
    """Permission to make one request, which has a start reserved at its domain's gate.

    It is for an `entry`; or for a step of `robots`; or, with neither, for a probe of `good_path`.
    """

    serial: int
    """Its number in the batch."""
    domain: str
    origin: str
    wait: int = 0
    """Milliseconds from `granted` to its start."""
    delay: int = 0
    """The domain's delay in milliseconds."""
    pace: Pace | None = None
    in_flight: int = 1
    """The requests that the domain has in flight, with this one."""
    answered: int = 0
    first_start: int = 0
    start: int = 0
    """How many of its requests were answered since the first one started, and when this one does, by Redis's clock."""
    is_broad: bool = False
    """Whether the crawl is at work on many domains, and has the fleet to itself."""
    is_only_domain: bool = False
    """Whether the crawl is at work on no other domain of this shard."""
    queued: int = 0
    """How many more URLs the domain has queued."""
    revision: int = 0
    marks: int = 0
    cookies: int = 0
    """The versions of the crawl's options, of its grants, and of the domain's cookie jars."""
    index: int = 0
    """The entry's place in the batch. A witness has none, since it has had its outcome."""
    probe: bool = False
    """Whether the request tests an open circuit."""
    held: str | None = None
    tests_hold: bool = False
    """The cause of the origin's hold, if it has one, and whether the request tests that."""
    holds: int = 0
    """How many holds of the origin have failed a test."""
    good_path: str | None = None
    """The path of a page of the origin that once worked."""
    robots_until: int | None = None
    """When the origin's robots.txt expires, if it has rules to obey."""
    robots: RobotsRequest | None = None
    verdict: Verdict | None = None
    entry: bytes | None = None
    streak: list[bytes] = []
    """The entries that follow `entry` in the same place at the gate, if the slot gets to them in time."""
    granted: float = msgspec.field(default_factory=time.monotonic)
    sent_at: Callable[[], float | None] | None = None
    """Tells when the request left. Whoever makes the request sets it."""

    @property
    def has_good(self) -> bool:
        return self.good_path is not None

    @property
    def is_witness(self) -> bool:
        return self.tests_hold and not self.index


class Report(Record):
    """How a lease's request went. With no `serial`, nothing is known of it."""

    serial: int | None = None
    unsent: bool = False
    sent_ago: int | None = None
    """Milliseconds since the request left."""
    quiet: int | None = None
    """Milliseconds that the server's Retry-After asks for."""
    health: Literal["up", "down", "unclear"] | None = None
    """What the request shows of its origin, for the circuit. A probe counts as `down` if it says nothing."""
    pace: Pace | None = None
    hold: Hold | None = None
    releases: bool = False
    """The request shows that the cause of the origin's hold has passed."""
    good_path: str | None = None
    unused: int = 0
    """How many entries of the streak go back to the frontier."""
    robots: RobotsResult | None = None
    robots_lost: bool = False
    """The crawl's copy of robots.txt is gone, so it must be read again before the entry is fetched."""

    @property
    def is_plain(self) -> bool:
        """Whether the gate has nothing to learn from it."""
        return self.health == "up" and not (self.quiet or self.pace or self.hold)


class LeaseRequest(Record):
    """A slot's wish for its batch's next lease, with the report of the last."""

    batch: str
    report: Report
    ticket: str | None = None
    domain: str | None = None
    pinned: bool = False
    """The ticket's domain, and whether that is pinned to this worker."""
    roams: bool = False
    """Whether any domain that is not pinned will do."""
    more: int | None = None
    """The longest streak to take."""
    made: float = msgspec.field(default_factory=time.monotonic)
