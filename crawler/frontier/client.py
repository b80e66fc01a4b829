"""The connection to Redis, and the running of scripts on it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisError, ResponseError
from redis.retry import Retry

from ...settings.errors import BadInput, Error, NotFound, Unavailable
from ...settings.secrets import redact
from ..common.log import log
from . import keys, scripts
from .packing import pack, unpack

_CONNECT_TIMEOUT = 2
_REPLY_TIMEOUT = 10
_TRANSIENT = ("MISCONF", "BUSY", "NOREPLICAS", "MASTERDOWN")


def gone(crawl_id: str) -> NotFound:
    return NotFound(f"crawl {crawl_id} has been deleted, or has expired")


def wrong_format(crawl_id: str) -> Error:
    return Error(f"crawl {crawl_id} was stored by a newer celeriac; upgrade this one to open it")


class RedisClient:
    """One Redis. While it is down or full, a command is tried again for `patience` seconds, then raises Unavailable.

    Every script is safe to repeat, since a reply can be lost after the script has run.
    """

    def __init__(self, url: str, patience: float = 0) -> None:
        self.url = url
        self.patience = patience
        self.connections_lost = 0
        """A restarted Redis may have lost its last writes, so what is cached from it is dropped when this grows."""
        self._is_out = False
        self._greeted: WeakSet[Any] = WeakSet()
        try:
            self.raw = redis.Redis.from_url(
                url,
                protocol=2,
                socket_connect_timeout=_CONNECT_TIMEOUT,
                socket_timeout=_REPLY_TIMEOUT,
                retry=Retry(NoBackoff(), 0),
                max_connections=2**31,
                redis_connect_func=self._greet,
            )
        except ValueError as error:
            raise BadInput(redact(f"{url!r} is no Redis URL: {error}")) from None

    def _greet(self, connection: Any) -> None:
        # redis-py mends a pooled connection that has died without a word.
        self.connections_lost += connection in self._greeted
        self._greeted.add(connection)
        # A server that accepts and then says nothing must fail as quickly as one that is down.
        connection.update_current_socket_timeout(_CONNECT_TIMEOUT)
        connection.on_connect()
        connection.update_current_socket_timeout(_REPLY_TIMEOUT)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turns redis-py's errors into ours, for code that uses `redis` directly."""
        try:
            yield
        except RedisError as error:
            raise self._explain(error) from None

    def _explain(self, error: RedisError) -> Error:
        word, _, rest = str(error).partition(" ")
        if word == "GONE":
            return gone(rest.split()[0])
        if word == "FORMAT":
            return wrong_format(rest.split()[0])
        where = redact(f"Redis at {self.url}")
        if isinstance(error, redis.OutOfMemoryError):
            return Unavailable(f"{where} is full; raise its maxmemory or delete a crawl")
        if isinstance(error, ResponseError) and not isinstance(error, redis.ReadOnlyError) and word not in _TRANSIENT:
            return Error(f"{where} refused a command: {scripts.locate(str(error))}")
        return Unavailable(f"cannot use {where}: {redact(str(error))}")

    def call(self, *command: Any) -> Any:
        """Sends one command, and returns the reply as redis-py shapes it."""
        give_up, pause = None, 0.05
        while True:
            try:
                reply = self.raw.execute_command(*command)
            except NoScriptError:
                raise
            except RedisError as error:
                if str(error).startswith("HELD"):  # a checkpoint is reading the crawl
                    time.sleep(pause := min(pause * 1.5, 0.5))
                    continue
                ours = self._explain(error)
                give_up = give_up or time.monotonic() + self.patience
                if not isinstance(ours, Unavailable) or time.monotonic() >= give_up:
                    raise ours from None
                self._note_outage(ours)
                time.sleep(pause := min(pause * 2, 1))
            else:
                if give_up:
                    self._note_outage(None)
                return reply

    def _note_outage(self, error: Error | None) -> None:
        """One line as it begins and one as it ends, however many slots meet it."""
        was_out, self._is_out = self._is_out, error is not None
        if self._is_out != was_out:
            log("redis-unavailable" if error else "redis-available", logging.WARNING, error=error)

    def run(self, script: str, *blobs: bytes, **args: Any) -> Any:
        """Runs `lua/<script>.lua`, which sees the keywords as `args` and the blobs from ARGV[2] on."""
        digest, source = scripts.load(script)
        packed = pack(args)
        try:
            return self.call("EVALSHA", digest, 0, packed, *blobs)
        except NoScriptError:
            return self.call("EVAL", source, 0, packed, *blobs)

    def record(self, key: str) -> dict[str, Any] | None:
        packed = self.call("GET", key)
        return None if packed is None else dict(unpack(packed))

    def crawl_record(self, crawl_id: str) -> dict[str, Any]:
        record = self.record(keys.CRAWL + crawl_id)
        if record is None:
            raise gone(crawl_id)
        if record["format"] != keys.FORMAT:
            raise wrong_format(crawl_id)
        return record

    def scan(self, key: str) -> Iterator[tuple[bytes, bytes]]:
        """A hash's fields, read in parts."""
        cursor = 0
        while True:
            cursor, fields = self.call("HSCAN", key, cursor, "COUNT", 500)
            yield from fields.items()
            if not cursor:
                return

    def timed_members(self, key: str) -> Iterator[bytes]:
        """The members of any sorted set, in no order, read in parts."""
        cursor = 0
        while True:
            cursor, pairs = self.call("ZSCAN", key, cursor, "COUNT", 500)
            yield from (member for member, _ in pairs)
            if not cursor:
                return

    def members(self, key: str, start: bytes = b"-", end: bytes = b"+") -> Iterator[bytes]:
        """The members of a sorted set whose scores are all alike, read in parts."""
        while part := self.call("ZRANGEBYLEX", key, start, end, "LIMIT", 0, 1000):
            yield from part
            start = b"(" + part[-1]

    def now(self) -> int:
        """Redis's clock, which is the fleet's, in milliseconds."""
        seconds, microseconds = self.call("TIME")
        return int(seconds * 1000 + microseconds // 1000)

    def check_server(self) -> None:
        """Refuses a server that cannot keep a crawl whole."""
        info = self.call("INFO")
        where = redact(f"Redis at {self.url}")
        if int(str(info["redis_version"]).split(".")[0]) < 7:
            raise Error(f"{where} is version {info['redis_version']}; celeriac needs 7.0 or later")
        if info.get("cluster_enabled"):
            raise Error(f"{where} is a cluster; celeriac needs a single server")
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise Error(f"{where} has maxmemory-policy {policy}, which would drop queued URLs; set it to noeviction")

    def disk_trouble(self) -> str | None:
        """Why Redis cannot save, if it cannot. It then refuses every write, and PING too."""
        try:
            self.raw.ping()
        except RedisError as error:
            word, _, rest = str(error).partition(" ")
            return rest.partition(". ")[0] if word == "MISCONF" else None
        return None

    def close(self) -> None:
        self.raw.connection_pool.disconnect()
