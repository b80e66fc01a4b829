"""Makes `--max-pages` and `--max-pages-per-domain` count the pages that the name holds from its earlier crawls.

The leases count only what this crawl stores. So the pages that are held are all revisited, and new ones share the
room that is left.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ....settings.spec import Spec
from ...frontier import keys
from ...frontier.entries import Entry
from ...frontier.remembered import Memory, Remembered, all_records
from ...frontier.tables import LAST_MEMBER, Tables, Writes, shared
from ...urls.domains import domain_of
from ...urls.resolve import host_of
from ..base import Feature
from ..points import Fetch, Opening, Page
from .bulk import set_all

_HELD, _ADDED = shared("held pages"), shared("added pages")
"""Tables by budget: how many pages were held as the crawl opened, and the set of those that it has added."""
_WHOLE = bytes(8)
"""The budget of the whole crawl. That of a domain is a hash of its name."""
_DETAILS = {
    "page-budget": "its crawl's name holds all the pages that --max-pages allows",
    "domain-budget": "its crawl's name holds all the pages of the domain that --max-pages-per-domain allows",
}
REASONS = tuple(_DETAILS)


def _budget_of(url: str) -> bytes:
    return hashlib.blake2b(domain_of(host_of(url)).encode(), digest_size=8).digest()


def is_held(known: Remembered) -> bool:
    return bool(known.digest) and not known.is_moved


class HeldPagesBudget(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.changed_only and bool(spec.max_pages or spec.max_pages_per_domain)

    @cached_property
    def _home(self) -> Tables:
        return self.tables.on_each_shard()[0]

    def on_open(self, opening: Opening) -> None:
        records = all_records(self.tables.redis, self.tables.crawl_name)
        counts = Counter(_budget_of(Entry.url_of(known.entry)) for known in records if is_held(known))
        counts += Counter({_WHOLE: counts.total()})
        set_all(self._home, _HELD, ((budget, b"%d" % count) for budget, count in counts.items()))

    def _rooms(self, entry: Entry) -> Iterator[tuple[str, bytes, int]]:
        """Yields each budget that the leases cannot keep alone: its reason, its key, and how many pages it may add."""
        spec, domain = self.crawl.spec, _budget_of(entry.request.url)
        held = self._home.get(_HELD, [domain, _WHOLE])
        budgets = ("domain-budget", domain, spec.max_pages_per_domain), ("page-budget", _WHOLE, spec.max_pages)
        return ((reason, key, most - int(held[key])) for reason, key, most in budgets if most and key in held)

    def _count(self, start: bytes) -> int:
        """Counts the added pages whose budget and fingerprint start with these bytes."""
        table = keys.part(self._home.crawl_id, _ADDED)
        return int(self._home.redis.call("ZLEXCOUNT", table, b"[" + start, b"[" + start + LAST_MEMBER))

    def before_request(self, fetch: Fetch) -> None:
        if not fetch.entry.is_page or fetch.result.ending:
            return
        fingerprint = self.crawl.seen.of_entry(fetch.entry)
        packed = Memory(self.tables.redis, self.tables.crawl_name).recall(fingerprint)
        known = Remembered.from_bytes(packed) if packed else Remembered(b"")
        if is_held(known):
            return
        fetch.result.notes["is not held"] = True
        # A seed or a redirect may be the way to a page that is held.
        if fetch.entry.parent is not None and not (known.is_moved or known.links):
            for reason, budget, room in self._rooms(fetch.entry):
                if self._count(budget) >= room and not self._count(budget + fingerprint):
                    fetch.result.end("skipped", reason, _DETAILS[reason])

    def after_parse(self, page: Page) -> None:
        """Takes a place for a page that is about to be stored. A repeated batch finds that it has one."""
        fingerprint = self.crawl.seen.of_entry(page.entry)
        for reason, budget, room in self._rooms(page.entry) if page.is_kept and "is not held" in page.notes else ():
            (writes := Writes()).add(_ADDED, budget, fingerprint, max(room, 0))
            self._home.write_now(writes)
            if not self._count(budget + fingerprint):
                page.skip(reason, _DETAILS[reason])
                return
