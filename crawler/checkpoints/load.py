"""A checkpoint's rows back into Redis. Until the last step they are a draft, which nothing sees and which expires."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...settings.errors import BadInput, Error, Unavailable
from ..control.catalogue import latest_id
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import unpack
from ..reports.status import is_spent
from . import lock

_DRAFT_LIFE = 3600
_COMMANDS = ("HSET", "ZADD", "SADD", "RPUSH", "SETRANGE", "XADD")


class _Draft:
    def __init__(self, redis: RedisClient, crawl_id: str, record: dict[str, Any]) -> None:
        self._redis = redis
        self._id = crawl_id
        self._name = record["name"]
        self._memory = keys.part(crawl_id, "memory")
        self._parts = [self._memory, *keys.keys_of(crawl_id, record)]
        self._filled: set[str] = set()

    def clear(self) -> None:
        self._redis.call("UNLINK", *self._parts, *self._filled)

    def fill(self, rows: Iterable[Any]) -> None:
        renewed = time.monotonic()
        for command, saved_key, values in rows:
            key = self._memory if saved_key == keys.MEMORY + self._name else saved_key
            if command not in _COMMANDS or not (key in self._parts or key.startswith(keys.BATCH)):
                raise BadInput(f"the checkpoint of {self._name} holds what is no part of a crawl")
            if key in self._filled:
                self._redis.call(command, key, *values)
            else:
                self._filled.add(key)
                draft = self._redis.raw.pipeline()
                draft.unlink(key)
                draft.execute_command(command, key, *values)
                draft.expire(key, _DRAFT_LIFE)
                with self._redis.reporting():
                    draft.execute()
            if time.monotonic() - renewed > _DRAFT_LIFE / 2:
                renewed = time.monotonic()
                for each in self._filled:
                    self._redis.call("EXPIRE", each, _DRAFT_LIFE)

    def bring_to_life(self, record: bytes | None) -> None:
        while record:
            if self._redis.connections_lost:
                raise Unavailable(f"Redis went away while {self._name} was being restored; restore it again")
            lives = {"draft_life": _DRAFT_LIFE, "memory_life": keys.MEMORY_DAYS * 86400}
            record = self._redis.run("restore", record, crawl=self._id, memory=self._memory, **lives)


def load(redis: RedisClient, name: str, rows: Iterator[Any]) -> str:
    """Returns the crawl's id. `redis` must not repeat a command whose reply was lost."""
    crawl_id, packed = next(rows)
    record = unpack(packed)
    if record["format"] > keys.FORMAT:
        raise BadInput(f"the checkpoint of {name} was written by a newer celeriac; upgrade this one to restore it")
    if record["name"] != name:
        raise BadInput(f"the checkpoint that is filed under {name!r} is of the crawl {record['name']!r}")
    redis.check_server()
    with lock.locked(redis, name, wait=lock.LIFE + 1) as is_ours:
        if not is_ours:
            raise Unavailable(f"another process is saving or restoring {name}; wait for it to end")
        other = latest_id(redis, name)
        if redis.call("EXISTS", keys.CRAWL + crawl_id) or (other and not is_spent(redis.crawl_record(other))):
            raise BadInput(
                f"this Redis still has the crawl {name}; to go back to its checkpoint, "
                "delete it first with --keep-checkpoints"
            )
        draft = _Draft(redis, crawl_id, record)
        draft.clear()  # of what a restore that was killed has left
        try:
            draft.fill(rows)
            draft.bring_to_life(packed)
        except BaseException:
            with suppress(Error):
                # The last step may have run, and only its reply been lost.
                if not redis.call("EXISTS", keys.CRAWL + crawl_id):
                    draft.clear()
            raise
    return str(crawl_id)
