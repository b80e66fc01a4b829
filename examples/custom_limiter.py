"""A limiter of your own: a token bucket for each host, which allows a short burst and then a steady rate.

A limiter is any object whose `allow(key)` returns or raises `celeriac.RateLimited`. This one counts within one
process; `client.limiter()` counts for a whole fleet. To watch it, with `celeriac demo --serve` running:

    python examples/custom_limiter.py http://127.0.0.1:8765/
"""

import sys
import threading
import time
from collections.abc import Callable

import requests

import celeriac


class TokenBucket:
    """Each host gets `rate` requests a second, and can save up `burst` of them."""

    def __init__(self, rate: float, burst: int, clock: Callable[[], float] = time.monotonic) -> None:
        if not (rate > 0 and burst >= 1):
            raise ValueError("rate must be above 0, and burst at least 1")
        self._rate = rate
        self._burst = burst
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}
        """By host: its tokens, and when they were counted. It grows with the number of hosts."""
        self._lock = threading.Lock()

    def allow(self, key: str) -> None:
        # Every thread that uses the session calls this, and two of them must not take the same token.
        with self._lock:
            now = self._clock()
            tokens, then = self._buckets.get(key, (self._burst, now))
            tokens = min(self._burst, tokens + (now - then) * self._rate)
            if tokens < 1:
                raise celeriac.RateLimited(key, retry_after=(1 - tokens) / self._rate)
            self._buckets[key] = (tokens - 1, now)


def main(url: str) -> None:
    adapter = celeriac.LimitedAdapter(TokenBucket(rate=2, burst=3))
    with requests.Session() as session:
        session.mount("http://", adapter)
        session.mount("https://", adapter)
        sent = 0
        while sent < 5:
            try:
                print(session.get(url, timeout=30).status_code, url)
                sent += 1
            except celeriac.RateLimited as refusal:
                print(f"{refusal}; waiting {refusal.retry_after:.2f} s")
                time.sleep(refusal.retry_after or 0)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: python {sys.argv[0]} URL")
    main(sys.argv[1])
