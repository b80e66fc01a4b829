"""Tells a gate when a request left, if its answer is slow. The delay counts from then, so the next need not wait."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ....settings.errors import Unavailable
from ...frontier.batches import FetchBatch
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

    def __init__(self) -> None:
        self._leases: dict[FetchBatch, Lease] = {}
        self._any = threading.Event()

    @contextmanager
    def watching(self, batch: FetchBatch, lease: Lease) -> Iterator[None]:
        if lease.delay:
            self._leases[batch] = lease
            self._any.set()
        try:
            yield
        finally:
            self._leases.pop(batch, None)

    def confirm(self) -> None:
        """Reports the requests whose gates need to know by now. It waits while there is nothing to watch."""
        self._any.clear()
        if not self._leases:
            self._any.wait()
        now, by_shard = time.monotonic(), defaultdict(list)
        for batch, lease in list(self._leases.items()):
            sent_at = lease.sent_at and lease.sent_at()
            if sent_at is not None and now - sent_at >= max(0, lease.delay / 1000 - _NOTICE):
                by_shard[batch.redis].append((batch.id, lease.serial, sent_at))
                lease.sent_at = None
        for shard, sent in by_shard.items():
            now = time.monotonic() + shard.one_way / 1000
            requests = [_Sent(batch_id, serial, int((now - at) * 1000)) for batch_id, serial, at in sent]
            with suppress(Unavailable):
                shard.reserved.run("confirm", requests=requests)
