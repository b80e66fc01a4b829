"""Deletes a crawl, and leaves a note for whoever can reach its checkpoints.

A crawl that is merely missing may have been lost with Redis, so only such a note lets its checkpoints be removed.
"""

from contextlib import suppress
from typing import NamedTuple

import orjson

from ...settings.errors import NotFound, Unavailable
from ..cluster.relay import delete_from_other_shards
from ..frontier import keys
from ..frontier.client import RedisClient
from ..reports.status import CHECKPOINT_AT

NOTE_DAYS = 30
_FOLDER = "checkpoints"


class Deletion(NamedTuple):
    crawl_id: str
    name: str
    folder: str | None
    """Where the checkpoints are, if the crawl recorded that."""


def record_folder(redis: RedisClient, crawl_id: str, folder: str) -> None:
    """Records on the crawl where its checkpoints are kept."""
    # Only once, since a full Redis takes no write, and its crawls must still be saved.
    if redis.call("HGET", keys.part(crawl_id, "spec"), _FOLDER) != folder.encode():
        redis.run("put", crawl=crawl_id, part="spec", field=_FOLDER, value=folder)


def delete_crawl(redis: RedisClient, crawl_id: str, name: str, keep_checkpoints: bool) -> None:
    folder = redis.call("HGET", keys.part(crawl_id, "spec"), _FOLDER)
    has_checkpoints = folder or redis.call("HEXISTS", keys.part(crawl_id, "stats"), CHECKPOINT_AT)
    was_latest = False
    with suppress(NotFound):
        was_latest = redis.run("delete", crawl=crawl_id) == 2
    delete_from_other_shards(redis, crawl_id)
    for shard in redis.shards[1:] if was_latest else ():
        shard.call("UNLINK", keys.MEMORY + name)
    if has_checkpoints and not keep_checkpoints:
        note = orjson.dumps({"name": name, "folder": folder and folder.decode()})
        # Deleting is how a full Redis is given room, so it must not fail for want of room for the note.
        with suppress(Unavailable):
            redis.together(("HSET", keys.DELETED, crawl_id, note), ("EXPIRE", keys.DELETED, NOTE_DAYS * 86400))


def read_deletions(redis: RedisClient) -> list[Deletion]:
    notes = {crawl_id.decode(): orjson.loads(note) for crawl_id, note in redis.scan(keys.DELETED)}
    return [Deletion(crawl_id, note["name"], note["folder"]) for crawl_id, note in notes.items()]


def forget_deletion(redis: RedisClient, crawl_id: str) -> None:
    redis.call("HDEL", keys.DELETED, crawl_id)
