"""The one path from the workers' counters to whatever draws them: a hub takes snapshots, and observers get them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ..common.log import log
from ..frontier.client import RedisClient
from .status import Status, read_status

INTERVAL = 0.5
HISTORY = 300
"""Seconds."""
_RATE_WINDOW = 5.0


@dataclass(frozen=True)
class Snapshot:
    status: Status
    rate: float
    """Pages a second, over the last few seconds."""
    at: float
    """By `time.monotonic`."""


Observer = Callable[[Snapshot], object]


class Point(NamedTuple):
    """What is remembered of a snapshot."""

    at: float
    pages: int
    rate: float
    queued: int


def wait_for_stop(redis: RedisClient, crawl_id: str, timeout: float | None) -> bool:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (record := redis.crawl_record(crawl_id))["state"] != "stopped":
        if (left := deadline - time.monotonic()) <= 0:
            return False
        time.sleep(min(left, 0.01 if record["state"] == "stopping" else 0.05))
    return True


def rate_after(history: deque[Point], at: float, pages: int) -> float:
    """Measured from the oldest point in the window or, for an observer that looks seldom, from the last one."""
    if not history:
        return 0.0
    before = next((point for point in history if at - point.at <= _RATE_WINDOW), history[-1])
    return max(0, pages - before.pages) / (at - before.at) if at > before.at else before.rate


class Hub:
    """Takes a crawl's snapshots, and remembers their course. Any thread may use it."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._lock = threading.RLock()
        self._history: deque[Point] = deque()
        self._last: Snapshot | None = None

    def take(self) -> Snapshot:
        with self._lock:
            status, now = read_status(self._redis, self._crawl_id), time.monotonic()
            pages = status.pages + status.stats.pages_unchanged
            rate = 0.0 if status.state == "stopped" else rate_after(self._history, now, pages)
            # A stopped crawl keeps its last minutes, for whoever comes to look later.
            if status.state != "stopped":
                self._remember(Point(now, pages, rate, status.queued))
            elif self._last and self._last.status.state != "stopped":
                stopped = max(self._last.at, now - self._seconds_since(status.finished_at))
                self._remember(Point(stopped, pages, rate, status.queued))
            self._last = Snapshot(status, rate, now)
            return self._last

    def _seconds_since(self, timestamp: str | None) -> float:
        return max(0, self._redis.now() / 1000 - datetime.fromisoformat(timestamp).timestamp()) if timestamp else 0

    def _remember(self, point: Point) -> None:
        self._history.append(point)
        while point.at - self._history[0].at > HISTORY:
            self._history.popleft()

    def latest(self) -> Snapshot:
        """At most half a second old, so that any number of viewers cost Redis as much as one."""
        with self._lock:
            return self._last if self._last and time.monotonic() - self._last.at < INTERVAL else self.take()

    def history(self) -> list[Point]:
        with self._lock:
            return list(self._history)

    def snapshots(self) -> Iterator[Snapshot]:
        """One every half second. The last is of the stopped crawl."""
        while (snapshot := self.take()).status.state != "stopped":
            yield snapshot
            wait_for_stop(self._redis, self._crawl_id, snapshot.at + INTERVAL - time.monotonic())
        yield snapshot

    def run(self, *observers: Observer) -> Snapshot:
        """Hands each snapshot to each observer, and returns the last."""
        for snapshot in self.snapshots():
            for observer in observers:
                observer(snapshot)
        return snapshot


class LogObserver:
    """Logs `action=progress` when a crawl's state changes, and `every` so many seconds until it has stopped."""

    def __init__(self, every: float = 10) -> None:
        self._every = every
        self._logged: Snapshot | None = None

    def __call__(self, snapshot: Snapshot) -> None:
        status, last = snapshot.status, self._logged
        is_same = last and (last.status.id, last.status.state) == (status.id, status.state)
        if last and is_same and (status.state == "stopped" or snapshot.at - last.at < self._every):
            return
        self._logged = snapshot
        log(
            "progress",
            crawl=status.name,
            state=status.state,
            reason=status.reason,
            pages=status.pages,
            rate=round(snapshot.rate, 1),
            queued=status.queued,
            failed=sum(status.failed.values()),
            items=status.stats.items_scraped,
            waiting_on=status.waiting_on,
            warnings=",".join(status.warning_kinds) or None,
        )
