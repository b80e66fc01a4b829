"""The connection to Redis, and the running of scripts on it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import redis
from redis.exceptions import NoScriptError, RedisError, ResponseError

from ...settings.errors import Error, NotFound, Unavailable
from ...settings.redis_url import connection_options
from ...settings.secrets import redact
from ..common.hook_timer import end_if_abandoned
from ..common.log import log
from . import keys, scripts
from .connections import ConnectionPool
from .packing import pack, unpack

_TRANSIENT = ("MISCONF", "BUSY", "NOREPLICAS", "MASTERDOWN")


class Superseded(Error):
    """A crawl cannot run again, because another crawl of its name is unfinished."""


def gone(crawl_id: str) -> NotFound:
    return NotFound(f"crawl {crawl_id} has been deleted, or has expired")


def wrong_format(crawl_id: str) -> Error:
    return Error(f"crawl {crawl_id} was stored by a newer celeriac; upgrade this one to open it")


class MemoryUse(NamedTuple):
    """Redis's `used_memory` and `maxmemory`, in bytes. A limit of 0 means that there is none."""

    used: int
    limit: int


class RedisClient:
    """One Redis. While it is down or full, a command is tried again for `patience` seconds, then raises Unavailable.

    Every script is safe to repeat, since a reply can be lost after the script has run.
    """

    def __init__(self, url: str, patience: float = 0, max_connections: int = 1000) -> None:
        self.url = url
        self.patience = patience
        self._is_down = False
        options: dict[str, Any] = {"max_connections": max_connections, **connection_options(url)}
        self._pool = ConnectionPool(**options)
        self.raw = redis.Redis(connection_pool=self._pool)

    @cached_property
    def reserved(self) -> "RedisClient":
        """A client with connections of its own, for commands such as a lease's renewal that must not wait in line."""
        return RedisClient(self.url, self.patience)

    @property
    def connections_lost(self) -> int:
        """A restarted Redis may have lost its last writes, so what is cached from it is dropped when this grows."""
        return self._pool.reconnections

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turns redis-py's errors into ours, for code that uses `raw` directly."""
        try:
            yield
        except RedisError as error:
            raise self._explain(error) from None

    def _explain(self, error: RedisError) -> Error:
        word, _, rest = str(error).partition(" ")
        if word == "GONE":
            return gone(rest.split()[0])
        if word == "SUPERSEDED":
            old, new = rest.split()[:2]
            return Superseded(f"crawl {old} cannot go on while {new}, of the same name, is unfinished; stop that first")
        if word == "FORMAT":
            return wrong_format(rest.split()[0])
        where = redact(f"Redis at {self.url}")
        if isinstance(error, redis.OutOfMemoryError):
            return Unavailable(f"{where} is full; raise its maxmemory or delete a crawl")
        if isinstance(error, ResponseError) and word not in _TRANSIENT:
            return Error(f"{where} refused a command: {scripts.locate(str(error))}")
        return Unavailable(f"cannot use {where}: {redact(str(error))}")

    def call(self, *command: Any) -> Any:
        """Sends one command, and returns the reply as redis-py shapes it."""
        end_if_abandoned()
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
        """Logs one line as an outage begins and one as it ends, however many slots meet it."""
        was_down, self._is_down = self._is_down, error is not None
        if self._is_down != was_down:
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
        if record["format"] > keys.FORMAT:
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

    def _info(self, *sections: str) -> dict[str, Any]:
        """Returns what INFO says, or nothing if it is refused, as it is to a user with `-@dangerous`."""
        try:
            return dict(self.call("INFO", *sections))
        except Unavailable:
            raise
        except Error:
            return {}

    def memory_use(self) -> MemoryUse | None:
        """Returns how full Redis is, or None if this user may not ask."""
        info = self._info("memory")
        return MemoryUse(info["used_memory"], info.get("maxmemory", 0)) if "used_memory" in info else None

    def check_server(self) -> None:
        """Refuses a server that cannot keep a crawl whole, as far as this user may find out."""
        if not (info := self._info()):
            hello = self.call("HELLO")
            version, mode = (hello[hello.index(field) + 1].decode() for field in (b"version", b"mode"))
            info = {"redis_version": version, "cluster_enabled": mode == "cluster"}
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
        self._pool.disconnect()
        if "reserved" in vars(self):
            self.reserved.close()
