"""The fleet's list of crawling workers, and the autoscaler's decisions about them."""

import dataclasses
from dataclasses import dataclass, field

import orjson

from . import keys
from .client import RedisClient
from .packing import from_fields, unpack

_SILENCE_MS = 10_000
_DECISIONS_KEPT = 100
_DECISIONS_LIFE = 86400


@dataclass(frozen=True)
class WorkerInfo:
    """A worker's last heartbeat. `utilization` and `load` run from 0 to 1."""

    name: str
    concurrency: int
    active: int = 0
    spiders: list[str] = field(default_factory=list)
    min_concurrency: int | None = None
    max_concurrency: int | None = None
    """None for a worker of a fixed size."""
    utilization: float = 0.0
    load: float = 0.0
    pinned: list[str] = field(default_factory=list)
    general: bool = True
    """Whether it fetches the domains that are pinned to nobody."""
    max_queues: int = 32
    broker: str | None = None
    """Without its password; None where it is the Redis itself."""
    id: str = ""
    """Tells two workers of one name apart."""

    @property
    def key(self) -> str:
        return f"{self.name} {self.id}".strip()


@dataclass(frozen=True)
class Decision:
    worker: str
    action: str
    """`grow` or `shrink`."""
    current: int
    desired: int
    utilization: float
    load: float
    queue_size: int
    at: str


@dataclass(frozen=True)
class Fleet:
    workers: list[WorkerInfo]
    decisions: list[Decision]
    """The newest comes last."""


def beat(redis: RedisClient, worker: WorkerInfo, changed: bool) -> None:
    """Tells one shard that the worker lives."""
    place = {"shard": redis.number, "shards": len(redis.shards)}
    redis.run("heartbeat", name=worker.key, worker=dataclasses.asdict(worker), changed=changed, **place)


def sign_off(redis: RedisClient, key: str) -> None:
    redis.run("heartbeat", name=key, changed=True, shard=redis.number, shards=len(redis.shards))


def live_workers(redis: RedisClient) -> list[WorkerInfo]:
    now = redis.now()
    beats = [unpack(packed) for _, packed in sorted(redis.scan(keys.WORKERS))]
    return [from_fields(WorkerInfo, each) for each in beats if each["seen"] + _SILENCE_MS >= now]


def note_decision(redis: RedisClient, decision: Decision) -> None:
    redis.call("RPUSH", keys.DECISIONS, orjson.dumps(decision))
    redis.call("LTRIM", keys.DECISIONS, -_DECISIONS_KEPT, -1)
    redis.call("HINCRBY", keys.SCALING, decision.action, 1)
    for key in (keys.DECISIONS, keys.SCALING):
        redis.call("EXPIRE", key, _DECISIONS_LIFE)


def decision_counts(redis: RedisClient) -> dict[str, int]:
    return {action.decode(): int(count) for action, count in redis.scan(keys.SCALING)}


def read_fleet(redis: RedisClient) -> Fleet:
    decisions = [from_fields(Decision, orjson.loads(each)) for each in redis.call("LRANGE", keys.DECISIONS, 0, -1)]
    return Fleet(live_workers(redis), decisions)
