"""A few of a crawl's items and failures, cut short enough to show."""

import itertools
import json
from dataclasses import dataclass

from ..crawler.frontier import failures, keys, log
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.failures import Failure

_ITEMS = 10
_FAILURES = 5
_FAILURES_READ = 200
_LONGEST = 300


@dataclass(frozen=True)
class ItemSample:
    url: str
    summary: str
    """Its title or, if it has none, its other fields."""


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def sample_of(item_json: bytes) -> ItemSample:
    item = json.loads(item_json)
    url = item.pop("url") if isinstance(item.get("url"), str) else ""
    title = item.get("title")
    return ItemSample(
        _cut(url), _cut(title if title and isinstance(title, str) else json.dumps(item, ensure_ascii=False))
    )


def latest_items(redis: RedisClient, crawl_id: str) -> list[ItemSample]:
    """The newest first. It takes no cursor, so it never holds the log back."""
    # An entry can hold megabytes, and in a busy crawl one is enough.
    for entries in (1, _ITEMS + 1):  # the entry that ends a crawl has no item
        items = [item for chunk in log.latest(redis, crawl_id, entries) for _, item in reversed(chunk.items)]
        if len(items) >= _ITEMS:
            break
    return [sample_of(item) for item in items[:_ITEMS]]


def some_failures(redis: RedisClient, crawl_id: str) -> list[Failure]:
    """Failures are kept in no order, so these are the newest only while there are few."""
    scans = (shard.scan(keys.part(crawl_id, "failures")) for shard in redis.shards)
    rows = itertools.islice(itertools.chain.from_iterable(scans), _FAILURES_READ)
    found = [failures.read(listing)[0] for _, listing in rows]
    return sorted(found, key=lambda each: (each.failed_at or "", each.url), reverse=True)[:_FAILURES]
