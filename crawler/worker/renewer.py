"""Keeps a process's leases alive while its slots are busy."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ...settings.errors import NotFound, Unavailable
from ..common.exceptions import log_error
from ..frontier.batches import Batch, FetchBatch
from ..frontier.client import RedisClient
from ..stages.fetch.send_times import LOOK_EVERY, SendTimeReporter

_RENEW_EVERY = 2.0
_CHECK_EVERY = 0.25


class LeaseRenewer:
    """Renews the leases of the batches that a process holds, and calls each of the `other_jobs` every second.

    Its threads start with the first batch, and so after any fork.
    """

    def __init__(self, *other_jobs: Callable[[], None]) -> None:
        self._held: dict[Batch | FetchBatch, Callable[[], None] | None] = {}
        self.send_times = SendTimeReporter()
        # Each has a thread of its own: some can wait on a checkpoint or a database, and renewing must not.
        self._jobs = [
            (_RENEW_EVERY, self._renew),
            (LOOK_EVERY, self.send_times.confirm),
            (_CHECK_EVERY, self._check),
            *((1.0, job) for job in other_jobs),
        ]

    @contextmanager
    def renewing(self, batch: Batch | FetchBatch, check: Callable[[], None] | None = None) -> Iterator[None]:
        """Renews the batch's lease while the block runs, and calls `check` a few times a second."""
        jobs, self._jobs = self._jobs, []
        for job in jobs:
            threading.Thread(target=_repeat, args=job, name="celeriac-renewer", daemon=True).start()
        self._held[batch] = check
        try:
            yield
        finally:
            del self._held[batch]

    def holds_any_of(self, crawl_id: str) -> bool:
        return any(batch.crawl == crawl_id for batch in list(self._held))

    def _renew(self) -> None:
        by_shard: dict[RedisClient, dict[str, str]] = defaultdict(dict)
        for batch in list(self._held):
            by_shard[batch.redis.reserved][batch.id] = batch.owner
        for shard, batches in by_shard.items():
            _try(partial(shard.run, "renew", batches=batches))

    def _check(self) -> None:
        for check in filter(None, list(self._held.values())):
            _try(check)


def _repeat(pause: float, job: Callable[[], None]) -> None:
    while True:
        time.sleep(pause)
        _try(job)


def _try(job: Callable[[], object]) -> None:
    try:
        job()
    except (Unavailable, NotFound):
        pass  # the slots meet the same, and say so
    except Exception as error:
        log_error("keeper-failed", logging.ERROR, error)
