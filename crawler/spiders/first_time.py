"""Answers `Spider.first_time` for a whole fleet, in a way that a repeated page or item gets the same answers."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..frontier.client import RedisClient

_asker: ContextVar[tuple[str, set[str] | None] | None] = ContextVar("asker", default=None)


@contextmanager
def asking_as(asker_id: str, once: bool = False) -> Iterator[None]:
    """Names the page or item that is being worked on. With `once`, it too is first only once for each key."""
    token = _asker.set((asker_id, set() if once else None))
    try:
        yield
    finally:
        _asker.reset(token)


class FirstTime:
    """Keeps, for each key, the id of the first page or item that asked about it."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._crawl_id = crawl_id

    def __call__(self, key: str) -> bool:
        asker, asked = _asker.get() or (secrets.token_hex(8), None)
        if asked is not None:
            if str(key) in asked:
                return False
            asked.add(str(key))
        first = self._redis.run("put", crawl=self._crawl_id, part="firsts", field=str(key), value=asker, if_new=True)
        return bool(first == asker.encode())
