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
    queued: int = 0
    """How many more URLs the domain has queued."""
    revision: int = 0
    marks: int = 0
    cookies: int = 0
    """The versions of the crawl's options, of its grants, and of the domain's cookie jars."""
    index: int = 0
    """The entry's place in the batch."""
    probe: bool = False
    """Whether the request tests an open circuit."""
    has_good: bool = False
    good_path: str | None = None
    """The path of a page that once worked. `has_good` says whether the origin has one."""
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


class Report(Record):
    """How a lease's request went. With no `serial`, nothing is known of it."""

    serial: int | None = None
    unsent: bool = False
    sent_ago: int | None = None
    """Milliseconds since the request left."""
    quiet: int | None = None
    """Milliseconds that the server's Retry-After asks for."""
    health: Literal["up", "down"] | None = None
    """What the request shows of its origin, for the circuit."""
    good_path: str | None = None
    unused: int = 0
    """How many entries of the streak go back to the frontier."""
    robots: RobotsResult | None = None
    robots_lost: bool = False
    """The crawl's copy of robots.txt is gone, so it must be read again before the entry is fetched."""
