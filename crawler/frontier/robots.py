"""A crawl's copies of robots.txt. Each crawl reads its own, since the answer may depend on its agent and login."""

from collections.abc import Callable

from ..parsing.robots import Robots
from . import keys
from .client import RedisClient

MAX_CRAWL_DELAY = 600
_CACHED_BYTES = 4 << 20

BodyOf = Callable[[str], bytes | None]
"""Returns an origin's robots.txt, or None if the crawl has no copy of it."""


def stored_robots(redis: RedisClient, crawl_id: str, crawl_format: int = keys.FORMAT) -> BodyOf:
    if crawl_format == 1:  # it has one copy for the fleet
        return lambda origin: redis.call("GET", keys.FORMAT_1_ROBOTS + origin)
    return lambda origin: redis.shard_of_url(origin + "/").call("HGET", keys.part(crawl_id, "robots"), origin)


class RobotsCache:
    """Parses each origin's robots.txt once in a process, for the user agent that `agent_for` says it is sent."""

    def __init__(self, body_of: BodyOf, agent_for: Callable[[str], str], delay: float) -> None:
        self.body_of = body_of
        self._agent_for = agent_for
        self._longest_delay = max(MAX_CRAWL_DELAY, delay)
        self._cache: dict[str, tuple[int | None, Robots]] = {}
        self._bytes = 0

    def parse(self, body: bytes, origin: str) -> Robots:
        return Robots(body, self._agent_for(origin))

    def rules(self, origin: str, version: int | None = None) -> Robots | None:
        """Returns the origin's rules, or None if the crawl has no copy. Another `version` has them read again."""
        cached = self._cache.get(origin)
        if cached and version in (None, cached[0]):
            return cached[1]
        if (body := self.body_of(origin)) is None:
            return None
        self._bytes += len(body) + 200
        if self._bytes > _CACHED_BYTES:
            self._cache, self._bytes = {}, len(body)
        self._cache[origin] = version, (robots := self.parse(body, origin))
        return robots

    def is_too_slow(self, robots: Robots) -> bool:
        """Tells whether the site asks for so long a delay that it is left alone: neither disobeyed, nor waited for."""
        return (robots.delay or 0) > self._longest_delay

    def refusal(self, robots: Robots, url: str) -> str | None:
        """Returns why the URL may not be fetched, or None if it may."""
        if self.is_too_slow(robots):
            return f"robots.txt asks for a Crawl-delay of {robots.delay:g} s; a delay that long lets the crawl in"
        return None if robots.allows(url) else "robots.txt disallows it"
