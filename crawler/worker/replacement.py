"""Replaces a worker process that users' code has frozen, or has left with threads that never end."""

import faulthandler
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress

import psutil

from ..common.log import log
from ..common.runners import Runner
from . import guardian

MAX_ABANDONED_THREADS = 200
MAX_ABANDONED_CPU_SECONDS = 30


class Replacement:
    """`command` starts a new worker. It is empty if this process has a parent that does so when it ends."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = list(command)
        self._lock = threading.Lock()
        self._guardian: subprocess.Popen[bytes] | None = None
        self._pipe: int | None = None
        self._abandoned: dict[Runner, float | None] = {}
        """Each with the CPU time that its thread had used when it was first looked at."""

    def start_guardian(self) -> None:
        """Starts the process that acts if this one freezes, unless it has been started."""
        with self._lock:
            if self._guardian:
                return
            theirs, ours = os.pipe()
            command = [sys.executable, "-P", guardian.__file__, str(os.getpid()), *self._command]
            self._guardian, self._pipe = subprocess.Popen(command, stdin=theirs), ours
            os.close(theirs)
            os.set_blocking(ours, False)
            # These handlers write even in a frozen process, so a worker that was told to end is not started anew.
            for number in (signal.SIGINT, signal.SIGTERM):
                faulthandler.register(number, ours, all_threads=False, chain=True)

    def stop_guardian(self) -> None:
        """Ends the guardian and waits for it, so that a worker which ends in order leaves no process behind."""
        with self._lock:
            if self._guardian:
                self._guardian.kill()
                self._guardian.wait()

    def show_life(self) -> None:
        if self._pipe is not None:
            with suppress(OSError):
                os.write(self._pipe, b"\0")

    def add_abandoned(self, runners: Iterable[Runner]) -> None:
        self._abandoned.update(dict.fromkeys(runners))

    def reason(self) -> str | None:
        """Returns why the process should be replaced, or None if it can go on."""
        for runner in [runner for runner in list(self._abandoned) if not runner.thread.is_alive()]:
            del self._abandoned[runner]
        if len(self._abandoned) > MAX_ABANDONED_THREADS:
            return f"{len(self._abandoned)} hooks that timed out have not ended"
        threads = psutil.Process().threads() if self._abandoned else []
        used = {thread.id: thread.user_time + thread.system_time for thread in threads}
        for runner, before in list(self._abandoned.items()):
            now = 0 if runner.greenlet else used.get(runner.thread.native_id or 0, 0)
            if before is None:
                self._abandoned[runner] = now
            elif now - before > MAX_ABANDONED_CPU_SECONDS:
                return "a hook that timed out is still using the CPU"
        return None

    def replace(self, reason: str) -> None:
        """Ends this process, or turns it into a new worker with the same process id."""
        log("worker-replaced", logging.ERROR, reason=reason)
        if not self._command:
            os._exit(1)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)  # the gevent pool's would outlive its handler
        os.execv(self._command[0], self._command)
