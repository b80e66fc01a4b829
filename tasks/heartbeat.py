"""A worker's heartbeat: its size, how busy it is, and what it can do."""

import threading
import time
from contextlib import suppress
from typing import Any

from celery.worker import state

from ..crawler.autoscale.load import Limits, Load
from ..crawler.frontier import workers
from ..crawler.frontier.memory import MemoryWatch
from ..crawler.frontier.workers import WorkerInfo
from ..settings.errors import Unavailable
from ..settings.secrets import redact

_INTERVAL = 1.0


class Heartbeat:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._load = Load(not worker.has_processes, Limits())
        self._memory = MemoryWatch(worker.app.redis, worker.app.settings.redis_maxmemory)
        self._lock = threading.Lock()
        self._signed_off = False
        self._size = 0
        self._slot_seconds = self._sampled_at = self._sent_at = 0.0
        self._last_load = 0.0
        self.general: bool = worker.general
        self.pins: list[str] = worker.app.pins

    def tick(self) -> float:
        """Sends a heartbeat if one is due, or if the size has changed. Returns the seconds until the next."""
        now, size = time.monotonic(), self._worker.slots
        active = len(state.active_requests)
        self._slot_seconds += (active + self._worker.app.engine.batches_in_background) * (now - self._sampled_at)
        self._sampled_at = now
        elapsed = now - self._sent_at
        if elapsed >= _INTERVAL or size != self._size:
            if self._size and elapsed >= _INTERVAL / 2:
                self._last_load = self._load.measure()
            info = self._describe(size, active, min(1, self._slot_seconds / elapsed / size))
            with self._lock:
                if not self._signed_off:
                    workers.beat(self._worker.app.redis, info, changed=size != self._size)
            self._memory.check()
            self._slot_seconds, self._sent_at, self._size = 0, now, size
        return self._sent_at + _INTERVAL - now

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
        with self._lock, suppress(Unavailable):
            self._signed_off = True
            workers.sign_off(self._worker.app.redis, self._describe().key)
