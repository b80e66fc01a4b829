"""The warning `fewer-items`: a crawl has finished with under half of the items of its name's last finished one."""

from collections.abc import Iterator

from ...settings.spec import Spec
from ..frontier.options import StoredOptions
from ..frontier.spread import pieces_of, read_counters
from .base import Feature
from .points import Opening
from .warnings import CrawlWarning, Totals

_BEFORE = "items before"
"""A counter that hands the last good result on from one crawl of a name to the next."""


class FewerItems(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        # There, few items only mean that little has changed.
        return not spec.changed_only

    def on_open(self, opening: Opening) -> None:
        redis = self.tables.redis
        previous = redis.crawl_record(self.tables.crawl_id).get("previous")
        if previous and (record := redis.find_crawl_record(previous)):
            counters = read_counters(pieces_of(redis, previous), previous)
            spec = StoredOptions.read(redis, previous).spec()
            is_whole = record.get("reason") == "finished" and self.is_on(spec)
            opening.batch.stats[_BEFORE] = (is_whole and counters.get("items_scraped")) or counters.get(_BEFORE, 0)

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        items, before = totals.counters.get("items_scraped", 0), totals.counters.get(_BEFORE, 0)
        if totals.reason == "finished" and items < before / 2:
            seen = f"it has {items:,} items, and the last finished crawl of its name had {before:,}"
            advice = "see celeriac failures --skipped; --min-items keeps the earlier files in such a case"
            yield CrawlWarning("fewer-items", None, f"{seen}; {advice}")
