"""Turns one answer into the pace for a domain's gate. It is a pure function of the lease and the answer."""

import math
from typing import Literal, NamedTuple

import msgspec

from ...frontier.leases import Lease, Pace
from .crowding import SLOW, Crowding, after_latency
from .rate import Rate, after_answer, after_refusal

_NOTABLE = SLOW / 8
"""A first answer that is quicker than this makes no difference to what counts as slow, so it is not remembered."""


class Memory(msgspec.Struct, frozen=True, omit_defaults=True):
    rate: Rate = Rate()
    crowding: Crowding = Crowding()

    @classmethod
    def of(cls, pace: Pace | None) -> "Memory":
        return msgspec.json.decode(pace.memory, type=cls) if pace else cls()


class Answer(NamedTuple):
    kind: Literal["answered", "refused", "timeout"]
    latency: float
    is_first_try: bool = True
    is_explicit: bool = False
    """Whether a refusal says that the crawl is too fast, as a 429 or a Retry-After does."""


def decide(lease: Lease, answer: Answer, most: int, patience: float) -> Pace | None:
    """Returns the new pace, or None to leave it. `most` is the crawl's own cap, and `patience` is in seconds."""
    is_first = not lease.answered
    if not lease.pace and answer.kind != "refused" and answer.latency < (_NOTABLE if is_first else SLOW):
        return None
    old, start = Memory.of(lease.pace), lease.start / 1000
    rate, crowding = old.rate, old.crowding
    if answer.kind == "refused":
        # On a site that answers other pages at full pace, one that is refused again is simply broken.
        if rate.pause or rate.delay or answer.is_first_try:
            now = start + answer.latency
            rate = after_refusal(rate, now, lease.answered, patience, answer.is_explicit, answer.is_first_try)
    elif answer.kind == "timeout":
        crowding = after_latency(crowding, answer.latency, lease.in_flight, most)
    else:
        rate = after_answer(rate, start, lease.answered, lease.first_start / 1000)
        if is_first and not lease.pace:
            crowding = Crowding(alone=answer.latency)
        else:
            crowding = after_latency(crowding, answer.latency, lease.in_flight, most)
    if (new := Memory(rate, crowding)) == old:
        return None
    is_urgent = answer.kind == "refused" or 0 < crowding.cap < (old.crowding.cap or math.inf)
    cut, step = (lease.pace.cut, lease.pace.step) if lease.pace else (0, 0)
    return Pace(
        cut=cut + is_urgent,
        step=0 if is_urgent else step + 1,
        memory=msgspec.json.encode(new).decode(),
        delay=0 if rate.is_outage else round(rate.delay * 1000),
        cap=1 if rate.pause else crowding.cap or None,
        pause=round(rate.pause * 1000) if answer.kind == "refused" else 0,
    )
