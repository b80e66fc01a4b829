"""Celery's threads pool, which cannot be resized, made so that it can."""

from concurrent.futures import ThreadPoolExecutor

from celery.concurrency.thread import TaskPool


class ResizableThreads(TaskPool):  # type: ignore[misc]
    """Running tasks finish on the old threads. The prefetch limit, which counts them, keeps the total right."""

    executor: ThreadPoolExecutor
    limit: int

    def grow(self, n: int = 1) -> None:
        self.limit = max(1, self.limit + n)
        old, self.executor = self.executor, ThreadPoolExecutor(self.limit)
        old.shutdown(wait=False)

    def shrink(self, n: int = 1) -> None:
        self.grow(-n)
