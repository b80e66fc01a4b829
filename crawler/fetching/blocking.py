"""Runs a C call that would stall every greenlet of a gevent worker."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_MOST_THREADS = 1024


class Blocking:
    """Made by the caller. Without gevent, both methods are plain calls."""

    def __init__(self) -> None:
        monkey = sys.modules.get("gevent.monkey")
        self._gevent: Any = sys.modules["gevent"] if monkey and monkey.is_module_patched("socket") else None
        self._hub: Any = self._gevent and self._gevent.get_hub()

    def run(self, call: Callable[[], T]) -> T:
        if not self._gevent:
            return call()
        # At its default of ten threads, the pool would cap the requests in flight and starve name look-ups.
        self._hub.threadpool.maxsize = max(self._hub.threadpool.maxsize, _MOST_THREADS)
        return cast(T, _unpack(self._hub.threadpool.apply(_pack, (call,))))

    def call_back(self, call: Callable[[], T]) -> T:
        """From inside `run`, calls code that may use sockets which belong to the caller's thread."""
        if not self._gevent:
            return call()
        results = self._gevent.monkey.get_original("queue", "SimpleQueue")()
        self._hub.loop.run_callback_threadsafe(self._gevent.spawn, lambda: results.put(_pack(call)))
        return cast(T, _unpack(results.get()))


def _pack(call: Callable[[], T]) -> tuple[Any, BaseException | None]:
    # gevent prints the traceback of whatever a thread or a greenlet raises.
    try:
        return call(), None
    except BaseException as error:
        return None, error


def _unpack(outcome: tuple[T, BaseException | None]) -> T:
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]
