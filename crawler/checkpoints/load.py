"""A checkpoint's rows back into Redis. Until the last step they are a draft, which nothing sees and which expires."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...settings.errors import BadInput, Error, Unavailable
from ..cluster.relay import delete_from_other_shards, settle
from ..control.catalogue import latest_id
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.packing import unpack
from ..reports.status import has_ended
from . import lock
from .dump import SHARD
from .spreading import Spreader

_DRAFT_LIFE = 3600
_COMMANDS = ("HSET", "ZADD", "SADD", "RPUSH", "SETRANGE", "XADD")


class _Draft:
    """The keys of one shard. `packed` is the crawl's record there, once that is known."""

    def __init__(self, redis: RedisClient, crawl_id: str, record: CrawlRecord) -> None:
        self._redis = redis
        self._id = crawl_id
        self._name = record["name"]
        self._memory = keys.part(crawl_id, "memory")
        self._parts = {self._memory, *keys.keys_of(crawl_id, record)}
        self._filled: set[keys.Key] = set()
        self.packed: bytes | None = None

    def set_record(self, packed: bytes) -> None:
        self.packed = packed
        self._parts.update(keys.keys_of(self._id, unpack(packed)))

    def clear(self) -> None:
        self._redis.together(("UNLINK", *self._parts, *self._filled))

    def fill(self, command: str, saved_key: str, values: list[Any]) -> None:
        key = self._memory if saved_key == keys.MEMORY + self._name else keys.Key(saved_key)
        if command not in _COMMANDS or not (key in self._parts or key.startswith(keys.BATCH)):
            raise BadInput(f"the checkpoint of {self._name} holds what is no part of a crawl")
        if key in self._filled:
            self._redis.call(command, key, *values)
        else:
            self._filled.add(key)
            self._redis.together(("UNLINK", key), (command, key, *values), ("EXPIRE", key, _DRAFT_LIFE))

    def renew(self) -> None:
        for key in self._filled:
            self._redis.call("EXPIRE", key, _DRAFT_LIFE)

    def activate(self) -> None:
        record, memory, memory_life = self.packed, self._redis.placed(self._memory), keys.MEMORY_DAYS * 86400
        if not record and self._memory in self._filled:  # the crawl had not yet reached this shard
            own = keys.MEMORY + self._name
            self._redis.together(("UNLINK", own), ("RENAME", self._memory, own), ("EXPIRE", own, memory_life))
        while record:
            if self._redis.connections_lost:
                raise Unavailable(f"Redis went away while {self._name} was being restored; restore it again")
            lives = {"draft_life": _DRAFT_LIFE, "memory_life": memory_life}
            record = self._redis.run("restore", record, crawl=self._id, memory=memory, **lives)


def _fill(drafts: list[_Draft], rows: Iterable[Any]) -> None:
    draft, renewed = drafts[0], time.monotonic()
    for command, key, values in rows:
        if command != SHARD:
            draft.fill(command, key, values)
        elif (draft := drafts[key]) and values:
            draft.set_record(values)
        if time.monotonic() - renewed > _DRAFT_LIFE / 2:
            renewed = time.monotonic()
            for each in drafts:
                each.renew()


def _check_fit(redis: RedisClient, name: str, record: CrawlRecord) -> None:
    if record["format"] > keys.FORMAT:
        raise BadInput(f"the checkpoint of {name} was written by a newer celeriac; upgrade this one to restore it")
    if record["name"] != name:
        raise BadInput(f"the checkpoint that is filed under {name!r} is of the crawl {record['name']!r}")
    if (shards := record.get("shards", len(redis.shards))) != len(redis.shards):
        raise BadInput(
            f"the checkpoint of {name} is of a cluster; restore it to one whose URL ends in ?shards={shards}"
        )
    redis.check_server()


def load(redis: RedisClient, name: str, read_rows: Callable[[], Iterator[Any]]) -> str:
    """Returns the crawl's id. `redis` must not repeat a command whose reply was lost."""
    crawl_id, packed = next(rows := read_rows())
    _check_fit(redis, name, record := unpack(packed))
    if redis.is_cluster and "shards" not in record:
        next(rows := Spreader(redis, read_rows).rows())
    with lock.locked(redis, name, wait=lock.LIFE + 1) as is_ours:
        if not is_ours:
            raise Unavailable(f"another process is saving or restoring {name}; wait for it to end")
        other = latest_id(redis, name)
        if redis.call("EXISTS", keys.CRAWL + crawl_id) or (other and not has_ended(redis.crawl_record(other))):
            raise BadInput(
                f"this Redis still has the crawl {name}; to go back to its checkpoint, "
                "delete it first with --keep-checkpoints"
            )
        drafts = [_Draft(shard, crawl_id, record) for shard in redis.shards]
        drafts[0].set_record(packed)

        def clear() -> None:
            delete_from_other_shards(redis, crawl_id)
            for draft in drafts:
                draft.clear()

        clear()  # of what a restore that was killed has left
        try:
            _fill(drafts, rows)
            for draft in reversed(drafts):  # the home shard is last, and sets the others running
                draft.activate()
        except BaseException:
            with suppress(Error):
                # The last step may have run, and only its reply been lost.
                if not redis.call("EXISTS", keys.CRAWL + crawl_id):
                    clear()
            raise
    settle(redis, crawl_id)
    return str(crawl_id)
