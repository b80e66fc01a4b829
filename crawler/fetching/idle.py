"""Kept-alive connections, under one bound for all hosts and crawls of a process."""

import resource
import threading
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, NamedTuple, Protocol, TypeVar, cast

_MOST_DESCRIPTORS = 1024
_IDLE_SECONDS = 60


class Closable(Protocol):
    def close(self) -> None: ...


Kept = TypeVar("Kept", bound=Closable)


class _Place(NamedTuple):
    key: tuple[object, Hashable]
    descriptors: int
    since: float


class _Shelf:
    """urllib3 bounds each host's pool but not their sum, which is what runs a process out of file descriptors."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_key: dict[tuple[object, Hashable], list[Closable]] = {}
        self._by_age: OrderedDict[Closable, _Place] = OrderedDict()
        self._descriptors = 0

    def add(self, connection: Closable, place: _Place) -> None:
        self.by_key.setdefault(place.key, []).append(connection)
        self._by_age[connection] = place
        self._descriptors += place.descriptors

    def remove(self, key: tuple[object, Hashable], index: int) -> Closable:
        waiting = self.by_key[key]
        connection = waiting.pop(index)
        if not waiting:
            del self.by_key[key]
        self._descriptors -= self._by_age.pop(connection).descriptors
        return connection

    def trim(self, most: int) -> None:
        while self._by_age:
            oldest = next(iter(self._by_age.values()))
            if self._descriptors <= most and monotonic() - oldest.since < _IDLE_SECONDS:
                return
            self.remove(oldest.key, 0).close()


_shelf = _Shelf()


class Idle(Generic[Kept]):
    """One fetcher's connections. No other gets them, since its guard may differ."""

    def __init__(self, descriptors_each: int) -> None:
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = min(_MOST_DESCRIPTORS, allowed // 2) if allowed > 0 else _MOST_DESCRIPTORS
        self._descriptors_each = descriptors_each
        self._closed = False

    def take(self, route: Hashable) -> Kept | None:
        key = self, route
        with _shelf.lock:
            _shelf.trim(self._most)
            return cast(Kept, _shelf.remove(key, -1)) if key in _shelf.by_key else None

    def put(self, route: Hashable, connection: Kept) -> None:
        with _shelf.lock:
            if self._closed:
                connection.close()
                return
            _shelf.add(connection, _Place((self, route), self._descriptors_each, monotonic()))
            _shelf.trim(self._most)

    def close(self) -> None:
        """Also closes what is put back later."""
        with _shelf.lock:
            self._closed = True
            for key in [key for key in _shelf.by_key if key[0] is self]:
                while key in _shelf.by_key:
                    _shelf.remove(key, 0).close()
