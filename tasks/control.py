"""What beat's two tasks do. A tick that another beat has just made is skipped."""

import logging
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from celery import Celery

from ..crawler.autoscale.autoscaler import autoscale
from ..crawler.common.log import log
from ..crawler.frontier import keys
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.workers import WorkerInfo
from ..settings.errors import Unavailable
from ..settings.fleet import BeatOptions

if TYPE_CHECKING:
    from ..crawler.checkpoints.folder import Checkpoints

RESIZE = "celeriac_resize"
_CLAIM_SHARE = 0.8
"""The share of its interval for which a tick is claimed. With all of it, jitter would skip every second tick."""


class Controller:
    def __init__(self, app: Celery, redis: RedisClient, options: BeatOptions) -> None:
        self._app = app
        self._redis = redis
        self._options = options
        self._saving = threading.Lock()

    @cached_property
    def checkpoints(self) -> "Checkpoints":
        from ..crawler.checkpoints.folder import Checkpoints

        return Checkpoints(self._options.checkpoints or "")

    def _claim_tick(self, task: str, interval: float) -> bool:
        """Returns whether this beat is the first to run the task in this interval."""
        life = max(1, int(interval * _CLAIM_SHARE * 1000))
        return bool(self._redis.call("SET", keys.TICK + task, 1, "NX", "PX", life))

    def _resize(self, worker: WorkerInfo, slots: int) -> None:
        # A worker of the first release has no id, and would refuse the argument.
        arguments = {"slots": slots, "worker_id": worker.id} if worker.id else {"slots": slots}
        self._app.control.broadcast(RESIZE, arguments=arguments, destination=[worker.name])

    def autoscale(self) -> None:
        try:
            if self._claim_tick("autoscale", self._options.scale_interval):
                autoscale(self._redis, self._options, self._resize)
        except Unavailable as error:
            log("tick-failed", logging.WARNING, task="autoscale", error=error)

    def checkpoint(self) -> None:
        if not self._saving.acquire(blocking=False):
            return
        try:
            if self._claim_tick("checkpoint", self._options.checkpoint_interval):
                self.checkpoints.keep_up(self._redis)
        except Unavailable as error:
            log("tick-failed", logging.WARNING, task="checkpoint", error=error)
        finally:
            self._saving.release()
