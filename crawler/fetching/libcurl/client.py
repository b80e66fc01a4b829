"""Sends requests on kept-alive connections."""

from collections.abc import Callable, Mapping
from functools import partial

from ..deadline import Deadline
from ..endpoints import Route
from ..guard import Guard
from ..protocol import Terms
from ..resolver import Resolver
from .connection import Connection
from .options import request_options, route_options
from .pool import ConnectionPool
from .transfer import Transfer

_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE", "TRACE"})


class Client:
    """Any number of threads may use it at once. `connect` makes a connection with the binding that the fetcher uses."""

    def __init__(self, guard: Guard, connect: Callable[[Route], Connection]) -> None:
        self._resolver = Resolver(guard)
        self._connect = connect
        self._pool: ConnectionPool[Connection] = ConnectionPool()

    def send(
        self,
        route: Route,
        method: str,
        target: str,
        headers: Mapping[str, str | bytes],
        body: bytes | None,
        terms: Terms,
        deadline: Deadline,
    ) -> Transfer:
        """Returns once the response's headers have come. The caller must close the transfer."""
        options = request_options(route, method, target, headers, body)
        if (connection := self._pool.take(route)) is None:
            options = route_options(route, self._resolver, deadline) | options
            connection = self._connect(route)
        transfer = Transfer(connection, route, terms, deadline, partial(self._pool.put, key=route))
        try:
            transfer.begin(options, method in _IDEMPOTENT)
        except BaseException:
            transfer.close()
            raise
        return transfer

    def close(self) -> None:
        self._pool.close()
