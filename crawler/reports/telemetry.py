"""The one path from the workers' counters to whatever draws them."""

import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from celeriac.crawler.frontier.store import Store
from celeriac.crawler.reports.status import Status, read_status

INTERVAL = 0.5
_RATE_WINDOW = 5.0


class Snapshot(NamedTuple):
    status: Status
    rate: float
    """Pages a second, over the last few seconds."""
    at: float
    """By `time.monotonic`."""


def wait_for_stop(store: Store, crawl_id: str, timeout: float | None) -> bool:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (record := store.crawl_record(crawl_id))["state"] != "stopped":
        if (left := deadline - time.monotonic()) <= 0:
            return False
        time.sleep(min(left, 0.01 if record["state"] == "stopping" else 0.05))
    return True


class Hub:
    """Takes a crawl's snapshots, and keeps the last `history` of them."""

    def __init__(self, store: Store, crawl_id: str, history: int = 20) -> None:
        self._store = store
        self._crawl_id = crawl_id
        self.history: deque[Snapshot] = deque(maxlen=history)

    def take(self) -> Snapshot:
        status, now = read_status(self._store, self._crawl_id), time.monotonic()
        before = next((each for each in self.history if now - each.at <= _RATE_WINDOW), None)
        rate = max(0, _pages(status) - _pages(before.status)) / (now - before.at) if before else 0.0
        self.history.append(Snapshot(status, rate, now))
        return self.history[-1]

    def snapshots(self) -> Iterator[Snapshot]:
        """One every half second. The last is of the stopped crawl."""
        while (snapshot := self.take()).status.state != "stopped":
            yield snapshot
            wait_for_stop(self._store, self._crawl_id, snapshot.at + INTERVAL - time.monotonic())
        yield snapshot


def _pages(status: Status) -> int:
    return status.pages + status.stats.pages_unchanged
