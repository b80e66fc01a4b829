"""One pass of a dispatcher over one shard, and how the fleet's slots are divided among the shards."""

import math
from collections.abc import Iterable

from . import keys
from .client import RedisClient
from .packing import Record, read_reply


class Message(Record):
    """A task to send: for a fetch, with its `ticket`, and for any other stage with its `batch`."""

    stage: str
    ticket: str | None = None
    batch: str | None = None
    spider: str | None = None
    """It is set if only some workers have the crawl's spider."""
    is_small: bool = False
    """Whether one task is to take the batch through all of its stages, since a chain would cost more than the work."""


class LapsedBatch(Record):
    crawl: str
    stage: str


class Pass(Record):
    """What `dispatch.lua` has found."""

    messages: list[Message] = []
    lapsed: list[LapsedBatch] = []
    relays: list[str] = []
    """The crawls whose shards have something to tell each other."""
    sleep: int = 0
    """The milliseconds until the next pass is due."""
    queues: list[str] = []
    pinned: dict[str, int] = {}
    """The domains that have a Celery queue of their own, and the slots for each that is pinned."""
    is_on_duty: bool = True
    """Whether this worker is one of those that dispatch at once. The others look once a second."""
    slots: int = 0
    busy: int = 0
    lacks_slots: bool = False
    """The fleet's slots, those that this shard's work takes up, and whether it wants more."""
    has_enough_on_standby: bool = False
    """Whether the slots had small batches to go on with for a while, even before this pass."""


def dispatch(shard: RedisClient, worker: str, others: Iterable[Pass] = ()) -> Pass:
    """Makes a pass. `others` are the latest over each of the other shards."""
    return read_reply(shard.run("dispatch", worker=worker, slots=slots_beside(list(others))), Pass)


def take_from_standby(shard: RedisClient) -> Message | None:
    """Returns the next small batch for a slot that has ended one. If it is lost, it expires as any message does."""
    if not (taken := shard.call("ZPOPMIN", keys.STANDBY)):
        return None
    # Newer versions of redis-py pair the member with its score, and older ones leave the reply flat.
    return read_reply(taken[0] if isinstance(taken[0], bytes) else taken[0][0], Message)


def slots_beside(others: list[Pass]) -> int | None:
    """Returns a shard's slots: an equal share, among those that want more, of what the rest leave."""
    if not (slots := max((each.slots for each in others), default=0)):
        return None
    left = slots - sum(each.busy for each in others if not each.lacks_slots)
    return max(1, math.ceil(left / (1 + sum(each.lacks_slots for each in others))))
