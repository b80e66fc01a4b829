"""Ready-made steps for a spider's `pipelines`. A step returns the item, or None to drop it."""

import hashlib
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from .crawler.common.repeats import repeat_judge
from .crawler.sinks.keys import is_blank, key_of
from .settings.errors import BadInput

if TYPE_CHECKING:
    from .crawler.spider import Spider

__all__ = ["Pipeline", "drop_repeats", "require", "validate"]

Pipeline = Callable[[dict[str, Any], "Spider"], dict[str, Any] | None]


def require(*fields: str) -> Pipeline:
    """Drops an item in which any of `fields` is missing, null, blank or empty. 0 and False are values."""
    _check_names("require", fields)

    def require(item: dict[str, Any], spider: "Spider") -> dict[str, Any] | None:
        return None if any(is_blank(item.get(field)) for field in fields) else item

    return require


def drop_repeats(*key_fields: str) -> Pipeline:
    """Keeps the crawl's first item for each value of `key_fields`. An item that has none of them is kept.

    Under `changed_only`, the item that an earlier crawl kept stays the first for as long as it is there.
    """
    _check_names("drop_repeats", key_fields)

    def drop_repeats(item: dict[str, Any], spider: "Spider") -> dict[str, Any] | None:
        if not (key := key_of(item, key_fields)):
            return item
        # A digest costs Redis the same for a page's whole text as for an id.
        digest = hashlib.blake2b(json.dumps(key, sort_keys=True, default=str).encode(), digest_size=16)
        return item if repeat_judge.get()(item, digest.hexdigest(), spider.first_time) else None

    return drop_repeats


def validate(model: type[BaseModel]) -> Pipeline:
    """Replaces each item with what `model` makes of it. An invalid item is logged and dropped."""
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise BadInput(f"validate takes a Pydantic model class, as in validate(Product), not {model!r:.80}")

    def validate(item: dict[str, Any], spider: "Spider") -> dict[str, Any] | None:
        try:
            return model.model_validate(item, by_name=True).model_dump(mode="json")
        except ValidationError as error:
            mistakes = "; ".join(f"{'.'.join(map(str, one['loc'])) or 'item'}: {one['msg']}" for one in error.errors())
            source = f" from {item['url']}" if "url" in item else ""
            spider.logger.warning("dropped an invalid %s%s: %s", model.__name__, source, mistakes)
            return None

    return validate


def _check_names(factory: str, fields: tuple[str, ...]) -> None:
    if not fields or not all(isinstance(field, str) for field in fields):
        raise BadInput(f"{factory} takes one or more field names, as in {factory}('name', 'price')")
