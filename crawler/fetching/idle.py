"""Kept-alive connections, under one bound for all hosts."""

import resource
import threading
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, Protocol, TypeVar

_MOST_DESCRIPTORS = 1024
_IDLE_SECONDS = 60


class Closable(Protocol):
    def close(self) -> None: ...


Kept = TypeVar("Kept", bound=Closable)


class Idle(Generic[Kept]):
    """urllib3 bounds each host's pool but not their sum, which is what runs a process out of file descriptors."""

    def __init__(self, descriptors_each: int) -> None:
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = (min(_MOST_DESCRIPTORS, allowed // 2) if allowed > 0 else _MOST_DESCRIPTORS) // descriptors_each
        self._lock = threading.Lock()
        self._by_route: dict[Hashable, list[Kept]] = {}
        self._by_age: OrderedDict[Kept, tuple[Hashable, float]] = OrderedDict()

    def take(self, route: Hashable) -> Kept | None:
        with self._lock:
            self._trim()
            return self._remove(route, -1) if route in self._by_route else None

    def put(self, route: Hashable, connection: Kept) -> None:
        with self._lock:
            self._by_route.setdefault(route, []).append(connection)
            self._by_age[connection] = route, monotonic()
            self._trim()

    def close(self) -> None:
        """Also closes what is put back later."""
        with self._lock:
            self._most = 0
            self._trim()

    def _trim(self) -> None:
        while self._by_age:
            route, since = next(iter(self._by_age.values()))
            if len(self._by_age) <= self._most and monotonic() - since < _IDLE_SECONDS:
                return
            self._remove(route, 0).close()

    def _remove(self, route: Hashable, index: int) -> Kept:
        waiting = self._by_route[route]
        connection = waiting.pop(index)
        if not waiting:
            del self._by_route[route]
        del self._by_age[connection]
        return connection
