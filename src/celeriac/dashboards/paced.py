"""A reading that is taken less often the more it costs."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

_Value = TypeVar("_Value")

_LEAST_PAUSE = 1.0
_PAUSE_PER_COST = 9


class Paced(Generic[_Value]):
    """However many viewers ask, and however large the crawl, reading takes a tenth of the time at most."""

    def __init__(self, read: Callable[[], _Value]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._due = 0.0
        self._value: _Value

    def get(self) -> _Value:
        with self._lock:
            if (started := time.monotonic()) >= self._due:
                self._value, now = self._read(), time.monotonic()
                self._due = now + max(_LEAST_PAUSE, (now - started) * _PAUSE_PER_COST)
            return self._value

    def forget(self) -> None:
        with self._lock:
            self._due = 0.0
