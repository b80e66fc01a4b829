"""A worker's heartbeat: its size, how busy it is, and what it can do."""

import threading
import time
from contextlib import suppress
from typing import Any

from celery.worker import state

from ..crawler.autoscale.load import Limits, Load
from ..crawler.frontier import workers
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.memory import MemoryWatch
from ..crawler.frontier.workers import WorkerInfo
from ..settings.errors import Unavailable
from ..settings.secrets import redact

_INTERVAL = 1.0


class Heartbeat:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._load = Load(not worker.has_processes, Limits())
        self._memory = [MemoryWatch(shard, worker.app.settings.redis_maxmemory) for shard in worker.app.redis.shards]
        self._locks = [threading.Lock() for _ in self._memory]
        self._measuring = threading.Lock()
        self._sent: dict[int, WorkerInfo] = {}
        self._signed_off = False
        self._slot_seconds = self._sampled_at = self._measured_at = 0.0
        self._last_load = 0.0
        self.general: bool = worker.general
        self.pins: list[str] = worker.app.pins
        self._info = self._describe()
        self.key = self._info.key

    def tick(self, shard: RedisClient) -> float:
        """Sends the shard a heartbeat if one is due, or if the size has changed. Returns the seconds until the next."""
        info = self._measure()
        if (last := self._sent.get(shard.number)) is not info:
            with self._locks[shard.number]:
                if not self._signed_off:
                    workers.beat(shard, info, changed=not last or last.concurrency != info.concurrency)
            self._memory[shard.number].check()
            self._sent[shard.number] = info
        return self._measured_at + _INTERVAL - time.monotonic()

    def _measure(self) -> WorkerInfo:
        """Returns the latest description of the worker, which is made anew each second."""
        with self._measuring:
            now, size = time.monotonic(), self._worker.slots
            active = len(state.active_requests)
            self._slot_seconds += (active + self._worker.app.engine.batches_in_background) * (now - self._sampled_at)
            self._sampled_at = now
            elapsed = now - self._measured_at
            if elapsed >= _INTERVAL or size != self._info.concurrency:
                if self._info.concurrency and elapsed >= _INTERVAL / 2:
                    self._last_load = self._load.measure()
                self._info = self._describe(size, active, min(1, self._slot_seconds / elapsed / size))
                self._slot_seconds, self._measured_at = 0, now
            return self._info

    def _describe(self, size: int = 0, active: int = 0, utilization: float = 0) -> WorkerInfo:
        worker, settings = self._worker, self._worker.app.settings
        least, most = worker.bounds or (None, None)
        return WorkerInfo(
            name=worker.hostname,
            id=worker.worker_id,
            concurrency=size,
            active=active,
            spiders=sorted(worker.app.spiders),
            min_concurrency=least,
            max_concurrency=most,
            utilization=round(utilization, 3),
            load=round(self._last_load, 3),
            pinned=self.pins,
            general=self.general,
            max_queues=settings.max_queues,
            broker=settings.broker_url and redact(settings.broker_url),
        )

    def sign_off(self) -> None:
        self._signed_off = True
        for shard, lock in zip(self._worker.app.redis.shards, self._locks, strict=True):
            with lock, suppress(Unavailable):
                workers.sign_off(shard, self.key)
