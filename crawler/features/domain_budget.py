"""`--max-pages-per-domain`: lists and explains the URLs that a domain's budget left out.

The budget itself is a limit that the lease enforces, like `--max-pages` (see `budget.lua`). It moves the URLs that are
left to a table by the thousand, so that no worker has to handle each one.
"""

from collections.abc import Iterator

from ...settings.spec import Spec
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..frontier.failures import Failure
from ..urls.resolve import split
from .base import Feature

_TABLE = "over-budget"
"""A set of "<URL> <the entry's details>"."""
_REASON = "domain-budget"
_DETAIL = "its domain had all the pages that --max-pages-per-domain allows"


class DomainBudget(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.max_pages_per_domain is not None

    def entries(self, start: str = "") -> Iterator[Entry]:
        for rest in self.tables.members(_TABLE, start.encode()):
            url, details = (start.encode() + rest).split(b" ", 1)
            yield Entry.from_details(*split(url.decode()), details)

    def more_skips(self) -> Iterator[Failure]:
        own = (entry for entry in self.entries() if self.tables.is_for(entry.request.url))
        return (Failure.of(entry, _REASON, _DETAIL, None, "skipped") for entry in own)

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        url, fingerprint = explanation.url, self.crawl.seen.fingerprint
        # Another spelling of the URL differs in its query or in a trailing slash.
        alike = self.entries(url.partition("?")[0].rstrip("/")) if kind else ()
        if any(fingerprint(entry.request.url) == fingerprint(url) for entry in alike):
            return Explanation(url, "skipped", _REASON, detail=_DETAIL)
        return explanation
