"""Lets a process's slots ask for their leases in one call. Starting a script costs Redis more than a lease does."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from .client import RedisClient
from .leases import LeaseRequest

_LONGEST_GATHERING = 0.1


def ask(redis: RedisClient, crawl_id: str, requests: list[LeaseRequest]) -> list[Any]:
    """Returns the reply to each request."""
    now = time.monotonic()
    for request in requests:
        if request.report.sent_ago is not None:
            request.report.sent_ago += redis.one_way + int((now - request.made) * 1000)
    replies: list[Any] = redis.run("lease", crawl=crawl_id, requests=requests)
    return replies


@dataclass
class _Call:
    requests: list[LeaseRequest] = field(default_factory=list)
    replies: Future[list[Any]] = field(default_factory=Future)


class SharedCalls:
    """The calls for one crawl on one shard. One is under way at a time, and the next gathers requests meanwhile."""

    _all: "WeakValueDictionary[tuple[RedisClient, str], SharedCalls]" = WeakValueDictionary()

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._lock = threading.Lock()
        self._turn = threading.Lock()
        self._next = _Call()

    @classmethod
    def of(cls, redis: RedisClient, crawl_id: str) -> "SharedCalls":
        return cls._all.setdefault((redis, crawl_id), cls(redis, crawl_id))

    def ask(self, request: LeaseRequest, spare_seconds: float) -> Any:
        """Returns the request's reply. A slot with time to spare waits that long for others to join it."""
        with self._lock:
            call, place = self._next, len(self._next.requests)
            call.requests.append(request)
        if place == 0:
            self._make(call, min(spare_seconds, _LONGEST_GATHERING))
        return call.replies.result()[place]

    def _make(self, call: _Call, gathering: float) -> None:
        time.sleep(gathering)
        with self._turn:
            with self._lock:
                self._next = _Call()
            try:
                call.replies.set_result(ask(self._redis, self._crawl_id, call.requests))
            except BaseException as error:
                call.replies.set_exception(error)
