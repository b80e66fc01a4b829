"""The connection to Redis, and the running of scripts on it."""

import copy
import hashlib
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import redis
from redis.exceptions import (
    AskError,
    ClusterError,
    NoScriptError,
    RedisClusterException,
    RedisError,
    ResponseError,
    TryAgainError,
)

from ...settings.errors import Error, NotFound, Unavailable
from ...settings.redis_url import read_address
from ...settings.secrets import redact
from ..common.exceptions import ScriptError
from ..common.hook_timer import end_if_abandoned
from ..common.log import log
from ..urls.domains import domain_of
from ..urls.resolve import host_of
from . import keys, scripts
from .crawl_record import CrawlRecord
from .distance import Distance
from .packing import pack, unpack
from .servers import Cluster, SingleServer

_TRANSIENT = ("MISCONF", "BUSY", "NOREPLICAS", "MASTERDOWN")
_NOT_PERMITTED = re.compile(r"NOPERM|ACL|The user executing")
_ERRORS = RedisError, RedisClusterException
_MOVING = AskError, TryAgainError  # a MovedError is an AskError too
_OF_A_CLUSTER = ClusterError, *_MOVING
_LONGEST_MOVE = 60
"""The seconds for which a command waits while a cluster moves its shard to another primary."""


class Superseded(Error):
    """A crawl cannot run again, because another crawl of its name is unfinished."""


def gone(crawl_id: str) -> NotFound:
    return NotFound(f"crawl {crawl_id} has been deleted, or has expired")


def wrong_format(crawl_id: str) -> Error:
    return Error(f"crawl {crawl_id} was stored by a newer celeriac; upgrade this one to open it")


def wrong_shards(shards: int) -> Error:
    return Error(f"the crawl is spread over {shards} shards; end the cluster's URL with ?shards={shards}")


class _Shared:
    """What the clients of one Redis's shards have in common."""

    def __init__(self, server: SingleServer | Cluster, patience: float) -> None:
        self.server = server
        self.patience = patience
        self.shards: list[RedisClient] = []
        self.reserved: RedisClient | None = None


