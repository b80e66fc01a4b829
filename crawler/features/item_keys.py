"""The warning `empty-field` for `--key`: most items lack a field of the key, as when its name is mistyped."""

from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from ...settings.spec import Spec
from ..frontier.payloads import Result
from ..sinks.keys import is_blank
from .base import Feature
from .warnings import CrawlWarning, Totals

_ITEMS, _LACKING = "items checked for a key", "items without key field "
_LEAST_ITEMS = 20
"""A crawl that has not stopped warns only once it has had this many items."""


class MissingKeys(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return bool(spec.key)

    @contextmanager
    def around_pipelines(self, result: Result, stats: dict[str, int]) -> Iterator[None]:
        yield
        for item in (orjson.loads(encoded) for _, encoded in result.items):
            lacking = [_LACKING + field for field in self.crawl.spec.key if is_blank(item.get(field))]
            for counter in (_ITEMS, *lacking):
                stats[counter] = stats.get(counter, 0) + 1

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        items = totals.counters.get(_ITEMS, 0)
        # Few items may be no more than the few pages that have changed.
        is_telling = items >= _LEAST_ITEMS or (items and totals.reason and not totals.counters.get("pages_unchanged"))
        for counter, count in totals.counters.items() if is_telling else ():
            if counter.startswith(_LACKING) and count >= 0.9 * items:
                field = counter.removeprefix(_LACKING)
                yield CrawlWarning("empty-field", None, f"{count:,} of {items:,} items have no {field!r}; check --key")
