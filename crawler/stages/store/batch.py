"""The store stage: pipelines, database sinks, and then the one commit."""

from typing import Any

import msgpack
import orjson

from ....settings.errors import BadInput
from ... import signals
from ...common.exceptions import defined_at, is_page_error
from ...common.outages import is_database_error
from ...frontier.batches import Batch
from ...frontier.entries import Entry
from ...frontier.failures import Failure
from ...frontier.found import Part, admitted
from ...sinks.protocol import Item
from ...spider import Spider, overrides
from ...spiders.outputs import encode_item, is_item
from .. import outcomes
from ..blame import blame
from ..changes import marked
from ..context import CrawlContext, item_in_hand
from ..records import Parsed, Result

Items = list[tuple[str, bytes]]


def store_batch(run: CrawlContext, batch: Batch) -> None:
    known, parsed = run.known, Parsed.unpack(batch.load())
    for result, is_lost in batch.in_turn(parsed.results):
        if is_lost:
            _fail(run, result, "worker-lost", outcomes.WORKER_LOST)
        # What says that a page is gone is no item of the spider's, and would not pass for one.
        elif run.spider.pipelines and result.items and result.change != "gone":
            _refine_page(run, result, parsed.stats)
        if batch.faults:
            save(run, result.items)
    items = [item for result in parsed.results for item in result.items]
    if not batch.faults:
        save(run, items)
    commit(run, batch, parsed, items)
    known.learn(parsed.links)


def _fail(run: CrawlContext, result: Result, reason: str, error: str) -> None:
    entry = Entry.from_bytes(result.entry)
    result.outcome, result.items = outcomes.failed(run, entry, Failure.of(entry, reason, error, None, "failed")), []


def _refine_page(run: CrawlContext, result: Result, stats: dict[str, int]) -> None:
    try:
        kept = refine(run.spider, result.items)
    except BaseException as error:
        # Another server that fails a pipeline may be one that only this page names, and may never come back.
        if not is_page_error(error) or is_database_error(error):
            raise
        # None of the page's items is stored, so that `retry` can store them all, once.
        _fail(run, result, "spider-error", blame(run, error, Entry.from_bytes(result.entry).request))
    else:
        stats["items_dropped"] += len(result.items) - len(kept)
        result.items = [(key, marked(item, result.change)) for key, item in kept] if result.change else kept


def refine(spider: Spider, items: Items) -> Items:
    """The items that the spider's pipelines keep, as they leave them."""
    kept = []
    for item_id, encoded in items:
        token = item_in_hand.set(item_id)
        try:
            if (refined := _refine_one(spider, encoded)) is not None:
                kept.append((item_id, refined))
        finally:
            item_in_hand.reset(token)
    return kept


def _refine_one(spider: Spider, encoded: bytes) -> bytes | None:
    item: Any = orjson.loads(encoded)
    try:
        for pipeline in spider.pipelines:
            after = pipeline(item, spider)
            if after is None:
                signals.item_dropped.emit(
                    spider, item=item, reason=getattr(pipeline, "__name__", type(pipeline).__name__)
                )
                return None
            if not is_item(after):
                raise BadInput(f"a pipeline returns the item or None, not {after!r:.60}{defined_at(pipeline)}")
            item = after if isinstance(after, dict) else orjson.loads(encode_item(after))
        return encode_item(item)
    except Exception as error:
        signals.item_error.emit(spider, item=item, error=error)
        raise


def _decoded(items: Items) -> dict[str, Item]:
    return {item_id: orjson.loads(encoded) for item_id, encoded in items}


def save(run: CrawlContext, items: Items) -> None:
    if not items:
        return
    for sink in run.sinks():
        sink.write(_decoded(items))
    if overrides(run.spider, "store"):
        run.spider.store(_decoded(items))


def announce(run: CrawlContext, part: Part, verdicts: bytes) -> None:
    if signals.request_scheduled.receivers or signals.request_dropped.receivers:
        for entry, is_new in admitted(part, verdicts):
            if is_new:
                signals.request_scheduled.emit(run.spider, request=entry.request)
            else:
                signals.request_dropped.emit(run.spider, request=entry.request, reason="seen")


def commit(run: CrawlContext, batch: Batch, parsed: Parsed, items: Items, inbox_read: int = 0) -> None:
    *ahead, last = parsed.parts
    for part in ahead:
        announce(run, part, batch.admit(part)[0])
    parsed.stats["items_scraped"] += len(items)
    verdicts, state = batch.commit(
        msgpack.packb(items) if items else b"",
        parsed.exchanges,
        count=len(items),
        found=last,
        outcomes=[result.outcome for result in parsed.results],
        stats={name: count for name, count in parsed.stats.items() if count},
        domains=parsed.domains,
        inbox_read=inbox_read,
    )
    announce(run, last, verdicts)
    for item in _decoded(items).values() if signals.item_scraped.receivers else ():
        signals.item_scraped.emit(run.spider, item=item)
    if state == "idle":
        signals.spider_idle.emit(run.spider)
