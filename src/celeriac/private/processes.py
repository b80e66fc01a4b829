"""Child processes that are forks, so that they need not import again and know every spider that the parent does."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def exit_now(status: int) -> NoReturn:
    """Ends this process without running the exit handlers, which are the parent's."""
    flush()
    os._exit(status)


class Child:
    def __init__(self, work: Callable[[], object]) -> None:
        flush()
        self._status: int | None = None
        self.pid = os.fork()
        if self.pid == 0:
            try:
                work()
            except BaseException:
                traceback.print_exc()
                exit_now(1)
            exit_now(0)

    def has_ended(self) -> bool:
        if self._status is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                self._status = status if pid else None
            except ChildProcessError:  # a host that ignores SIGCHLD has no children to wait for
                self._status = 0
        return self._status is not None

    def send(self, number: int) -> None:
        if not self.has_ended():
            os.kill(self.pid, number)

    def end_within(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.has_ended():
            if time.monotonic() > deadline:
                self.send(signal.SIGKILL)
            time.sleep(0.002)
