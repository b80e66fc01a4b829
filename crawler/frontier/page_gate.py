"""The fleet's gate, for the requests that a page makes while a browser draws it."""

from ..fetching.protocol import Turn
from .client import RedisClient
from .options import milliseconds


class PageGate:
    """A `Gate`. Unless the crawl `adapts`, only a Retry-After holds a request back."""

    def __init__(self, redis: RedisClient, adapts: bool) -> None:
        self._redis = redis
        self._adapts = adapts

    def ask(self, domain: str, reserves: bool) -> Turn:
        shard = self._redis.shard_of(domain)
        wait, is_reserved, is_crowded = shard.run("page_turn", domain=domain, adapts=self._adapts, reserves=reserves)
        return Turn(wait / 1000, bool(is_reserved), bool(is_crowded))

    def pause(self, domain: str, seconds: float) -> None:
        self._redis.shard_of(domain).run("page_turn", domain=domain, quiet=milliseconds(seconds))
