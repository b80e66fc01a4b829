"""The warning `empty-field`: a rule, or one of its fields, matches on hardly any of its pages."""

from collections.abc import Iterator

from ...settings.spec import Spec
from ..extraction.tally import tally_of
from .base import Feature
from .points import Page
from .warnings import CrawlWarning, Totals

_LEAST_PAGES = 10
_LEAST_PAGES_IF_RARE = 1000
_HARDLY_ANY = 0.05


class EmptyFields(Feature):
    """Counts, for each part of each rule, the pages on which it was tried and those on which it matched.

    Some parts are expected to match rarely, such as a rule that is tried on every page. Those warn only if they
    never match, and not under `changed_only`, where the pages that they match may all be unchanged.
    """

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return bool(spec.rules)

    def after_parse(self, page: Page) -> None:
        for key, (is_rare, has_matched) in tally_of(page.response).items() if page.is_kept else ():
            expectation = "rare" if is_rare else "usual"
            if not (is_rare and self.crawl.spec.changed_only):
                page.batch.stats[f"rule tried {expectation}{' changed' * self.crawl.spec.changed_only}:{key}"] += 1
                page.batch.stats[f"rule matched:{key}"] += has_matched

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        for name, tried in sorted(totals.counters.items()):
            counter, _, key = name.partition(":")
            if not counter.startswith("rule tried"):
                continue
            matched = totals.counters.get(f"rule matched:{key}", 0)
            is_conclusive = tried >= _LEAST_PAGES_IF_RARE or (totals.reason and "changed" not in counter)
            is_scarce = "usual" in counter and tried >= _LEAST_PAGES and matched < _HARDLY_ANY * tried
            if is_scarce or (is_conclusive and not matched):
                seen = f"{key} matches on {matched:,} of {tried:,} pages"
                yield CrawlWarning("empty-field", None, f"{seen}; if the site has changed, mend it with celeriac try")
