"""Finds the crawls that a Redis holds."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...settings.errors import NotFound, near_miss
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.packing import unpack
from .crawl import Crawl


def latest_id(redis: RedisClient, name: str) -> str | None:
    found = redis.call("GET", keys.NAME + name)
    return found.decode() if found else None


def records(redis: RedisClient) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the id and the record of every crawl that this version can read."""
    ids = [each.decode() for each in redis.call("ZRANGE", keys.CRAWLS, 0, -1)]
    for start in range(0, len(ids), 500):
        some = ids[start : start + 500]
        for crawl_id, packed in zip(some, redis.call("MGET", *(keys.CRAWL + each for each in some)), strict=True):
            if packed and (record := unpack(packed))["format"] <= keys.FORMAT:
                yield crawl_id, record


def live_first(crawls: Iterable[tuple[str, dict[str, Any]]]) -> list[tuple[str, dict[str, Any]]]:
    """Sorts crawls so that those that have not stopped come first, and within each group the newest."""
    return sorted(crawls, key=lambda pair: (pair[1]["state"] == "stopped", -pair[1]["started"]))


def all_crawls(redis: RedisClient) -> list[Crawl]:
    """Returns a handle on every crawl, the newest first."""
    by_age = sorted(records(redis), key=lambda pair: -pair[1]["started"])
    return [Crawl(redis, crawl_id, record["name"]) for crawl_id, record in by_age]


def find(redis: RedisClient, name_or_id: str) -> Crawl:
    crawl_id = latest_id(redis, name_or_id) or name_or_id
    if crawl_id.isalnum() and redis.call("EXISTS", keys.CRAWL + crawl_id):
        return Crawl(redis, crawl_id, redis.crawl_record(crawl_id)["name"])
    crawls = all_crawls(redis)
    # The name's latest crawl may have been deleted, or have expired, before an earlier one.
    if earlier := next((crawl for crawl in crawls if crawl.name == name_or_id), None):
        return earlier
    raise NotFound(f"there is no crawl {name_or_id!r}{near_miss(name_or_id, {crawl.name for crawl in crawls})}")


def delete_all(redis: RedisClient, name_or_id: str, keep_checkpoints: bool) -> list[str]:
    """Deletes the crawl of that id, or every crawl of that name and what it remembers. Returns their ids."""
    crawls = [crawl for crawl in all_crawls(redis) if name_or_id in (crawl.id, crawl.name)]
    for crawl in crawls:
        crawl.delete(keep_checkpoints)
    redis.call("UNLINK", keys.MEMORY + name_or_id)
    return [crawl.id for crawl in crawls]
