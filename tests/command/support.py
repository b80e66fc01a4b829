import threading
from contextlib import suppress

import psutil

from tests.support.fleets import PATIENCE, until

LOOPBACK = ("--allow-network", "127.0.0.0/8")


class Held:
    """A route that answers only once it is let go, so that a test can act in mid-crawl at any speed."""

    def __init__(self, answer):
        self._answer = answer
        self._asked = threading.Event()
        self._free = threading.Event()

    def __call__(self, visit):
        self._asked.set()
        self._free.wait(PATIENCE)
        return self._answer

    def wait(self):
        assert self._asked.wait(PATIENCE)

    def let_go(self):
        self._free.set()


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def alive(processes):
    return list(filter(_is_alive, processes))


def wait_until_gone(processes):
    until(lambda: not alive(processes), "the processes to end")


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0
