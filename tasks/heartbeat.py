"""A worker's heartbeat: its size, how busy it is, and what it can do."""

import threading
import time
from contextlib import suppress
from typing import Any

from celery.worker import state

from ..crawler.autoscale.load import Limits, Load
from ..crawler.frontier import workers
from ..crawler.frontier.workers import WorkerInfo
from ..settings.errors import Unavailable
from ..settings.secrets import redact

_INTERVAL = 1.0


class Heartbeat:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._load = Load(not worker.has_processes, Limits())
        self._lock = threading.Lock()
        self._signed_off = False
        self._size = 0
        self._busy = self._sampled = self._beaten = 0.0
        self._measured = 0.0
        self.general: bool = worker.general
        self.pins: list[str] = worker.app.pins

    def tick(self) -> float:
        """Beats if it is time, or if the size has changed. Returns the seconds until it is time."""
        now, size = time.monotonic(), self._worker.slots
        active = len(state.active_requests)
        self._busy += active * (now - self._sampled)
        self._sampled = now
        elapsed = now - self._beaten
        if elapsed >= _INTERVAL or size != self._size:
            if self._size and elapsed >= _INTERVAL / 2:
                self._measured = self._load.measure()
            self._beat(size, active, min(1, self._busy / elapsed / size))
            self._busy, self._beaten, self._size = 0, now, size
        return self._beaten + _INTERVAL - now

    def _beat(self, size: int, active: int, utilization: float) -> None:
        worker, settings = self._worker, self._worker.app.settings
        least, most = worker.bounds or (None, None)
        info = WorkerInfo(
            name=worker.hostname,
            concurrency=size,
            active=active,
            spiders=sorted(worker.app.spiders),
            min_concurrency=least,
            max_concurrency=most,
            utilization=round(utilization, 3),
            load=round(self._measured, 3),
            pinned=self.pins,
            general=self.general,
            max_queues=settings.max_queues,
            broker=settings.broker_url and redact(settings.broker_url),
        )
        with self._lock:
            if not self._signed_off:
                workers.beat(worker.app.redis, info, changed=size != self._size)

    def sign_off(self) -> None:
        with self._lock, suppress(Unavailable):
            self._signed_off = True
            workers.sign_off(self._worker.app.redis, self._worker.hostname)
