"""What beat's two tasks do. A tick that another beat has just made is skipped."""

import logging
import threading
from functools import cached_property
from typing import TYPE_CHECKING

from celery import Celery

from celeriac.crawler.autoscaler import autoscale
from celeriac.crawler.events import log
from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.store import Store
from celeriac.settings.errors import Unavailable
from celeriac.settings.fleet import BeatOptions

if TYPE_CHECKING:
    from celeriac.crawler.checkpoints.folder import Checkpoints

RESIZE = "celeriac_resize"
_FRESH = 0.8
"""The share of its interval for which a tick keeps others off. Less than all, or jitter would skip every second one."""


class Controller:
    def __init__(self, app: Celery, store: Store, options: BeatOptions) -> None:
        self._app = app
        self._store = store
        self._options = options
        self._saving = threading.Lock()

    @cached_property
    def checkpoints(self) -> "Checkpoints":
        from celeriac.crawler.checkpoints.folder import Checkpoints

        return Checkpoints(self._options.checkpoints or "")

    def _is_ours(self, task: str, interval: float) -> bool:
        return bool(self._store.call("SET", keys.TICK + task, 1, "NX", "PX", max(1, int(interval * _FRESH * 1000))))

    def _resize(self, worker: str, slots: int) -> None:
        self._app.control.broadcast(RESIZE, arguments={"slots": slots}, destination=[worker])

    def autoscale(self) -> None:
        try:
            if self._is_ours("autoscale", self._options.scale_interval):
                autoscale(self._store, self._options, self._resize)
        except Unavailable as error:
            log("tick-failed", logging.WARNING, task="autoscale", error=error)

    def checkpoint(self) -> None:
        if not self._saving.acquire(blocking=False):
            return
        try:
            if self._is_ours("checkpoint", self._options.checkpoint_interval):
                self.checkpoints.keep_up(self._store)
        except Unavailable as error:
            log("tick-failed", logging.WARNING, task="checkpoint", error=error)
        finally:
            self._saving.release()
