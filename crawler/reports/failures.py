"""The URLs that failed or were skipped, and the pages that link to them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator

from ..frontier import failures, keys
from ..frontier.client import RedisClient
from ..frontier.failures import Failure
from ..frontier.options import StoredOptions
from ..frontier.seen import SeenKeys


class _Referrers:
    """A link that redirects to a broken URL is broken too."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._key = keys.part(crawl_id, "referrers")
        self._senders = defaultdict(list)
        for sender, target in redis.scan(keys.part(crawl_id, "redirects")):
            self._senders[target[:8]].append(sender)

    def of(self, *fingerprints: bytes) -> list[str]:
        links, pending = set(), list(fingerprints)
        while pending:
            if (link := pending.pop()) not in links:
                links.add(link)
                pending += self._senders.get(link, ())
        rows = (row for link in links for row in self._redis.members(self._key, b"[" + link, b"(" + link + b"\xff"))
        return sorted({row[8:].decode() for row in rows})


def read_failures(redis: RedisClient, crawl_id: str, skipped: bool) -> Iterator[Failure]:
    """In no order, and read in parts."""
    spec = StoredOptions.read(redis, crawl_id).spec()
    referrers, seen = _Referrers(redis, crawl_id) if spec.check_links else None, SeenKeys(spec)
    for part in ("failures", "skips") if skipped else ("failures",):
        for fingerprint, listing in redis.scan(keys.part(crawl_id, part)):
            failure = failures.read(listing)[0]
            if referrers:
                pages = referrers.of(fingerprint, seen.fingerprint(failure.redirected_from or failure.url))
                failure = dataclasses.replace(failure, referrers=pages)
            yield failure
