"""The fleet's gate, as a limiter for an application's own requests."""

import time

from ...settings.errors import RateLimited
from ...settings.spec import Spec
from ..urls.domains import domain_of
from .client import RedisClient


class FleetLimiter:
    """Spaces requests to a domain by `delay`, or by a stricter delay of a crawl that is on it. Thread-safe."""

    def __init__(self, redis: RedisClient, delay: float, wait: bool) -> None:
        self._redis = redis
        self._delay_ms = round(Spec.check({"delay": delay}).delay * 1000)
        self._wait = wait

    def allow(self, key: str) -> None:
        """Returns once a request to the host `key` may start; without `wait`, raises RateLimited if that is not now."""
        domain = domain_of(key.lower().strip("[]"))
        while True:
            allowed, milliseconds = self._redis.shard_of(domain).run(
                "allow", domain=domain, party=f"limiter {self._delay_ms}", delay=self._delay_ms, waits=self._wait
            )
            if not allowed and not self._wait:
                raise RateLimited(key, milliseconds / 1000)
            time.sleep(milliseconds / 1000)
            if allowed:
                return
