"""A pool of Redis connections that leaves a server which has gone silent, or is no longer the primary.

After a failover behind one address, or when a firewall forgets its flows, open connections stay open and are useless.
So once one connection finds that out, the process replaces all that it had opened to that address.
"""

# mypy: allow-untyped-calls

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel

from ...settings.redis_url import RedisAddress

CONNECT_TIMEOUT = 2
REPLY_TIMEOUT = 10
_WAIT_FOR_CONNECTION = 30
_CHECK_EVERY = 5


@dataclass
class _Address:
    """What this process's connections have found out about one host and port."""

    had_primary: bool = False
    opened_at: float = 0
    """When the newest connection to it was opened."""
    failed_at: float = 0
    """When a connection to it last timed out, or reached a demoted server."""


_addresses: defaultdict[str, _Address] = defaultdict(_Address)


class NotPrimary(redis.ConnectionError):
    """The server refused a command because it is a replica. A new connection may reach the primary."""


class Sentinels:
    """Asks sentinels for their primary's address."""

    def __init__(self, address: RedisAddress) -> None:
        self._service = address.service
        self._named: tuple[str, int] | None = None
        tls = {name: value for name, value in address.options.items() if name.startswith("ssl_")}
        options = {"socket_timeout": CONNECT_TIMEOUT, "retry": Retry(NoBackoff(), 0), "ssl": bool(tls), **tls}
        login: dict[str, Any] = {
            name: address.options[name] for name in ("username", "password") if name in address.options
        }
        # Sentinels often have no password, or that of the servers which they watch.
        logins: list[dict[str, Any]] = [{"password": address.sentinel_password}, *([login] if login else [])]
        self._ways = [Sentinel(address.hosts, sentinel_kwargs=options | each) for each in logins]

    @classmethod
    def of(cls, address: RedisAddress) -> "Sentinels | None":
        return cls(address) if address.kind == "sentinel" else None

    def primary(self) -> tuple[str, int]:
        """Returns the primary's host and port. If it is a new one, all connections to the old are given up."""
        for way in self._ways:
            with suppress(MasterNotFoundError):
                before, self._named = self._named, way.discover_master(self._service)
                if before and before != self._named:
                    _addresses["{}:{}".format(*before)].failed_at = time.monotonic()
                return self._named
        raise redis.ConnectionError(f"no sentinel that lets us in names a live primary called {self._service!r}")


