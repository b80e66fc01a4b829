"""Idle connections, under one bound for all hosts and crawls of a process."""

import resource
import threading
from collections.abc import Hashable
from time import monotonic
from typing import Generic, Protocol, TypeVar, cast

_MOST_DESCRIPTORS = 1024
_IDLE_SECONDS = 60


class Poolable(Protocol):
    descriptors: int

    def close(self) -> None: ...


T = TypeVar("T", bound=Poolable)


class ConnectionPool(Generic[T]):
    """Keeps one fetcher's idle connections. No other fetcher gets them, since its guard may differ."""

    # All pools share these, because it is their sum that runs a process out of file descriptors.
    _lock = threading.Lock()
    _oldest_first: dict[Poolable, tuple["ConnectionPool[T]", Hashable, float]] = {}
    _descriptors = 0

    def __init__(self) -> None:
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = min(_MOST_DESCRIPTORS, allowed // 2) if allowed > 0 else _MOST_DESCRIPTORS
        self._by_key: dict[Hashable, list[Poolable]] = {}
        self._closed = False

    def take(self, key: Hashable = None) -> T | None:
        """Returns the connection that was last put back under `key`, if there is one."""
        with self._lock:
            self._trim()
            return cast(T, self._remove(key, -1)) if key in self._by_key else None

    def put(self, connection: T, key: Hashable = None) -> None:
        with self._lock:
            if self._closed:
                connection.close()
                return
            self._by_key.setdefault(key, []).append(connection)
            self._oldest_first[connection] = self, key, monotonic()
            ConnectionPool._descriptors += connection.descriptors
            self._trim()

    def close(self) -> None:
        """Closes the idle connections, and any that are put back later."""
        with self._lock:
            self._closed = True
            while self._by_key:
                self._remove(next(iter(self._by_key)), 0).close()

    def _remove(self, key: Hashable, index: int) -> Poolable:
        connection = self._by_key[key].pop(index)
        if not self._by_key[key]:
            del self._by_key[key]
        del self._oldest_first[connection]
        ConnectionPool._descriptors -= connection.descriptors
        return connection

    def _trim(self) -> None:
        while self._oldest_first:
            pool, key, since = next(iter(self._oldest_first.values()))
            if self._descriptors <= self._most and monotonic() - since < _IDLE_SECONDS:
                return
            pool._remove(key, 0).close()