class RedisClient:
    """One shard of a Redis. A new client is that of the home shard, which is all that a single server has.

    While its server is down or full, a command is tried again for `patience` seconds, then raises Unavailable.
    Every script is safe to repeat, since a reply can be lost after the script has run.
    """

    def __init__(self, url: str, patience: float = 0, max_connections: int = 1000) -> None:
        address = read_address(url)
        server = (Cluster if address.kind == "cluster" else SingleServer)(address, max_connections)
        self.url = url
        self._shared = _Shared(server, patience)
        self.shards = self._shared.shards
        self.home = self
        for number, root in enumerate(server.roots):
            shard = copy.copy(self) if number else self
            shard.number, shard._root, shard._is_down, shard._distance = number, root, False, Distance()
            self.shards.append(shard)

    number: int
    _root: str
    _is_down: bool
    _distance: Distance

    @property
    def patience(self) -> float:
        return self._shared.patience

    @patience.setter
    def patience(self, seconds: float) -> None:
        self._shared.patience = seconds

    @property
    def is_cluster(self) -> bool:
        return len(self.shards) > 1

    def shard_of(self, domain: str) -> "RedisClient":
        """Returns the client of a domain's shard. `shard_elsewhere` in shards.lua must agree with it."""
        if not self.is_cluster:
            return self
        digest = hashlib.sha1(domain.encode(), usedforsecurity=False).digest()
        return self.shards[int.from_bytes(digest[:3]) % len(self.shards)]

    def shard_of_url(self, url: str) -> "RedisClient":
        return self.shard_of(domain_of(host_of(url))) if self.is_cluster else self

    def label(self, name: str) -> str:
        """Adds this shard's number to the name of a ticket or a batch, for a Celery message."""
        return f"{name}@{self.number}" if self.number else name

    def unlabel(self, labelled: str) -> tuple["RedisClient", str]:
        name, _, number = labelled.partition("@")
        return self.shards[int(number or 0)], name

    @property
    def reserved(self) -> "RedisClient":
        """A client with connections of its own, for commands such as a lease's renewal that must not wait in line.

        It has no patience, so that a shard which is down keeps no other waiting.
        """
        self._shared.reserved = self._shared.reserved or RedisClient(self.url)
        return self._shared.reserved.shards[self.number]

    @property
    def raw(self) -> redis.Redis:
        """redis-py's client of the server that holds this shard now. Give it keys as `placed` returns them."""
        return self._shared.server.holder_of(self._root)

    def placed(self, word: Any) -> Any:
        """Returns a key as this shard has it, and any other word of a command as it is."""
        return self._root + word[len(keys.PREFIX) :] if isinstance(word, keys.Key) else word

    @property
    def connections_lost(self) -> int:
        """Redis may have lost its last writes, so what is cached from it is dropped when this grows."""
        return self._shared.server.failovers

    @property
    def one_way(self) -> int:
        """The milliseconds that a command or a reply is sure to take on its way."""
        return self._distance.one_way

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turns redis-py's errors into ours, for code that uses `raw` directly."""
        try:
            yield
        except _ERRORS as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> Error:
        word, _, rest = str(error).partition(" ")
        if word == "GONE":
            return gone(rest.split()[0])
        if word == "SUPERSEDED":
            old, new = rest.split()[:2]
            return Superseded(f"crawl {old} cannot go on while {new}, of the same name, is unfinished; stop that first")
        if word == "SHARDS":
            return wrong_shards(int(rest.split()[0]))
        if word == "FORMAT":
            return wrong_format(rest.split()[0])
        where = redact(f"Redis at {self.url}")
        if isinstance(error, redis.OutOfMemoryError):
            return Unavailable(f"{where} is full; raise its maxmemory or delete a crawl")
        if "Cluster mode is not enabled" in f"{error} {error.__cause__}":
            return Error(f"{where} is no cluster; name it with redis://")
        if isinstance(error, ResponseError) and word not in _TRANSIENT and not isinstance(error, _OF_A_CLUSTER):
            kind = ScriptError if "user_script:" in str(error) and not _NOT_PERMITTED.search(str(error)) else Error
            return kind(f"{where} refused a command: {scripts.locate(str(error))}")
        return Unavailable(f"cannot use {where}: {redact(str(error))}")

    def call(self, *command: Any) -> Any:
        """Sends one command, and returns the reply as redis-py shapes it."""
        end_if_abandoned()
        give_up, pause, server = None, 0.05, self._shared.server
        command = tuple(map(self.placed, command)) if self.is_cluster else command
        while True:
            try:
                reply = server.execute(self._root, command)
            except NoScriptError:
                raise
            except _ERRORS as error:
                if str(error).startswith("HELD"):  # a checkpoint is reading the crawl
                    time.sleep(pause := min(pause * 1.5, 0.5))
                    continue
                ours = self._explain(error)
                is_moving = isinstance(error, _MOVING)
                give_up = give_up or time.monotonic() + max(self.patience, _LONGEST_MOVE * is_moving)
                if not isinstance(ours, Unavailable) or time.monotonic() >= give_up:
                    raise ours from None
                self._note_outage(None if is_moving else ours)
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
        # A cluster refuses a command for two missing keys while their slot is moving. So no script sees half a shard.
        declared = (2, self._root, self._root + "-") if self.is_cluster else (1, self._root)
        packed, began = pack(args | {"lag": lag} if (lag := self._distance.lag) else args), time.monotonic()
        try:
            reply = self.call("EVALSHA", digest, *declared, packed, *blobs)
        except NoScriptError:
            return self.call("EVAL", source, *declared, packed, *blobs)
        self._distance.note(time.monotonic() - began, self.connections_lost)
        return reply

    def together(self, *commands: tuple[Any, ...]) -> None:
        """Runs some commands at one moment."""
        self.run("together", commands=[list(map(self.placed, command)) for command in commands])

    def record(self, key: str) -> dict[str, Any] | None:
        packed = self.call("GET", key)
        return None if packed is None else dict(unpack(packed))

    def find_crawl_record(self, crawl_id: str) -> CrawlRecord | None:
        """Returns the crawl's record on this shard, in whatever format it has, or None if there is none."""
        return cast(CrawlRecord | None, self.record(keys.CRAWL + crawl_id))

    def crawl_record(self, crawl_id: str) -> CrawlRecord:
        record = self.find_crawl_record(crawl_id)
        if record is None:
            raise gone(crawl_id)
        if record["format"] > keys.FORMAT:
            raise wrong_format(crawl_id)
        if (shards := record.get("shards", 1)) != len(self.shards):
            raise wrong_shards(shards)
        return record

    def scan(self, key: str) -> Iterator[tuple[bytes, bytes]]:
        """A hash's fields, read in parts."""
        cursor = 0
        while True:
            cursor, fields = self.call("HSCAN", key, cursor, "COUNT", 500)
            yield from fields.items()
            if not cursor:
                return

    def scan_members(self, key: str) -> Iterator[bytes]:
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

    def _info(self) -> dict[str, Any]:
        """Returns what INFO says, or nothing if it is refused, as it is to a user with `-@dangerous`."""
        try:
            return dict(self.call("INFO"))
        except Unavailable:
            raise
        except Error:
            return {}

    def check_server(self) -> None:
        """Refuses a server that cannot keep a crawl whole, as far as this user may find out."""
        with self.reporting():
            one_on_each = {id(shard.raw): shard for shard in self.shards}
        for shard in one_on_each.values():
            shard._check_own_server()

    def _check_own_server(self) -> None:
        if not (info := self._info()):
            hello = self.call("HELLO")
            version, mode = (hello[hello.index(field) + 1].decode() for field in (b"version", b"mode"))
            info = {"redis_version": version, "cluster_enabled": mode == "cluster"}
        where = redact(f"Redis at {self.url}")
        if int(str(info["redis_version"]).split(".")[0]) < 7:
            raise Error(f"{where} is version {info['redis_version']}; celeriac needs 7.0 or later")
        if info.get("cluster_enabled") and not self.is_cluster:
            raise Error(f"{where} is a cluster; name it with redis+cluster://")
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
        self._shared.server.close()
        if self._shared.reserved:
            self._shared.reserved.close()
