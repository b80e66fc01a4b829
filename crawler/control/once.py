"""Starts one crawl for a Celery task, however often its message is delivered."""

import secrets
from collections.abc import Callable
from contextlib import suppress

from ...settings.errors import Unavailable
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import Record, decode, encode
from .catalogue import latest_id
from .crawl import Crawl

NOTE_DAYS = 7
_LOCK_SECONDS = 60


class _Note(Record):
    """It is written before the start, so that the crawl can be found even if its starter died at that moment."""

    name: str
    previous: str | None
    crawl: str | None = None
    new_id: str | None = None
    """The id that the crawl gets if it is a new one. Without it, any crawl that follows `previous` is the task's."""


def started_by(redis: RedisClient, task_id: str) -> str | None:
    """Returns the id of the crawl that a task has started, if it has."""
    if not (packed := redis.call("GET", keys.TASK + task_id)):
        return None
    note = decode(packed, _Note)
    if note.new_id:
        return note.new_id if redis.call("EXISTS", keys.CRAWL + note.new_id) else None
    return note.crawl or (latest if (latest := latest_id(redis, note.name)) != note.previous else None)


def start_once(redis: RedisClient, task_id: str, name: str, start: Callable[[str], Crawl]) -> str | None:
    """Returns the id of the task's crawl, which is started if need be, or None while another delivery starts it.

    `start` is given the id for a new crawl.
    """

    def save(note: _Note) -> None:
        redis.call("SET", keys.TASK + task_id, encode(note), "EX", NOTE_DAYS * 86400)

    lock = keys.TICK + f"task {task_id}"
    if not redis.call("SET", lock, 1, "NX", "EX", _LOCK_SECONDS):
        return started_by(redis, task_id)
    try:
        if not (crawl_id := started_by(redis, task_id)):
            new_id = secrets.token_hex(8)
            save(_Note(name, latest_id(redis, name), new_id=new_id))
            crawl_id = start(new_id).id
        save(_Note(name, None, crawl_id))
        return crawl_id
    finally:
        with suppress(Unavailable):
            redis.call("DEL", lock)
