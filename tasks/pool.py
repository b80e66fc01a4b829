"""Celery's threads pool, which cannot be resized, made so that it can."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from celery.concurrency.thread import TaskPool


class ResizableThreads(TaskPool):  # type: ignore[misc]
    """Running tasks finish on the old threads. The prefetch limit, which counts them, keeps the total right."""

    executor: ThreadPoolExecutor
    limit: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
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
