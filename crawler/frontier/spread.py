"""Reads a crawl that may be spread over several shards as one."""

from collections import Counter
from typing import Final, NamedTuple, cast

from . import keys
from .client import RedisClient
from .crawl_record import CrawlRecord

_COUNTS: Final = "pages", "requests", "queued", "open", "flight", "batches"


class Piece(NamedTuple):
    """What one shard has of a crawl."""

    redis: RedisClient
    record: CrawlRecord


def pieces_of(redis: RedisClient, crawl_id: str) -> list[Piece]:
    """Returns the crawl's piece on each shard that it has reached, the home shard's first."""
    home = Piece(redis.home, redis.home.crawl_record(crawl_id))
    others = (redis.shards[number] for number in home.record.get("peers", ()))
    return [home, *(Piece(shard, record) for shard in others if (record := shard.find_crawl_record(crawl_id)))]


def whole_record(pieces: list[Piece]) -> CrawlRecord:
    """Returns the home shard's record, with the counts of all shards."""
    records = [piece.record for piece in pieces]
    counts = {name: sum(record[name] for record in records) for name in _COUNTS}
    backlog = {stage: sum(record["backlog"][stage] for record in records) for stage in records[0]["backlog"]}
    is_live = records[0]["state"] != "stopped"
    error = next(filter(None, (record.get("error") for record in (records if is_live else records[:1]))), None)
    return cast(CrawlRecord, records[0] | counts | {"backlog": backlog, "error": error})


def read_counters(pieces: list[Piece], crawl_id: str) -> dict[str, int]:
    counters = Counter[str]()
    for shard, _ in pieces:
        counters.update(
            {name.decode(): int(n) for name, n in shard.call("HGETALL", keys.part(crawl_id, "stats")).items()}
        )
    return dict(counters)
