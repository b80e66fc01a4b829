"""The fleet's copies of robots.txt, as one crawl's user agent reads them."""

import time
from collections.abc import Callable

from ...settings.spec import Spec
from ..parsing.robots import Robots
from . import keys
from .client import RedisClient

MAX_CRAWL_DELAY = 600
_RECENT_MS = 60_000
_CACHED_BYTES = 4 << 20


class RobotsCache:
    def __init__(self, redis: RedisClient, spec: Spec, agent_for: Callable[[str], str]) -> None:
        self._redis = redis
        self._agent_for = agent_for
        self._longest_delay = max(MAX_CRAWL_DELAY, spec.delay)
        self._cache: dict[str, tuple[int, Robots]] = {}
        self._bytes = 0

    def body(self, origin: str) -> bytes | None:
        body: bytes | None = self._redis.call("GET", keys.ROBOTS + origin)
        return body

    def parse(self, body: bytes, origin: str) -> Robots:
        return Robots(body, self._agent_for(origin))

    def recent(self, origin: str) -> Robots | None:
        """For one who holds no lease, and so knows no version. A version is the time at which it expires."""
        cached, now = self._cache.get(origin), int(time.time() * 1000)
        return cached[1] if cached and cached[0] > now else self.rules(origin, now + _RECENT_MS)

    def rules(self, origin: str, version: int) -> Robots | None:
        """None if the fleet has no copy."""
        cached = self._cache.get(origin)
        if cached and cached[0] == version:
            return cached[1]
        if (body := self.body(origin)) is None:
            return None
        self._bytes += len(body) + 200
        if self._bytes > _CACHED_BYTES:
            self._cache, self._bytes = {}, len(body)
        self._cache[origin] = version, (robots := self.parse(body, origin))
        return robots

    def is_too_slow(self, robots: Robots) -> bool:
        """A site that asks for hours between requests is left alone: neither disobeyed, nor waited for."""
        return (robots.delay or 0) > self._longest_delay

    def refusal(self, robots: Robots, url: str) -> str | None:
        if self.is_too_slow(robots):
            return f"robots.txt asks for a Crawl-delay of {robots.delay:g} s; a delay that long lets the crawl in"
        return None if robots.allows(url) else "robots.txt disallows it"
