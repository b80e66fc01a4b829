"""The close task: ends a crawl. Nothing that goes wrong here may keep it from stopping."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

from .. import signals
from ..cluster.relay import settle
from ..common.clock import timestamp
from ..common.exceptions import calls_user_code, describe, diagnose, is_page_error
from ..common.hook_timer import timed
from ..common.log import log
from ..common.outages import is_outage
from ..frontier import failures
from ..frontier.batches import Batch, LeaseExpired
from ..frontier.client import RedisClient
from ..frontier.found import Found
from ..frontier.options import StoredOptions
from ..frontier.payloads import Parsed
from ..frontier.spread import pieces_of, whole_record
from ..frontier.tables import Writes
from ..frontier.webhooks import queue_webhook
from ..reports.status import read_status
from ..spider import overrides
from ..spiders.discovery import MissingCode
from .fleet_context import FleetContext
from .store.commit import admit_ahead, commit, save_items

Notify = Callable[[dict[str, Any], dict[str, Any]], None]
"""Sends a crawl's `on_finish` with its final status."""

MAX_FAULTS = 3


def close_crawl(redis: RedisClient, batch: Batch, get_context: Callable[[], FleetContext], notify: Notify) -> None:
    state, context, error, trace = batch.state, None, None, None
    try:
        if state.faults >= MAX_FAULTS:
            error = f"{state.faults} workers died while closing it"
        elif state.opened:
            context = get_context()
    except BaseException as raised:
        error, trace = _described(raised, batch)
    # Outside of the handlers, so that a database's outage is waited out and its lasting error is the crawl's.
    if context and state.reason != "error" and _store_final_items(context, batch):
        return
    if context and state.reason != "error":
        _list_final_failures(context, batch)
    try:
        if context and not _close_spider(context, batch):
            return
    except BaseException as raised:
        error, trace = _described(raised, batch)
    record = whole_record(pieces_of(redis, batch.crawl))
    if record["terms"].get("on_finish"):
        options = StoredOptions.read(redis, batch.crawl)
        status = read_status(redis, batch.crawl)
        final = dataclasses.replace(
            status,
            state="stopped",
            finished_at=timestamp(),
            error=error or status.error,
            backlog=dict.fromkeys(status.backlog, 0),
            stats=dataclasses.replace(status.stats, active_workers=0),
        )
        # Before the commit, so that a kill may repeat it but cannot lose it.
        queue_webhook(redis, record["job"], options, dataclasses.asdict(final))
        if options.on_finish:
            error = _send(notify, options.on_finish, dataclasses.asdict(final)) or error
    batch.close(error)
    settle(redis, batch.crawl)
    level, said = logging.ERROR if error or state.reason == "error" else logging.INFO, error or record.get("error")
    log("crawl-stopped", level, trace, crawl=record["name"], reason=state.reason, pages=record["pages"], error=said)


def _described(error: BaseException, batch: Batch) -> tuple[str, str | None]:
    if isinstance(error, MissingCode | LeaseExpired) or not is_page_error(error):
        raise error
    said, trace = diagnose(error, batch.crawl)
    return f"close: {said}", trace


def _store_final_items(context: FleetContext, batch: Batch) -> bool:
    """Commits the batch with the features' last items, if there are any. The closing then starts over."""
    writes = Writes()
    if items := [item for final_items in context.features.final_items for item in final_items(writes)]:
        save_items(context, items)
        commit(context, batch, Parsed(writes=list(writes)), items)
    return bool(items)


def _list_final_failures(context: FleetContext, batch: Batch) -> None:
    found = Found(context.seen, context.levelled)
    for final_failures in context.features.final_failures:
        for failure in final_failures():
            found.fail(context.seen.of_spelling(failure.url), failures.write(failure))
    admit_ahead(context, batch, [part for part in found.finish() if part.failures])


def _send(notify: Notify, on_finish: dict[str, Any], status: dict[str, Any]) -> str | None:
    """Sends `on_finish`. Returns what went wrong, or raises if trying again could mend it."""
    try:
        notify(on_finish, status)
    except Exception as error:
        if is_outage(error):
            raise
        return f"on_finish: {describe(error)}"
    return None


@calls_user_code
def _close_spider(context: FleetContext, batch: Batch) -> bool:
    """Runs the features' and the spider's hooks. Returns False if the crawl has got more to do instead."""
    reason = batch.state.reason
    if reason == "finished":
        signals.spider_idle.emit(context.spider)
        if batch.is_called_off():
            return False
    for on_close in context.features.on_close:
        on_close(reason)
    try:
        if overrides(context.spider, "close"):
            timed(context.spider.close, reason)
    finally:
        signals.spider_closed.emit(context.spider, reason=reason)
    return True
