"""A crawl's domains with their present rates, and the few of them that fit on a screen."""

import heapq
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from ..crawler.frontier.client import RedisClient
from ..crawler.reports.domains import DomainStatus, read_domains

_RATE_WINDOW = 10.0


class DomainRow(NamedTuple):
    status: DomainStatus
    rate: float | None
    """Requests a second. It takes two readings."""


class DomainPage(NamedTuple):
    rows: list[DomainRow]
    matching: int
    open_circuits: int


def trouble_of(domain: DomainStatus) -> str | None:
    """Returns what holds a domain up, unless that is only its delay."""
    if domain.waiting_on not in (None, "delay"):
        return domain.waiting_on
    return "circuit" if domain.circuit == "open" else None


ORDERS: dict[str, Callable[[DomainRow], tuple[Any, ...]]] = {
    "activity": lambda row: (not trouble_of(row.status), not row.status.queued, -row.status.requests),
    "domain": lambda row: (),
    "rate": lambda row: (-(row.rate or 0),),
    "latency": lambda row: (-(row.status.latency or 0),),
    "requests": lambda row: (-row.status.requests,),
    "errors": lambda row: (-row.status.errors,),
    "queued": lambda row: (-row.status.queued,),
}
"""What each order sorts by, before the name."""


def sort_key(order: str) -> Callable[[DomainRow], tuple[Any, ...]]:
    return lambda row: (*ORDERS[order](row), row.status.domain)


class DomainMeter:
    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._earlier: deque[tuple[float, dict[str, int]]] = deque()

    def read(self) -> list[DomainRow]:
        now = time.monotonic()
        # A scan can return a field twice.
        domains = {each.domain: each for each in read_domains(self._redis, self._crawl_id)}
        while len(self._earlier) > 1 and now - self._earlier[0][0] > _RATE_WINDOW:
            self._earlier.popleft()
        since, before = self._earlier[0] if self._earlier else (now, {})
        self._earlier.append((now, {name: each.requests for name, each in domains.items()}))
        return [
            DomainRow(each, max(0, each.requests - before.get(name, 0)) / (now - since) if now > since else None)
            for name, each in domains.items()
        ]


def page_of(rows: list[DomainRow], size: int, order: str = "activity", containing: str = "") -> DomainPage:
    matching = [row for row in rows if containing.lower() in row.status.domain]
    first = heapq.nsmallest(size, matching, key=sort_key(order))
    return DomainPage(first, len(matching), sum(row.status.circuit == "open" for row in rows))
