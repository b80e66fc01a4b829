"""What Celery's pools lack: the threads pool cannot be resized, and gevent's is slow to refill its slots."""

import ctypes
import os
import platform
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker import state

_M_ARENA_MAX = -8


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, each of which would grow to fit the largest batch that it ever held."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


class ResizableThreads(TaskPool):  # type: ignore[misc]
    """Running tasks finish on the old threads. The prefetch limit, which counts them, keeps the total right."""

    executor: ThreadPoolExecutor
    limit: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _share_one_heap()
        self._running: set[Future[None]] = set()

    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        result = super().on_apply(*args, **kwargs)
        self._running.add(result.f)
        result.f.add_done_callback(self._running.discard)
        return result

    def on_stop(self) -> None:
        super().on_stop()
        # That waited for the present threads only.
        wait(self._running.copy())

    def grow(self, n: int = 1) -> None:
        self.limit = max(1, self.limit + n)
        old, self.executor = self.executor, ThreadPoolExecutor(self.limit)
        old.shutdown(wait=False)

    def shrink(self, n: int = 1) -> None:
        self.grow(-n)


def shorten_waits(connection: Any) -> None:
    """On a green pool, Celery sees a free slot or a new queue only between waits for a message, which last 2 s."""
    drain_events = connection.drain_events
    connection.drain_events = lambda timeout: drain_events(timeout=0.01 if state.reserved_requests else 0.1)
