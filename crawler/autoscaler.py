"""The shell around `scaling`: reads the fleet, and carries the decisions out."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from celeriac.crawler.clock import timestamp
from celeriac.crawler.events import log
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.store import Store, pack, unpack
from celeriac.crawler.frontier.workers import WorkerInfo, live_workers, note_decision
from celeriac.crawler.scaling import Decision, Past, Reading, decide
from celeriac.settings.fleet import BeatOptions

_REMEMBERED = 3
"""Cooldowns, or intervals, for which a worker's past outlives the last look at it."""


def _can_serve(worker: WorkerInfo, work: dict[str, Any]) -> bool:
    has_spider = "spider" not in work or work["spider"] in worker.spiders
    return has_spider and (work["pinned"] in worker.pinned if work.get("pinned") else worker.general)


def _shares(workers: list[WorkerInfo], demand: list[dict[str, Any]]) -> dict[str, float]:
    shares = dict.fromkeys((worker.name for worker in workers), 0.0)
    for work in demand:
        able = [worker for worker in workers if _can_serve(worker, work)]
        growing = [worker for worker in able if worker.concurrency < (worker.max_concurrency or 0)] or able
        for worker in growing:
            shares[worker.name] += work["n"] / len(growing)
    return shares


def autoscale(store: Store, options: BeatOptions, resize: Callable[[str, int], None]) -> None:
    workers, now = live_workers(store), store.now()
    shares = _shares(workers, unpack(store.run("demand")))
    life = math.ceil(_REMEMBERED * max(options.scale_cooldown, options.scale_interval, 1))
    for worker in workers:
        if worker.min_concurrency is None or worker.max_concurrency is None:
            continue
        current, runnable = worker.concurrency, math.ceil(shares[worker.name])
        bounds = worker.min_concurrency, worker.max_concurrency
        reading = Reading(now / 1000, current, *bounds, worker.utilization, worker.load, runnable)
        key = f"{keys.TICK}past {keys.FORMAT} {worker.name}"
        kept = store.record(key)
        desired, past = decide(reading, Past(**kept) if kept else None, options)
        store.call("SET", key, pack(dataclasses.asdict(past)), "EX", life)
        if desired == current:
            continue
        resize(worker.name, desired)
        action = "grow" if desired > current else "shrink"
        note_decision(
            store,
            Decision(worker.name, action, current, desired, worker.utilization, worker.load, runnable, timestamp(now)),
        )
        log(action, worker=worker.name, current=current, desired=desired, load=worker.load, queue_size=runnable)
