"""Closes a crawl. Nothing that goes wrong here may keep it from stopping."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

from celeriac.crawler import signals
from celeriac.crawler.clock import timestamp
from celeriac.crawler.events import log
from celeriac.crawler.frontier.batches import Batch
from celeriac.crawler.frontier.options import StoredOptions
from celeriac.crawler.frontier.store import Store
from celeriac.crawler.mistakes import describe, is_outage, is_pages_fault
from celeriac.crawler.reports.status import read_status
from celeriac.crawler.stages.run import Run
from celeriac.crawler.stages.runs import Lacking

Notify = Callable[[dict[str, Any], dict[str, Any]], None]
"""Sends a crawl's `on_finish` with its final status."""

MAX_FAULTS = 3


def close_crawl(store: Store, batch: Batch, get_run: Callable[[], Run], notify: Notify) -> None:
    error = None
    try:
        if batch.faults >= MAX_FAULTS:
            error = f"{batch.faults} workers died while closing it"
        elif batch.opened and not _close_spider(get_run(), batch):
            return
    except BaseException as mistake:
        if isinstance(mistake, Lacking) or not is_pages_fault(mistake):
            raise
        error = f"close: {describe(mistake)}"
    status = read_status(store, batch.crawl)
    if on_finish := StoredOptions.read(store, batch.crawl).on_finish:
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


def _close_spider(run: Run, batch: Batch) -> bool:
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