class WatchedConnection(redis.connection.AbstractConnection):
    """The part of a connection, of any kind, that notices a silent or demoted server."""

    opened_at = _checked_at = _heard_at = 0.0
    _asked_at: float | None = None
    _is_greeted = False
    _address = _Address()
    _sock: Any
    sentinels: Sentinels | None = None
    checks_role = True
    """A cluster's replica sends commands on to its primary, so there it does not matter."""

    def _connect(self) -> Any:
        if self.sentinels:
            self.host, self.port = self.sentinels.primary()
        return super()._connect()  # type: ignore[safe-super]

    def greet(self) -> None:
        """Logs in on a new socket. A server that accepts and then says nothing fails as quickly as one that is down."""
        self._address = _addresses[self._host_error()]
        self.opened_at = self._address.opened_at = time.monotonic()
        self._asked_at, self._is_greeted = None, False
        self._sock.settimeout(CONNECT_TIMEOUT)
        self.on_connect()
        self._check_role()
        self._sock.settimeout(self.socket_timeout)
        self._is_greeted = True

    def send_packed_command(self, *args: Any, **kwargs: Any) -> None:
        super().send_packed_command(*args, **kwargs)
        self._asked_at = self._asked_at or time.monotonic()

    def read_response(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().read_response(*args, **kwargs)
        except redis.TimeoutError:
            if self._is_greeted:  # a greeting's time-out is too short to say anything about other connections
                self._fail_all()
            raise
        except redis.ResponseError as error:
            # A primary that is demoted ends each blocking command with UNBLOCKED.
            if not isinstance(error, redis.ReadOnlyError) and not str(error).startswith("UNBLOCKED"):
                raise
            self._fail_all()
            raise NotPrimary(str(error)) from None
        finally:
            self._asked_at, self._heard_at = None, time.monotonic()

    def refresh(self) -> None:
        """Opens the connection again if it is of no more use. It must have no command in progress."""
        # A newer connection may have reached a new primary, and a reader must not go from there back to the old one.
        is_due = self._checked_at < max(time.monotonic() - _CHECK_EVERY, self._address.opened_at)
        if is_due and not self._is_stale():
            with suppress(redis.ConnectionError, redis.TimeoutError):
                self._check_role()
        if self._is_stale():
            self.disconnect()
            self.connect()

    def check_listener(self, subscribe: Callable[[], object] | None = None) -> None:
        """Raises if a connection that is polled, and so has no time-out of its own, is of no more use.

        A subscription may rightly be quiet for ever, so `subscribe` is called now and then to draw a reply.
        """
        now = time.monotonic()
        if self._asked_at and now - self._asked_at > REPLY_TIMEOUT:
            self._fail_all()
        if self._is_stale():
            raise redis.ConnectionError("Redis has gone silent, or is no longer the primary")
        if subscribe and not self._asked_at and now - self._heard_at > _CHECK_EVERY:
            subscribe()

    def _check_role(self) -> None:
        """Raises if the primary has become a replica, which would go on answering reads and taking PUBLISH."""
        self._checked_at = time.monotonic()
        if not self.checks_role:
            return
        with suppress(redis.ResponseError):  # some proxies lack HELLO
            self.send_command("HELLO")
            if b"replica" not in self.read_response():
                self._address.had_primary = True
            elif self._address.had_primary:
                self._fail_all()
                raise NotPrimary("it has become a replica")

    def _fail_all(self) -> None:
        # One that is stale already says nothing about the connections that were opened since.
        if not self._is_stale():
            self._address.failed_at = time.monotonic()

    def _is_stale(self) -> bool:
        return self.opened_at < self._address.failed_at


class _IdleConnections(queue.LifoQueue[Any]):
    """Serves waiting threads in turn. Otherwise a running thread would take each connection before a waiter woke."""

    def __init__(self, maxsize: int) -> None:
        super().__init__(maxsize)
        self._first_in_line = threading.Lock()

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        if not self._first_in_line.acquire(timeout=-1 if timeout is None else timeout):
            raise queue.Empty
        try:
            return super().get(block, timeout)
        finally:
            self._first_in_line.release()


class ConnectionPool(redis.BlockingConnectionPool):
    """Takes redis-py's keywords. When all of its connections are in use, a command waits for one."""

    def __init__(
        self,
        connection_class: type,
        sentinels: Sentinels | None = None,
        checks_role: bool = True,
        on_reconnect: Callable[[], None] | None = None,
        **options: Any,
    ) -> None:
        self._on_reconnect = on_reconnect
        own = {"sentinels": sentinels, "checks_role": checks_role}
        defaults = {
            "socket_connect_timeout": CONNECT_TIMEOUT,
            "socket_timeout": REPLY_TIMEOUT,
            "timeout": _WAIT_FOR_CONNECTION,
        }
        super().__init__(
            connection_class=type(connection_class.__name__, (WatchedConnection, connection_class), own),
            queue_class=_IdleConnections,
            redis_connect_func=self._greet,
            **defaults | options | {"protocol": 2, "retry": Retry(NoBackoff(), 0), "health_check_interval": 0},
        )

    def _greet(self, connection: WatchedConnection) -> None:
        if connection.opened_at and self._on_reconnect:
            self._on_reconnect()
        connection.greet()

    def get_connection(self, *args: Any, **kwargs: Any) -> Any:
        connection = super().get_connection(*args, **kwargs)
        try:
            connection.refresh()
        except BaseException:
            self.release(connection)
            raise
        return connection
