"""Celery's thread pool, made resizable, and quick to refill its slots."""

import ctypes
import os
import platform
import socket
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from celery.concurrency import base, thread
from celery.worker import state

_M_ARENA_MAX = -8


def _share_one_heap() -> None:
    """glibc gives threads heaps of their own, each of which would grow to fit the largest batch that it ever held."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


class Resizable(base.BasePool):  # type: ignore[misc]
    """Runs at most `limit` tasks at once, and queues the rest. RabbitMQ 4 sends up to that many for each queue."""

    limit: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._waiting: deque[Callable[[], object]] = deque()
        self._running = 0
        self._changed = threading.Condition()

    @property
    def num_processes(self) -> int:
        return self.limit

    def on_apply(self, target: Callable[..., object], *args: Any, **kwargs: Any) -> None:
        def run(*args: Any, **kwargs: Any) -> object:
            try:
                return target(*args, **kwargs)
            finally:
                self._start_waiting(ended=1)

        self._waiting.append(partial(super().on_apply, run, *args, **kwargs))
        self._start_waiting()

    def _start_waiting(self, ended: int = 0) -> None:
        with self._changed:
            self._running -= ended
            while self._waiting and self._running < self.limit:
                self._running += 1
                self._waiting.popleft()()
            self._changed.notify()

    def on_stop(self) -> None:
        with self._changed:
            self._waiting.clear()
            self._changed.wait_for(lambda: not self._running)
        super().on_stop()

    def grow(self, n: int = 1) -> None:
        self.limit = max(1, self.limit + n)
        self._start_waiting()

    def shrink(self, n: int = 1) -> None:
        self.grow(-n)


class ResizableThreads(Resizable, thread.TaskPool):  # type: ignore[misc]
    executor: ThreadPoolExecutor

    def on_start(self) -> None:
        _share_one_heap()

    def grow(self, n: int = 1) -> None:
        # An executor never ends an idle thread, so it is replaced. Running tasks finish on the old one.
        with self._changed:
            self.executor.shutdown(wait=False)
            self.executor = ThreadPoolExecutor(max(1, self.limit + n))
            super().grow(n)


class HubWaker:
    """Wakes kombu's event loop when a thread hands it a call, such as the acknowledgement that frees a slot.

    Before version 5.7 the loop sleeps on until its next timer, so a full pool would take a message a second.
    """

    def __init__(self, hub: Any) -> None:
        self._hub, self._call_soon = hub, hub.call_soon
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        hub.call_soon = self._call_and_wake

    def listen(self) -> None:
        """Must be called after each connection to the broker, since losing one resets the loop."""
        self._hub.add_reader(self._reader, self._reader.recv, 4096)

    def _call_and_wake(self, *args: Any) -> Any:
        call = self._call_soon(*args)
        with suppress(BlockingIOError):
            self._writer.send(b".")
        return call


def shorten_waits(connection: Any) -> None:
    """On a green pool, Celery sees a free slot or a new queue only between waits for a message, which last 2 s."""
    drain_events = connection.drain_events
    connection.drain_events = lambda timeout: drain_events(timeout=0.01 if state.reserved_requests else 0.1)
