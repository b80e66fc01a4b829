"""The end of every batch: its items go to the databases, and one script commits it."""

import orjson

from ... import signals
from ...common.exceptions import calls_user_code
from ...common.hook_timer import timed
from ...frontier.batches import Batch
from ...frontier.found import Part, admitted
from ...frontier.itemless import itemless_writes
from ...frontier.payloads import Items, Parsed
from ...sinks.keys import by_key
from ...sinks.protocol import Item
from ...spider import overrides
from ..fleet_context import FleetContext


def _decoded(items: Items) -> dict[str, Item]:
    return {item_id: orjson.loads(encoded) for item_id, encoded in items}


@calls_user_code
def save_items(context: FleetContext, items: Items) -> None:
    """Writes items to the crawl's databases and the spider's `store`. That may be repeated, so they upsert."""
    if items:
        for sink in context.sinks():
            sink.write(_decoded(items))
        if overrides(context.spider, "store"):
            timed(context.spider.store, by_key(_decoded(items), context.spec.key))


def admit_ahead(context: FleetContext, batch: Batch, parts: list[Part]) -> None:
    """Queues URLs before the batch's commit, a part at a time."""
    for part in parts:
        queued_flags, grants = batch.admit(part)
        context.catch_up(grants)
        _announce(context, part, queued_flags)


def commit(context: FleetContext, batch: Batch, parsed: Parsed, items: Items, inbox_read: int = 0) -> None:
    """Commits the batch, and then tells the signals' receivers what that did."""
    admit_ahead(context, batch, parsed.parts[:-1])
    parsed.stats["items_scraped"] = len(items)
    parsed.writes += itemless_writes(parsed.results)
    queued_flags, state = batch.commit(parsed, items, inbox_read)
    for last in parsed.parts[-1:]:
        _announce(context, last, queued_flags)
    for item in _decoded(items).values() if signals.item_scraped.receivers else ():
        signals.item_scraped.emit(context.spider, item=item)
    if state == "idle":
        signals.spider_idle.emit(context.spider)


def _announce(context: FleetContext, part: Part, queued_flags: bytes) -> None:
    if signals.request_scheduled.receivers or signals.request_dropped.receivers:
        for entry, is_new in admitted(part, queued_flags):
            if is_new:
                signals.request_scheduled.emit(context.spider, request=entry.request)
            else:
                signals.request_dropped.emit(context.spider, request=entry.request, reason="seen")
