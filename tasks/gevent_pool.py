"""Celery's gevent pool, made resizable. Only a worker that uses it imports this, and so gevent."""

import atexit
import signal
import time
from types import FrameType

from celery.concurrency import gevent

from ..crawler.common.hook_timer import hook_seconds
from .pool import Resizable

_TIME_SLICE = 0.01
_BUSY_HOOK_SECONDS = 0.25
_RUNAWAY_HOOK_SECONDS = 5


def _preempt_hook(number: int, frame: FrameType | None) -> None:
    """Makes a hook that computes for long let the other greenlets run, among them the one that times it."""
    is_in_gevent = frame is None or str(frame.f_globals.get("__name__")).startswith("gevent")
    if hook_seconds() > _BUSY_HOOK_SECONDS and not is_in_gevent:
        time.sleep(0.1 if hook_seconds() > _RUNAWAY_HOOK_SECONDS else 0.001)


class ResizableGreenlets(Resizable, gevent.TaskPool):  # type: ignore[misc]
    def on_start(self) -> None:
        super().on_start()
        # gevent's own limit cannot be changed safely, and would block the consumer.
        self._quick_put = self.Pool().spawn
        signal.signal(signal.SIGVTALRM, _preempt_hook)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TIME_SLICE, _TIME_SLICE)
        # Python removes the handler as it exits, and the signal would then kill the process.
        atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
