"""Keeps a process's leases alive while its slots are busy."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...settings.errors import NotFound, Unavailable
from ..common.exceptions import describe
from ..common.log import log
from ..frontier.batches import Batch, FetchBatch
from ..frontier.client import RedisClient
from ..stages.fetch.send_times import LOOK_EVERY, SendTimeReporter

_RENEW_EVERY = 2.0
_TEND_EVERY = 0.25


class LeaseRenewer:
    """`tidy` is called every few seconds. The threads start with the first batch, and so after any fork."""

    def __init__(self, redis: RedisClient, tidy: Callable[[], None]) -> None:
        self._redis = redis
        self._held: dict[Batch | FetchBatch, Callable[[], None] | None] = {}
        self.departures = SendTimeReporter(redis)
        # Each has a thread of its own: the last two can wait on a checkpoint or a database, and renewing must not.
        self._chores = [
            (_RENEW_EVERY, self._renew),
            (LOOK_EVERY, self.departures.confirm),
            (_TEND_EVERY, self._tend),
            (_RENEW_EVERY, tidy),
        ]

    @contextmanager
    def keeping(self, batch: Batch | FetchBatch, tend: Callable[[], None] | None = None) -> Iterator[None]:
        chores, self._chores = self._chores, []
        for chore in chores:
            threading.Thread(target=_repeat, args=chore, name="celeriac-keeper", daemon=True).start()
        self._held[batch] = tend
        try:
            yield
        finally:
            del self._held[batch]

    def holds_any_of(self, crawl_id: str) -> bool:
        return any(batch.crawl == crawl_id for batch in list(self._held))

    def _renew(self) -> None:
        if batches := {batch.id: batch.owner for batch in list(self._held)}:
            self._redis.run("renew", batches=batches)

    def _tend(self) -> None:
        for tend in filter(None, list(self._held.values())):
            _try(tend)


def _repeat(pause: float, chore: Callable[[], None]) -> None:
    while True:
        time.sleep(pause)
        _try(chore)


def _try(chore: Callable[[], None]) -> None:
    try:
        chore()
    except (Unavailable, NotFound):
        pass  # the slots meet the same, and say so
    except Exception as error:
        log("keeper-failed", logging.ERROR, error=describe(error))
