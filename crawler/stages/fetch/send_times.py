"""Tells a gate when a request left, if its answer is slow. The delay counts from then, so the next need not wait."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ...frontier.client import RedisClient
from ...frontier.leases import Lease
from ...frontier.packing import Record

LOOK_EVERY = 0.025
_NOTICE = 0.15
"""How long before a delay ends the gate must know, for the next request to start on time."""


class _Sent(Record):
    batch: str
    serial: int
    sent_ago: int


class SendTimeReporter:
    """Watches the requests that are in flight on domains with a delay."""

    def __init__(self, redis: RedisClient) -> None:
        self._redis = redis
        self._leases: dict[str, Lease] = {}
        self._any = threading.Event()

    @contextmanager
    def watching(self, batch_id: str, lease: Lease) -> Iterator[None]:
        if lease.delay:
            self._leases[batch_id] = lease
            self._any.set()
        try:
            yield
        finally:
            self._leases.pop(batch_id, None)

    def confirm(self) -> None:
        """Reports the requests whose gates need to know by now. It waits while there is nothing to watch."""
        self._any.clear()
        if not self._leases:
            self._any.wait()
        now, requests = time.monotonic(), []
        for batch_id, lease in list(self._leases.items()):
            sent_at = lease.sent_at and lease.sent_at()
            if sent_at is not None and now - sent_at >= max(0, lease.delay / 1000 - _NOTICE):
                requests.append(_Sent(batch_id, lease.serial, int((now - sent_at) * 1000)))
                lease.sent_at = None
        if requests:
            self._redis.run("confirm", requests=requests)
