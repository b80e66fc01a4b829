"""Runs a spider's pipelines over items."""

from typing import Any

import orjson

from ...settings.errors import BadInput, Error
from .. import signals
from ..common.exceptions import calls_user_code, defined_at
from ..common.hook_timer import end_if_abandoned, timed
from ..frontier.payloads import Items
from ..spider import Spider
from .first_time import asking_as
from .outputs import encode_item, is_item


class DropItem(Error):
    """Raise it in a pipeline to drop the item, as returning None does."""


def run_pipelines(spider: Spider, items: Items, factor: int = 1) -> Items:
    """Returns the items that the pipelines keep, as they leave them. They have `factor` times a hook's time for all."""
    return timed(_run_all, spider, items, factor=factor)


def _run_all(spider: Spider, items: Items) -> Items:
    kept = []
    for item_id, encoded in items:
        with asking_as(item_id):
            if (result := _run_one(spider, encoded)) is not None:
                kept.append((item_id, result))
    return kept


@calls_user_code
def _run_one(spider: Spider, encoded: bytes) -> bytes | None:
    item: Any = orjson.loads(encoded)
    try:
        for pipeline in spider.pipelines:
            try:
                after = pipeline(item, spider)
            except DropItem:
                after = None
            end_if_abandoned()
            if after is None:
                name = getattr(pipeline, "__name__", type(pipeline).__name__)
                signals.item_dropped.emit(spider, item=item, reason=name)
                return None
            if not is_item(after):
                raise BadInput(f"a pipeline returns the item or None, not {after!r:.60}{defined_at(pipeline)}")
            item = after if isinstance(after, dict) else orjson.loads(encode_item(after))
        return encode_item(item)
    except Exception as error:
        signals.item_error.emit(spider, item=item, error=error)
        raise
