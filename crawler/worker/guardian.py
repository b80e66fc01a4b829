"""A program that a worker process starts beside itself, to be replaced if it freezes.

A C call that holds the interpreter's lock stops all of the worker's threads, so only another process can act. The
worker writes a zero byte to this program's standard input every second, and other bytes when it is told to end.
The arguments are the worker's process id, and the command that starts a new worker if nothing else would.
"""

import os
import select
import signal
import sys
from contextlib import suppress

FROZEN_SECONDS = 15


def _is_suspended(pid: int) -> bool:
    import psutil  # only now, since it would double this program's memory

    return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


def guard(pid: int, command: list[str]) -> None:
    # A signal to the whole process group is the worker's to answer, and a frozen one cannot.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: command.clear())
    # Counted rather than read from a clock, so that a machine's sleep does not look like a freeze.
    silent_seconds = 0
    while silent_seconds < FROZEN_SECONDS:
        if not select.select([0], [], [], 1)[0]:
            if os.getppid() != pid:
                return
            silent_seconds = 0 if silent_seconds > 2 and _is_suspended(pid) else silent_seconds + 1
        elif heard := os.read(0, 4096):
            silent_seconds = 0
            if any(heard):
                command.clear()
        else:
            return
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError):
        os.write(2, f"worker-frozen pid={pid} seconds={FROZEN_SECONDS}\n".encode())
    if command:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.execv(command[0], command)


if __name__ == "__main__":
    guard(int(sys.argv[1]), sys.argv[2:])
