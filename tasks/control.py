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
from ..settings.errors import Unavailable
from ..settings.fleet import BeatOptions

if TYPE_CHECKING:
    from ..crawler.checkpoints.folder import Checkpoints

RESIZE = "celeriac_resize"
_FRESH = 0.8
"""The share of its interval for which a tick keeps others off. Less than all, or jitter would skip every second one."""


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

    def _is_ours(self, task: str, interval: float) -> bool:
        return bool(self._redis.call("SET", keys.TICK + task, 1, "NX", "PX", max(1, int(interval * _FRESH * 1000))))

    def _resize(self, worker: str, slots: int) -> None:
        self._app.control.broadcast(RESIZE, arguments={"slots": slots}, destination=[worker])

    def autoscale(self) -> None:
        try:
            if self._is_ours("autoscale", self._options.scale_interval):
                autoscale(self._redis, self._options, self._resize)
        except Unavailable as error:
            log("tick-failed", logging.WARNING, task="autoscale", error=error)

    def checkpoint(self) -> None:
        if not self._saving.acquire(blocking=False):
            return
        try:
            if self._is_ours("checkpoint", self._options.checkpoint_interval):
                self.checkpoints.keep_up(self._redis)
        except Unavailable as error:
            log("tick-failed", logging.WARNING, task="checkpoint", error=error)
        finally:
            self._saving.release()
