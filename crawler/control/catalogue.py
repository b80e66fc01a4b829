"""Finds the crawls that a Redis holds."""

from collections.abc import Callable, Iterable, Iterator

from ...settings.errors import BadInput, NotFound, near_miss
from ...settings.spec import Spec
from ..frontier import keys
from ..frontier.client import RedisClient
from ..frontier.crawl_record import CrawlRecord
from ..frontier.packing import unpack
from .crawl import Crawl

_PART = 500


def latest_id(redis: RedisClient, name: str) -> str | None:
    found = redis.call("GET", keys.NAME + name)
    return found.decode() if found else None


def _records_of(redis: RedisClient, ids: list[str]) -> Iterator[tuple[str, CrawlRecord]]:
    for start in range(0, len(ids), _PART):
        some = ids[start : start + _PART]
        for crawl_id, packed in zip(some, redis.call("MGET", *(keys.CRAWL + each for each in some)), strict=True):
            if packed and (record := unpack(packed))["format"] <= keys.FORMAT:
                yield crawl_id, record


def records(redis: RedisClient) -> Iterator[tuple[str, CrawlRecord]]:
    """Yields the id and the record of every crawl that this version can read."""
    return _records_of(redis, [each.decode() for each in redis.call("ZRANGE", keys.CRAWLS, 0, -1)])


def live_first(crawls: Iterable[tuple[str, CrawlRecord]]) -> list[tuple[str, CrawlRecord]]:
    """Sorts crawls so that those that have not stopped come first, and within each group the newest."""
    return sorted(crawls, key=lambda pair: (pair[1]["state"] == "stopped", -pair[1]["started"]))


def all_crawls(redis: RedisClient) -> list[Crawl]:
    """Returns a handle on every crawl, the newest first."""
    by_age = sorted(records(redis), key=lambda pair: (pair[1]["started"], pair[0]), reverse=True)
    return [Crawl(redis, crawl_id, record["name"]) for crawl_id, record in by_age]


def list_crawls(
    redis: RedisClient,
    tenant: str | None = None,
    limit: int | None = None,
    after: str | None = None,
    where: Callable[[str, CrawlRecord], bool] | None = None,
) -> list[Crawl]:
    """Returns up to `limit` crawls, the newest first, from the one that follows the crawl whose id is `after`.

    `where` chooses among them, by a crawl's id and its record.
    """
    if tenant is None and limit is None and after is None and where is None:
        return all_crawls(redis)
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise BadInput(f"limit is a whole number from 1 up, not {limit!r}")
    prefix = f"{Spec.check({'tenant': tenant}).tenant or ''}\t".encode()
    _complete_listing(redis)
    end = prefix + (b"\xff" if after is None else _place_of(redis, after))
    crawls: list[Crawl] = []
    while limit is None or len(crawls) < limit:
        count = _PART if limit is None or where else min(_PART, limit - len(crawls))
        if not (members := redis.call("ZREVRANGEBYLEX", keys.LISTING, b"(" + end, b"(" + prefix, "LIMIT", 0, count)):
            break
        ids, end = [member.rpartition(b" ")[2].decode() for member in members], members[-1]
        chosen = (pair for pair in _records_of(redis, ids) if not where or where(*pair))
        crawls += [Crawl(redis, crawl_id, record["name"]) for crawl_id, record in chosen]
    return crawls[:limit]


def _place_of(redis: RedisClient, crawl_id: str) -> bytes:
    member: bytes | None = redis.call("HGET", keys.LISTED, str(crawl_id))
    if member is None:
        raise NotFound(f"there is no crawl with the id {crawl_id!r} to list after; list again from the start")
    return member.partition(b"\t")[2]


def _complete_listing(redis: RedisClient) -> None:
    """Mends the listing after a version that does not keep it has made or deleted crawls."""
    # Three times, since a crawl may be made between the two commands.
    if all(redis.call("ZCARD", keys.CRAWLS) != redis.call("HLEN", keys.LISTED) for _ in range(3)):
        ids = list(set(redis.scan_members(keys.CRAWLS)) ^ {crawl_id for crawl_id, _ in redis.scan(keys.LISTED)})
        for start in range(0, len(ids), _PART):
            redis.run("relist", crawls=ids[start : start + _PART])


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
    for shard in redis.shards:
        shard.call("UNLINK", keys.MEMORY + name_or_id)
    return [crawl.id for crawl in crawls]
