"""Lists the URLs that failed or were skipped."""

from collections.abc import Iterator
from typing import NamedTuple

from ..features.registry import Features
from ..frontier import failures, keys
from ..frontier.client import RedisClient
from ..frontier.failures import Failure
from ..frontier.spread import pieces_of
from .view import view_of


class ListedFailure(NamedTuple):
    """A failure before the features have added to it, which can take a round trip to Redis for each."""

    failure: Failure
    fingerprint: bytes
    features: Features

    def described(self) -> Failure:
        failure = self.failure
        for describe_failure in self.features.describe_failure if self.fingerprint else ():
            failure = describe_failure(failure, self.fingerprint)
        return failure


def list_failures(redis: RedisClient, crawl_id: str, skipped: bool) -> Iterator[ListedFailure]:
    """Yields the failures and, with `skipped`, the skips too, in no order."""
    for shard, _ in pieces_of(redis, crawl_id):
        _, features = view_of(shard, crawl_id)
        for part in ("failures", "skips") if skipped else ("failures",):
            for fingerprint, listing in shard.scan(keys.part(crawl_id, part)):
                yield ListedFailure(failures.read(listing)[0], fingerprint, features)
        for more_skips in features.more_skips if skipped else ():
            yield from (ListedFailure(skip, b"", features) for skip in more_skips())


def read_failures(redis: RedisClient, crawl_id: str, skipped: bool) -> Iterator[Failure]:
    return (each.described() for each in list_failures(redis, crawl_id, skipped))
