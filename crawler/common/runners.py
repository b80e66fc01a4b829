"""Threads that run functions for other threads, and can be abandoned if a function never returns."""

import ctypes
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType, TracebackType
from typing import Any

_IDLE_SECONDS = 10

clean_ups: list[Callable[[], None]] = []
"""Called in each runner's thread when its work for a batch is over, to close what belongs to that thread."""

_idle: list["Runner"] = []


class Abandoned(BaseException):
    """Raised in the thread of an abandoned runner, to end it."""


class Runner:
    """A daemon thread that runs one function at a time. `take` one and `release` it, so that threads are reused."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self.greenlet: Any = None
        """What stands for the thread on the gevent pool."""
        self.thread = threading.Thread(target=self._serve, name="celeriac-runner", daemon=True)
        self.thread.start()

    @classmethod
    def take(cls) -> "Runner":
        while _idle:
            with suppress(IndexError):
                if (runner := _idle.pop()).thread.is_alive():  # a fork inherits the list, but no thread
                    return runner
        return cls()

    def start(self, job: Callable[[], object]) -> None:
        """Has the thread run `job`, which handles its own exceptions."""
        self._jobs.put(job)

    def release(self) -> None:
        """Makes the runner available again, once it has run its jobs."""
        self.start(self._become_idle) if clean_ups else _idle.append(self)

    def traceback(self) -> TracebackType | None:
        """Returns where the thread's job stands, in the form of a traceback."""
        frame: FrameType | None
        frame = self.greenlet.gr_frame if self.greenlet else sys._current_frames().get(self.thread.ident or 0)
        trace = None
        while frame and frame.f_code is not Runner._serve.__code__:
            trace, frame = TracebackType(trace, frame, frame.f_lasti, frame.f_lineno or 0), frame.f_back
        return trace

    def abandon(self) -> None:
        """Raises `Abandoned` in the thread. One that waits in a C call gets it only when that call returns."""
        self._jobs.put(None)
        if self.greenlet:
            sys.modules["gevent"].kill(self.greenlet, Abandoned)
        elif self.thread.is_alive():
            _raise_in(self.thread.ident)
            # Python 3.11 runs all threads more slowly from now until any one of them has taken such an exception.
            with suppress(Abandoned):
                _raise_in(threading.get_ident())

    def _serve(self) -> None:
        if (monkey := sys.modules.get("gevent.monkey")) and monkey.is_module_patched("threading"):
            self.greenlet = sys.modules["gevent"].getcurrent()
        with suppress(Abandoned):
            while job := self._next_job():
                job()
                del job  # it may hold a whole batch
        _clean_up()

    def _next_job(self) -> Callable[[], object] | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with suppress(ValueError):  # it has been taken
                    _idle.remove(self)
                    return None

    def _become_idle(self) -> None:
        _clean_up()
        _idle.append(self)


def _raise_in(thread_id: int | None) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id or 0), ctypes.py_object(Abandoned))


def _clean_up() -> None:
    for clean_up in clean_ups:
        clean_up()
