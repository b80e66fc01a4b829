"""A worker process's way into the stages. It holds each batch, and puts it back if the stage cannot be finished."""

import logging
import mmap
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from ...settings.errors import BadInput, Error, NotFound, Unavailable
from ..common.exceptions import diagnose, is_page_error
from ..common.hook_timer import HookInterrupted, HookTimeout, set_hook_timeout
from ..common.log import log
from ..common.outages import is_outage
from ..frontier.batches import Batch, FetchBatch, KeepBatch, LeaseExpired
from ..frontier.client import RedisClient
from ..frontier.dispatch import take_from_standby
from ..frontier.leases import Lease, Ticket
from ..spider import Spider
from ..spiders.discovery import MissingCode
from ..stages.close import MAX_FAULTS, Notify, close_crawl
from ..stages.fetch.batch import FetchLoop
from ..stages.fleet_context import FleetContext
from ..stages.open import adopt_options, open_batch
from ..stages.parse.batch import parse_batch
from ..stages.store.batch import store_batch
from .contexts import ContextCache
from .renewer import LeaseRenewer
from .replacement import Replacement
from .stalls import StallWatcher

MAX_ERRORS = 3
_LONGEST_WAIT = 15
_MISSING_CODE_WAIT = 0.2
_STANDBY_SECONDS = 2


@contextmanager
def _dropping_errors(stage: str) -> Iterator[None]:
    """Ends a task quietly when Redis or its batch is gone. The work comes back when its lease expires."""
    try:
        yield
    except NotFound:
        pass
    except LeaseExpired:
        log("lease-lost", logging.WARNING, stage=stage)
    except Error as error:
        log("stage-dropped", logging.WARNING, stage=stage, error=error)


