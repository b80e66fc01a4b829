"""A worker process's way into the stages. It holds each batch, and puts it back if the stage cannot be finished."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from ...settings.errors import BadInput, Error, NotFound, Unavailable
from ..common.exceptions import describe, is_page_error
from ..common.log import log
from ..common.outages import is_outage
from ..frontier.batches import Batch, FetchBatch, LeaseExpired, Ticket
from ..frontier.client import RedisClient
from ..spider import Spider
from ..stages.close import MAX_FAULTS, Notify, close_crawl
from ..stages.context import CrawlContext
from ..stages.fetch.batch import Fetching
from ..stages.open import adopt_options, open_batch
from ..stages.parse.page import parse_batch
from ..stages.store.batch import store_batch
from .contexts import ContextCache, MissingCode
from .renewer import LeaseRenewer

MAX_ERRORS = 3
_LONGEST_WAIT = 15
_LACKING_WAIT = 0.2


@contextmanager
def _boundary(stage: str) -> Iterator[None]:
    """Redis holds the truth, so work that is dropped here comes back when its lease lapses."""
    try:
        yield
    except NotFound:
        pass
    except LeaseExpired:
        log("lease-lost", logging.WARNING, stage=stage)
    except Error as error:
        log("stage-dropped", logging.WARNING, stage=stage, error=error)


class Engine:
    def __init__(self, redis: RedisClient, spiders: Mapping[str, type[Spider]], notify: Notify) -> None:
        self._redis = redis
        self._notify = notify
        self._runs = ContextCache(redis, spiders)
        self._keeper: LeaseRenewer = LeaseRenewer(redis, lambda: self._runs.tidy(self._keeper.holds_any_of))
        self.draining = False
        """Once set, each fetch batch ends after its present request."""

    def fetch(self, ticket_text: str, pins: Collection[str]) -> str | None:
        """Returns the batch to parse, if there is one. `pins` are the domains that are pinned to this worker."""
        ticket = Ticket.read(ticket_text)
        with _boundary("fetch"):
            try:
                self._runs.spider_class(ticket.crawl)
            except MissingCode:
                self._redis.run("return_ticket", ticket=ticket_text, crawl=ticket.crawl, wait=_LACKING_WAIT * 1000)
                return None
            batch = FetchBatch(self._redis, ticket, ticket.domain in pins)
            fetching = Fetching(self._runs, batch, self._keeper.departures, lambda: self.draining)
            with self._keeper.keeping(batch, fetching.tend):
                try:
                    return fetching.work()
                except BaseException as error:
                    said = self._report("fetch", ticket.crawl, error)
                    time.sleep(1 if is_outage(error) else 0)
                    batch.put_back(said, fatal=not is_outage(error))
        return None

    def parse(self, batch_id: str) -> bool:
        """Returns whether the batch is now for `store`."""
        return self._work("parse", batch_id, lambda batch: parse_batch(self._run(batch), batch))

    def store(self, batch_id: str) -> None:
        self._work("store", batch_id, lambda batch: store_batch(self._run(batch), batch))

    def open(self, batch_id: str) -> None:
        self._work("open", batch_id, self._open)

    def close(self, batch_id: str) -> None:
        self._work(
            "close", batch_id, lambda batch: close_crawl(self._redis, batch, lambda: self._run(batch), self._notify)
        )

    def shut_down(self) -> None:
        self._runs.close()

    def _run(self, batch: Batch) -> CrawlContext:
        run = self._runs.get(batch.crawl, batch.revision)
        run.catch_up(batch.marks, batch.epoch)
        return run

    def _open(self, batch: Batch) -> None:
        if batch.faults >= MAX_FAULTS:
            raise BadInput(f"{batch.faults} workers died while opening it")
        if not batch.opened:
            batch.revision = adopt_options(self._redis, batch.crawl, self._runs.spider_class(batch.crawl))
        open_batch(self._run(batch), batch)

    def _work(self, stage: str, batch_id: str, work: Callable[[Batch], None]) -> bool:
        with _boundary(stage):
            if batch := Batch.hold(self._redis, batch_id, stage):
                with self._keeper.keeping(batch):
                    try:
                        work(batch)
                        return True
                    except MissingCode:
                        batch.put_back(_LACKING_WAIT)
                    except BaseException as error:
                        said = self._report(stage, batch.crawl, error)
                        is_final = isinstance(error, BadInput) or batch.errors + 1 >= MAX_ERRORS
                        wait = min(_LONGEST_WAIT, 2 ** min(batch.errors, 10) / 2)
                        batch.put_back(wait, said, fatal=is_final and not is_outage(error, batch.errors))
        return False

    def _report(self, stage: str, crawl_id: str, error: BaseException) -> str:
        """Logs an error of a whole stage, or raises again one that is no stage's to handle."""
        if isinstance(error, LeaseExpired) or not (is_page_error(error) or isinstance(error, Unavailable)):
            raise error
        self._redis.crawl_record(crawl_id)  # raises if the crawl is gone, or Redis is
        said = f"{stage}: {describe(error)}"
        log("stage-failed", logging.ERROR, crawl=self._runs.name(crawl_id), error=said)
        return said
