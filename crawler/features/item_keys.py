"""Warns of a `--key` that most items lack, as when its name is mistyped, or that different items of a page share."""

from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from ...settings.spec import Spec
from ..frontier.payloads import Result
from ..sinks.keys import by_key, is_blank
from .base import Feature
from .warnings import CrawlWarning, Totals

_ITEMS, _LACKING = "items checked for a key", "items without key field "
_REPLACED = "items replaced by another of their key"
_LEAST_ITEMS = 20
"""A crawl that has not stopped warns only once it has had this many items."""


class KeyWarnings(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return bool(spec.key)

    @contextmanager
    def around_pipelines(self, result: Result, stats: dict[str, int]) -> Iterator[None]:
        yield
        items, fields = [orjson.loads(encoded) for _, encoded in result.items], self.crawl.spec.key
        distinct = {orjson.dumps(item, option=orjson.OPT_SORT_KEYS).decode(): item for item in items}
        if replaced := len(distinct) - len(by_key(distinct, fields)):
            stats[_REPLACED] = stats.get(_REPLACED, 0) + replaced
        for item in items:
            lacking = [_LACKING + field for field in fields if is_blank(item.get(field))]
            for counter in (_ITEMS, *lacking):
                stats[counter] = stats.get(counter, 0) + 1

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        items = totals.counters.get(_ITEMS, 0)
        if replaced := totals.counters.get(_REPLACED):
            seen = f"{replaced:,} of {items:,} items share their key with a different item of the same page"
            lost = "a database and --changed-only keep only the last"
            yield CrawlWarning("fewer-items", None, f"{seen}, and {lost}; add a field that tells them apart to --key")
        # Few items may be no more than the few pages that have changed.
        is_telling = items >= _LEAST_ITEMS or (items and totals.reason and not totals.counters.get("pages_unchanged"))
        for counter, count in totals.counters.items() if is_telling else ():
            if counter.startswith(_LACKING) and count >= 0.9 * items:
                field = counter.removeprefix(_LACKING)
                yield CrawlWarning("empty-field", None, f"{count:,} of {items:,} items have no {field!r}; check --key")
