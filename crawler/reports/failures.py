"""Lists the URLs that failed or were skipped."""

from collections.abc import Iterator

from ..frontier import failures, keys
from ..frontier.client import RedisClient
from ..frontier.failures import Failure
from ..frontier.spread import pieces_of
from .view import view_of


def read_failures(redis: RedisClient, crawl_id: str, skipped: bool) -> Iterator[Failure]:
    """Yields the failures and, with `skipped`, the skips too, in no order."""
    for shard, _ in pieces_of(redis, crawl_id):
        _, features = view_of(shard, crawl_id)
        for part in ("failures", "skips") if skipped else ("failures",):
            for fingerprint, listing in shard.scan(keys.part(crawl_id, part)):
                failure = failures.read(listing)[0]
                for describe_failure in features.describe_failure:
                    failure = describe_failure(failure, fingerprint)
                yield failure
        for more_skips in features.more_skips if skipped else ():
            yield from more_skips()
