"""Reads the fleet, asks `policy` how many slots each worker should have, and resizes the workers."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from ...settings.fleet import BeatOptions
from ..common.clock import timestamp
from ..common.log import log
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import from_fields, pack, unpack
from ..frontier.workers import Decision, WorkerInfo, live_workers, note_decision
from .policy import History, Reading, decide

_HISTORY_LIFE = 3
"""For how many cooldowns, or intervals, a worker's history is kept after the worker was last seen."""


def _can_serve(worker: WorkerInfo, work: dict[str, Any]) -> bool:
    has_spider = "spider" not in work or work["spider"] in worker.spiders
    return has_spider and (work["pinned"] in worker.pinned if work.get("pinned") else worker.general)


def _shares(workers: list[WorkerInfo], demand: list[dict[str, Any]]) -> dict[str, float]:
    """Divides the requests that could start among the workers that could make them."""
    shares = dict.fromkeys((worker.key for worker in workers), 0.0)
    for work in demand:
        able = [worker for worker in workers if _can_serve(worker, work)]
        growing = [worker for worker in able if worker.concurrency < (worker.max_concurrency or 0)] or able
        for worker in growing:
            shares[worker.key] += work["n"] / len(growing)
    return shares


def autoscale(redis: RedisClient, options: BeatOptions, resize: Callable[[WorkerInfo, int], None]) -> None:
    workers, now = live_workers(redis), redis.now()
    shares = _shares(workers, [work for shard in redis.shards for work in unpack(shard.run("demand"))])
    life = math.ceil(_HISTORY_LIFE * max(options.scale_cooldown, options.scale_interval, 1))
    for worker in workers:
        if worker.min_concurrency is None or worker.max_concurrency is None:
            continue
        current, runnable = worker.concurrency, math.ceil(shares[worker.key])
        bounds = worker.min_concurrency, worker.max_concurrency
        reading = Reading(now / 1000, current, *bounds, worker.utilization, worker.load, runnable)
        key = keys.TICK + f"history {worker.key}"
        kept = redis.record(key)
        desired, history = decide(reading, from_fields(History, kept) if kept else None, options)
        redis.call("SET", key, pack(dataclasses.asdict(history)), "EX", life)
        if desired == current:
            continue
        resize(worker, desired)
        action = "grow" if desired > current else "shrink"
        note_decision(
            redis,
            Decision(worker.name, action, current, desired, worker.utilization, worker.load, runnable, timestamp(now)),
        )
        log(action, worker=worker.name, current=current, desired=desired, load=worker.load, queue_size=runnable)
