"""Kept-alive connections, under one bound for all hosts."""

import contextlib
import http.client
import resource
import threading
from collections import OrderedDict
from collections.abc import Mapping
from time import monotonic
from typing import Any, cast

from urllib3.connection import HTTPConnection

from celeriac.crawler.fetching.deadline import Deadline
from celeriac.crawler.fetching.dialer import Route
from celeriac.crawler.fetching.failures import unsendable
from celeriac.crawler.fetching.protocol import Terms
from celeriac.crawler.fetching.reply import Reply
from celeriac.crawler.fetching.stream import Stream

_MOST_IDLE = 1024
_IDLE_SECONDS = 60


class Connection(HTTPConnection):
    """urllib3's connection, on a stream that the dialer opened. Its pools would quote the URL a second time."""

    response_class = Reply
    # A connection that opened itself would pass by the guard.
    auto_open = 0

    def __init__(self, route: Route, stream: Stream) -> None:
        super().__init__(route.origin.host, route.origin.port)
        self.route = route
        self.sock = self.stream = stream

    def ask(self, method: str, target: str, headers: Mapping[str, Any], body: Any, terms: Terms) -> Reply:
        try:
            self._send(method, target, headers, body)
            terms.sent_at = monotonic()
            # urllib3's own getresponse would parse the headers again.
            return cast(Reply, http.client.HTTPConnection.getresponse(self))
        except BaseException:
            self.close()
            raise

    def _send(self, method: str, target: str, headers: Mapping[str, Any], body: Any) -> None:
        try:
            # A server may refuse a large body, and hang up, before all of it is sent. Its answer can still be read.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                self.request(method, target, body, headers)
        except (ValueError, http.client.InvalidURL):
            # The library's message quotes the header, which may hold a secret.
            raise unsendable() from None


class IdleConnections:
    """urllib3 bounds each host's pool but not their sum, which is what runs a process out of file descriptors."""

    def __init__(self, most: int | None = None) -> None:
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = most or (min(_MOST_IDLE, descriptors // 2) if descriptors > 0 else _MOST_IDLE)
        self._lock = threading.Lock()
        self._by_route: dict[Route, list[Connection]] = {}
        self._since: OrderedDict[Connection, float] = OrderedDict()

    def take(self, route: Route, deadline: Deadline) -> Connection | None:
        while True:
            with self._lock:
                if route not in self._by_route:
                    return None
                connection = self._remove(route, -1)
            if connection.stream.is_quiet():
                connection.stream.limit(deadline)
                return connection
            connection.close()

    def put(self, connection: Connection) -> None:
        now = monotonic()
        with self._lock:
            self._by_route.setdefault(connection.route, []).append(connection)
            self._since[connection] = now
            self._trim(now)

    def close(self) -> None:
        with self._lock:
            self._most = 0
            self._trim(monotonic())

    def _trim(self, now: float) -> None:
        while self._since:
            oldest = next(iter(self._since))
            if len(self._since) <= self._most and now - self._since[oldest] < _IDLE_SECONDS:
                return
            self._remove(oldest.route, 0).close()

    def _remove(self, route: Route, index: int) -> Connection:
        waiting = self._by_route[route]
        connection = waiting.pop(index)
        if not waiting:
            del self._by_route[route]
        del self._since[connection]
        return connection
