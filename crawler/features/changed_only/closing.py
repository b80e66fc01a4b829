"""The end of a crawl: its `gone` items, and what the name's memory learns from it.

What a crawl finds waits in a table, and reaches the memory only when the crawl has ended in order. So one that is
abandoned half-way hides no change from the next.
"""

import itertools
from collections.abc import Iterator

import orjson

from ...frontier import queued
from ...frontier.entries import Entry
from ...frontier.payloads import Items
from ...frontier.remembered import FORGET, Memory, Remembered
from ...frontier.tables import Tables, Writes, shared
from ...frontier.view import CrawlView
from ...sinks.keys import id_of
from ..domain_budget import DomainBudget
from ..points import BatchOutput
from ..warnings import TABLE as WARNINGS
from .bulk import set_all
from .gone import Circumstances, Review
from .items import stored_digest

CHANGES, GONE, LISTED = "changes", shared("gone"), shared("listed in sitemaps")
"""Tables by fingerprint: what the memory is to learn, the item of each page that has gone, and what sitemaps list.
The item of a key is under its id."""
BROKEN_SITEMAP = b"broken"
_TOLD = shared("told gone")
"""A table of the keys and pages that have been given up, for a crawl that is reopened."""
_ABANDONED = ("requested", "error")
_PART = 1000


def is_gone_as_page(known: Remembered, fields: list[str]) -> bool:
    """Tells whether a page was stored with items that no key stands for, so that it needs a `gone` item itself."""
    has_keyless = any(not held.key and stored_digest(held) for held in known.items or ())
    return bool(known.digest) and (not fields or known.key != fields or has_keyless)


class Closing:
    """Each method may run again after a crash, and when the crawl has been reopened."""

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        self._crawl = crawl
        self._tables = tables

    def final_items(self, writes: Writes) -> Items:
        tables = self._tables
        reason = tables.redis.crawl_record(tables.crawl_id).get("reason")
        if self._crawl.spec.key and reason not in _ABANDONED and not tables.size(GONE):
            self._list_gone(self._review(reason))
        gone = dict(itertools.islice(tables.items(GONE), _PART))
        for key in gone:
            writes.delete(GONE, key)
            writes.set(_TOLD, key, b"")
        return [(f"{key.hex()}-0", item) for key, item in gone.items()]

    def _list_gone(self, review: Review) -> None:
        items = {}
        for packed, url in review.gone.items():
            key = orjson.loads(packed)
            items[bytes.fromhex(id_of(key))] = {"url": url} | key | {"change": "gone"}
        for page in review.unlinked:
            if is_gone_as_page(record := review.records[page], self._crawl.spec.key):
                items[page] = {"url": Entry.url_of(record.entry), "change": "gone"}
        told = dict(self._tables.items(_TOLD))
        set_all(self._tables, GONE, ((key, orjson.dumps(item)) for key, item in items.items() if key not in told))

    def learn(self, reason: str) -> None:
        # A crawl that was stopped half-way may be resumed, and must then still see its changes as changes.
        if reason in _ABANDONED:
            return
        review = self._review(reason) if self._crawl.spec.key else None
        if review:
            self._warn(review)
            set_all(self._tables, _TOLD, ((page, b"") for page in review.unlinked))
        for tables in self._tables.on_each_shard():
            changes = self._found(tables) if review is None else self._reviewed(review, tables)
            Memory(tables.redis, tables.crawl_name).learn(changes)

    def _found(self, tables: Tables) -> Iterator[tuple[bytes, bytes]]:
        """Yields what one shard has found of each URL."""
        yield from tables.items(CHANGES)
        # The pages that link to what a limit has left out will be unchanged next time, and not parsed.
        waiting = map(Entry.from_bytes, queued.all_waiting(tables.redis, tables.crawl_id))
        for entry in itertools.chain(waiting, DomainBudget(self._crawl, tables).entries()):
            if entry.is_page and entry.request.unique:
                yield self._crawl.seen.of_entry(entry), Remembered.of(entry).to_bytes()

    def _review(self, reason: str | None) -> Review:
        spec, old, found = self._crawl.spec, dict[bytes, Remembered](), dict[bytes, Remembered]()
        for tables in self._tables.on_each_shard():
            old.update(Memory(tables.redis, tables.crawl_name).records())
            for page, packed in self._found(tables):
                if packed == FORGET:
                    old.pop(page, None)
                elif page not in found or found[page].is_bare:
                    found[page] = Remembered.from_bytes(packed)
        listed = {page for page, _ in self._tables.items(LISTED)}
        circumstances = Circumstances(
            spec.key,
            listed - {BROKEN_SITEMAP},
            lacks_sitemap=BROKEN_SITEMAP in listed,
            has_budget=bool(spec.max_pages or spec.max_pages_per_domain),
            stopped_by=None if reason == "finished" else reason,
            told={key for key, _ in self._tables.items(_TOLD)},
        )
        return Review(old, found, circumstances)

    def _reviewed(self, review: Review, tables: Tables) -> Iterator[tuple[bytes, bytes]]:
        yield from ((page, packed) for page, packed in tables.items(CHANGES) if packed == FORGET)
        for page, record in review.records.items():
            if tables.is_for(Entry.url_of(record.entry)):
                yield page, FORGET if page in review.unlinked else record.to_bytes()

    def _warn(self, review: Review) -> None:
        output = BatchOutput()
        for earlier, _ in self._tables.items(WARNINGS + "fewer-items"):
            output.writes.delete(WARNINGS + "fewer-items", earlier)
        for domain, (keys, doubt) in itertools.islice(review.held_back.items(), _PART):
            seen = f"{len(keys):,} of its keys are missing" if len(keys) > 1 else "one of its keys is missing"
            output.warn("fewer-items", domain, f"{seen} but not yet gone, since {doubt}; a whole crawl will tell")
        self._tables.write_now(output.writes)
