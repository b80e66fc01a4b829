"""Closes a crawl. Nothing that goes wrong here may keep it from stopping."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

from .. import signals
from ..common.clock import timestamp
from ..common.exceptions import describe, is_page_error
from ..common.log import log
from ..common.outages import is_outage
from ..frontier.batches import Batch
from ..frontier.client import RedisClient
from ..frontier.options import StoredOptions
from ..reports.status import read_status
from ..worker.contexts import MissingCode
from .context import CrawlContext

Notify = Callable[[dict[str, Any], dict[str, Any]], None]
"""Sends a crawl's `on_finish` with its final status."""

MAX_FAULTS = 3


def close_crawl(redis: RedisClient, batch: Batch, get_run: Callable[[], CrawlContext], notify: Notify) -> None:
    error = None
    try:
        if batch.faults >= MAX_FAULTS:
            error = f"{batch.faults} workers died while closing it"
        elif batch.opened and not _close_spider(get_run(), batch):
            return
    except BaseException as mistake:
        if isinstance(mistake, MissingCode) or not is_page_error(mistake):
            raise
        error = f"close: {describe(mistake)}"
    status = read_status(redis, batch.crawl)
    if on_finish := StoredOptions.read(redis, batch.crawl).on_finish:
        final = dataclasses.replace(
            status,
            state="stopped",
            finished_at=timestamp(),
            error=error or status.error,
            backlog=dict.fromkeys(status.backlog, 0),
            stats=dataclasses.replace(status.stats, active_workers=0),
        )
        # Before the commit, so that a kill may repeat it but cannot lose it.
        error = _send(notify, on_finish, dataclasses.asdict(final)) or error
    batch.close(error)
    level = logging.ERROR if error or batch.reason == "error" else logging.INFO
    log("crawl-stopped", level, crawl=status.name, reason=batch.reason, pages=status.pages, error=error or status.error)


def _send(notify: Notify, on_finish: dict[str, Any], status: dict[str, Any]) -> str | None:
    """Returns what went wrong, unless trying again could mend it."""
    try:
        notify(on_finish, status)
    except Exception as error:
        if is_outage(error):
            raise
        return f"on_finish: {describe(error)}"
    return None


def _close_spider(run: CrawlContext, batch: Batch) -> bool:
    """Returns False if the crawl has got more to do."""
    if batch.reason == "finished":
        signals.spider_idle.emit(run.spider)
        if batch.is_called_off():
            return False
    # A crawl that was stopped half-way may be resumed, and must then still see its changes as changes.
    if run.spec.changed_only and batch.reason not in ("requested", "error"):
        run.memory.learn_from(batch.crawl, run.seen)
    try:
        run.spider.close(batch.reason)
    finally:
        signals.spider_closed.emit(run.spider, reason=batch.reason)
    return True
