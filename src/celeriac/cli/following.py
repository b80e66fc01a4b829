"""Follows a crawl to its end: writes its files, shows its progress, and handles Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from typing import NoReturn

from ..crawler.control.crawl import Crawl
from ..crawler.control.exporter import Exported, Exporter, read_min_items
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.webhooks import wait_for_webhooks
from ..crawler.reports.telemetry import Hub
from ..crawler.reports.verdict import exit_status
from ..crawler.sinks.targets import STDOUT
from ..private.fleet import PrivateFleet
from ..settings.errors import Error, NotFound
from .plan import Plan
from .progress import Progress
from .show import say
from .summary import summarise
from .target import OUTAGE_SECONDS, spool_path


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a crawl as Ctrl-C does."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class Follower:
    """Runs a writer thread for each file, and shows the crawl's progress meanwhile."""

    def __init__(self, redis: RedisClient, crawl: Crawl, plan: Plan, fleet: PrivateFleet | None) -> None:
        self._redis = redis
        self._crawl = crawl
        self._plan = plan
        self._fleet = fleet
        self._progress = Progress()
        self._stop_writing = threading.Event()
        if not fleet:
            redis.patience = OUTAGE_SECONDS

    def follow(self) -> int:
        """Returns the exit status, once the crawl has stopped or the user has interrupted it."""
        try:
            with _sigterm_as_interrupt():
                return self._follow()
        except NotFound:
            raise Error(f"{self._crawl.name} was deleted while it ran") from None

    def _follow(self) -> int:
        plan, interrupt = self._plan, None
        with ThreadPoolExecutor(len(plan.files) or 1) as pool:
            writers = [pool.submit(self._write, target) for target in plan.files]
            try:
                self._watch(writers)
            except KeyboardInterrupt as error:
                interrupt = error
                self._drain()
            finally:
                self._stop_writing.set()
                self._progress.end()
        for writer in writers:
            if problem := writer.exception():
                self._drain()
                raise problem
        status = self._crawl.status()
        kept = [target for target, writer in zip(plan.files, writers, strict=True) if writer.result().kept]
        summarise(self._redis, status, plan, self._progress.seconds, kept)
        if interrupt:
            return 128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT)
        # Status 0 promises that the files are this crawl's.
        return exit_status(status, read_min_items(self._redis, status.id), plan.launch.fail_on) or int(bool(kept))

    def _write(self, target: str) -> Exported:
        spool = spool_path(self._plan.launch, self._crawl.id)
        exporter = Exporter(self._redis, self._crawl.id, target, spool, resume=True, fail_on=self._plan.launch.fail_on)
        around_write = self._progress.out_of_the_way if target == STDOUT else nullcontext
        return exporter.run(True, self._stop_writing, around_write)

    def _watch(self, writers: list[Future[Exported]]) -> None:
        for snapshot in Hub(self._redis, self._crawl.id).snapshots():
            self._progress.show(snapshot)
            if self._fleet:
                self._fleet.check()
            if any(writer.done() and writer.exception() for writer in writers):
                return
        # A shared fleet goes on trying after this command has ended.
        wait_for_webhooks(self._redis, self._crawl.id, first_try_only=not (self._fleet or self._plan.launch.fail_on))

    def _drain(self) -> None:
        """Pauses a private fleet's crawl, and lets its requests in flight end."""
        if self._fleet:
            self._progress.end()
            with suppress(KeyboardInterrupt):
                self._fleet.drain(
                    lambda: say("Finishing the requests in flight (Ctrl-C again leaves them for next time)")
                )
