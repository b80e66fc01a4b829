"""Finds how many requests at once a site can bear, from how long it takes. It is a pure function on seconds.

Slow answers alone prove nothing: the pages may be heavy, or the worker busy. So when they keep coming, one request is
sent by itself. If that is as slow twice over, nothing changes. If it is far quicker, the cap grows back from there,
one at a time, and is halved whenever the answers slow down again.
"""

from msgspec import Struct
from msgspec.structs import replace

SLOW = 0.5
"""No answer that is quicker than this makes a crawl suspect the site."""
_STRIKES = 2
_MOST_ROUNDS = 64


class Crowding(Struct, frozen=True, omit_defaults=True):
    """What is known of how a domain bears requests at once."""

    cap: int = 0
    """The most requests in flight, or 0 for no cap."""
    alone: float = 0
    """How long a request takes by itself."""
    strikes: int = 0
    """Slow answers in a row, not counting requests that went together."""
    suspected: float = 0
    """While a request is tried by itself, how long the slow ones took."""
    rounds: int = 0
    rounds_needed: int = 0
    """Good answers at this cap, not counting requests that went together, and how many of them raise it."""
    is_proven: bool = False
    """Whether the answers have slowed down again as the cap grew back."""


def is_crowded(latency: float, alone: float, in_flight: int) -> bool:
    """Tells whether the site does worse than one that merely answers its requests one after another."""
    return in_flight > 1 and latency > alone * min(1.5 * in_flight, 8)


def after_latency(state: Crowding, latency: float, in_flight: int, most: int) -> Crowding:
    """Takes in an answer that was one of `in_flight` requests. `most` is the cap that the crawl's options set."""
    if state.suspected:
        if 3 * latency <= state.suspected:
            return Crowding(cap=2, alone=latency, rounds_needed=1)
        # The site may still be working on requests that have timed out, so it gets a second try.
        return Crowding(alone=max(latency, state.suspected / 2)) if state.strikes else replace(state, strikes=1)
    if not state.cap:
        if latency < SLOW or not is_crowded(latency, state.alone, in_flight):
            return replace(state, strikes=0)
        if state.strikes + 1 < _STRIKES:
            return replace(state, strikes=state.strikes + 1)
        return Crowding(cap=1, alone=state.alone, suspected=latency)
    if latency >= SLOW / 2 and is_crowded(latency, state.alone, in_flight):
        needed = min(4 * state.rounds_needed, _MOST_ROUNDS)
        return replace(state, cap=max(1, in_flight // 2), rounds=0, rounds_needed=needed, is_proven=True)
    if in_flight == 1:
        state = replace(state, alone=(3 * state.alone + latency) / 4)
    if state.rounds + 1 < state.rounds_needed:
        return replace(state, rounds=state.rounds + 1)
    return Crowding(alone=state.alone) if state.cap >= most else replace(state, cap=state.cap + 1, rounds=0)