class SharedFlag:
    """A flag that a process shares with the children that it forks."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 1)

    def set(self) -> None:
        self._memory[0] = 1

    def is_set(self) -> bool:
        return bool(self._memory[0])


class Engine:
    """Has one method for each Celery task. All of a process's slots share it.

    Tickets and batches come and go labelled with their shard.

    Once `draining` is set, each fetch batch ends after its present request, and slow hooks are given up.
    """

    def __init__(
        self,
        redis: RedisClient,
        spiders: Mapping[str, type[Spider]],
        notify: Notify,
        draining: SharedFlag,
        replacement: Replacement,
    ) -> None:
        self._redis = redis
        self._notify = notify
        self._draining = draining
        self._replacement = replacement
        self._is_ending = False
        self._kept: dict[str, Batch] = {}
        self._contexts = ContextCache(redis, spiders)
        self._stalls = StallWatcher(redis.reserved, replacement, self._is_draining)
        jobs = self._close_idle, self._stalls.check, replacement.show_life, self._replace_if_needed
        self._renewer = LeaseRenewer(*jobs)

    def fetch(self, labelled: str, pins: Collection[str], keep: KeepBatch | None = None) -> str | None:
        """Returns the batch to parse, if there is one. `pins` are the domains that are pinned to this worker."""
        shard, ticket_text = self._redis.unlabel(labelled)
        ticket = Ticket.read(ticket_text)
        with _dropping_errors("fetch"):
            try:
                self._contexts.spider_class(ticket.crawl)
            except MissingCode:
                shard.run("return_ticket", ticket=ticket_text, crawl=ticket.crawl, wait=_MISSING_CODE_WAIT * 1000)
                return None
            if not self._is_ending:
                batch = FetchBatch(shard, ticket, ticket.domain in pins, keep)
                return self._stalls.run(batch, "fetch", lambda: self._fetch(batch), partial(self._go_on_after, "fetch"))
        return None

    def parse(self, batch_id: str) -> bool:
        """Returns whether the batch is now for `store`."""
        return self._work("parse", batch_id, lambda batch: parse_batch(self._context(batch), batch))

    def store(self, batch_id: str) -> None:
        self._work("store", batch_id, lambda batch: store_batch(self._context(batch), batch))

    def open(self, batch_id: str) -> None:
        self._work("open", batch_id, self._open)

    def close(self, batch_id: str) -> None:
        self._work(
            "close", batch_id, lambda batch: close_crawl(self._redis, batch, lambda: self._context(batch), self._notify)
        )

    def work_through(self, stage: str, name: str, pins: Collection[str]) -> None:
        """Takes a small batch through all of its stages, and then, for a while, those that are on standby."""
        shard, until = self._redis.unlabel(name)[0], time.monotonic() + _STANDBY_SECONDS
        with _dropping_errors(stage):
            while True:
                self._run_chain(stage, name, pins)
                if self._is_draining() or time.monotonic() > until or not (message := take_from_standby(shard)):
                    return
                stage, name = message.stage, shard.label(message.ticket or message.batch or "")

    def _run_chain(self, stage: str, name: str, pins: Collection[str]) -> None:
        if stage == "fetch":
            self._go_on_after("fetch", self.fetch(name, pins, self._keep))
        elif stage == "parse":
            self._go_on_after("fetch", name)
        else:
            {"store": self.store, "open": self.open, "close": self.close}[stage](name)

    def _keep(self, batch: Batch) -> None:
        self._kept[batch.id] = batch

    def shut_down(self) -> None:
        self._is_ending = True
        self._stalls.wait_for_batches(background_only=True)
        self._contexts.close()
        self._replacement.stop_guardian()
        self._is_ending = False

    @property
    def batches_in_background(self) -> int:
        """How many batches have given up their slots, and are still being worked on."""
        return self._stalls.in_background

    def _go_on_after(self, stage: str, batch_id: str | None) -> None:
        """Runs the stages that are left, for a batch that has no chain, or whose chain ended in the background."""
        if batch_id and (stage == "parse" or (stage == "fetch" and self.parse(batch_id))):
            self.store(batch_id)

    def _is_draining(self) -> bool:
        return self._is_ending or self._draining.is_set()

    def _close_idle(self) -> None:
        self._contexts.close_idle(self._renewer.holds_any_of)

    def _replace_if_needed(self) -> None:
        if (reason := self._replacement.reason()) and not self._is_draining():
            self._is_ending = True
            self._stalls.wait_for_batches()
            if not self._draining.is_set():
                self._replacement.replace(reason)

    def _context(self, batch: Batch) -> FleetContext:
        context = self._contexts.get(batch.crawl, batch.state.revision, batch.state.opened).on(batch.redis)
        context.catch_up(batch.state.marks, batch.state.epoch)
        set_hook_timeout(context.spec.hook_timeout)
        return context

    def _open(self, batch: Batch) -> None:
        if batch.state.faults >= MAX_FAULTS:
            raise BadInput(f"{batch.state.faults} workers died while opening it")
        if not batch.state.opened:
            batch.state.revision = adopt_options(self._redis, batch.crawl, self._contexts.spider_class(batch.crawl))
        open_batch(self._context(batch), batch)

    def _fetch(self, batch: FetchBatch) -> str | None:
        def context_for(lease: Lease) -> FleetContext:
            context = self._contexts.get(batch.crawl, lease.revision).on(batch.redis)
            context.catch_up(lease.marks)
            set_hook_timeout(context.spec.hook_timeout)
            return context

        loop = FetchLoop(batch, context_for, self._renewer.send_times, self._is_draining)
        with _dropping_errors("fetch"), self._renewer.renewing(batch, loop.hand_on_if_stalled):
            try:
                return (new := loop.run()) and batch.redis.label(new)
            except HookInterrupted:
                batch.put_back(None, fatal=False)
            except BaseException as error:
                said = self._report("fetch", batch.crawl, error)
                time.sleep(1 if is_outage(error) else 0)
                batch.put_back(said, fatal=not is_outage(error))
        return None

    def _work(self, stage: str, batch_id: str, work: Callable[[Batch], None]) -> bool:
        """Holds the batch while `work` runs, and returns whether that went through."""
        shard, own_id = self._redis.unlabel(batch_id)
        with _dropping_errors(stage):
            batch = self._kept.pop(own_id, None)
            if batch or (not self._is_ending and (batch := Batch.take(shard, own_id, stage))):
                hold = partial(self._work_on, batch, stage, work)
                return bool(self._stalls.run(batch, stage, hold, lambda _: self._go_on_after(stage, batch_id)))
        return False

    def _work_on(self, batch: Batch, stage: str, work: Callable[[Batch], None]) -> bool:
        with _dropping_errors(stage), self._renewer.renewing(batch):
            try:
                work(batch)
                return True
            except (MissingCode, HookInterrupted):
                batch.put_back(_MISSING_CODE_WAIT)
            except BaseException as error:
                said, errors = self._report(stage, batch.crawl, error), batch.state.errors
                is_hopeless = isinstance(error, BadInput) or (isinstance(error, HookTimeout) and stage == "open")
                is_final = is_hopeless or errors + 1 >= MAX_ERRORS
                wait = min(_LONGEST_WAIT, 2 ** min(errors, 10) / 2)
                batch.put_back(wait, said, fatal=is_final and not is_outage(error, errors))
        return False

    def _report(self, stage: str, crawl_id: str, error: BaseException) -> str:
        """Logs an error of a whole stage and returns its message, or raises again one that is no stage's to handle."""
        if isinstance(error, LeaseExpired) or not (is_page_error(error) or isinstance(error, Unavailable)):
            raise error
        self._redis.crawl_record(crawl_id)  # raises if the crawl is gone, or Redis is
        said, trace = diagnose(error, crawl_id)
        log("stage-failed", logging.ERROR, trace, crawl=self._contexts.name(crawl_id), error=f"{stage}: {said}")
        return f"{stage}: {said}"
