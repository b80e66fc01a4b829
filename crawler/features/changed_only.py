"""`--changed-only`: compares each page with what the crawl's name remembers of it.

What a crawl learns waits in a table, and reaches the memory only when the crawl has ended in order. So one that is
abandoned half-way hides no change from the next.
"""

import hashlib
import itertools
from collections.abc import Iterator
from functools import cached_property

import orjson

from ...settings.spec import Spec
from ..frontier import queued
from ..frontier.entries import Entry
from ..frontier.explanation import Explanation
from ..frontier.payloads import Items
from ..frontier.remembered import FORGET, Memory, Remembered, all_records
from ..frontier.tables import Writes, shared
from ..urls.resolve import without_login
from .base import Feature
from .points import Fetch, Opening, Page

MAX_MISSES = 30
"""A URL is forgotten once this many crawls in a row have found it missing."""
_CHANGES, _GONE = "changes", shared("gone")
"""Tables by fingerprint: what the memory is to learn, and the item of each page that has gone."""
_SCOPE = "scope digest"
"""A grant that stands for the scope which the first seeds gave."""
_ITEM_OPTIONS = {"spider", "rules", "extract", "main_content", "documents"}
_LINK_OPTIONS = {"scope", "include", "exclude", "max_depth", "ignore_robots", "ignore_params", "keep_trailing_slash"}


def forget(page: Page, fingerprint: bytes) -> None:
    """Keeps a URL from being asked for again in the name's next crawl."""
    page.writes.set(_CHANGES, fingerprint, FORGET)


class ChangedOnly(Feature):
    must_close = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.changed_only

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self.tables.redis, self.tables.crawl_name)

    @cached_property
    def _item_options(self) -> bytes:
        return self.crawl.spec.model_dump_json(include=_ITEM_OPTIONS, exclude_defaults=True).encode()

    @cached_property
    def _link_options(self) -> bytes:
        return self.crawl.spec.model_dump_json(include=_LINK_OPTIONS, exclude_defaults=True).encode()

    def _reach(self, entry: Entry) -> bytes:
        """Returns a digest of what decides a page's items and links. If it changes, the page must be read again."""
        place = f"{self.crawl.grant(_SCOPE)} {entry.depth if self.crawl.levelled else ''}"
        return hashlib.blake2b(self._item_options + self._link_options + place.encode(), digest_size=4).digest()

    def on_open(self, opening: Opening) -> None:
        """Queues every remembered URL, since a page that has not changed is not parsed for its links."""
        crawl, links, seeds = self.crawl, opening.links, {without_login(seed)[0] for seed in opening.seeds}
        scope = {name for seed in seeds for name in crawl.scope.grants_of_seed(seed) if crawl.spec.scope != "any"}
        links.grant(_SCOPE, hashlib.blake2b(" ".join(sorted(scope)).encode(), digest_size=8).hexdigest())
        for entry in self._remembered_entries():
            if entry.redirected_from in seeds:
                links.widen_scope(entry.request.url)
        opening.flush()
        for entry in self._remembered_entries():
            if not entry.form:  # its form is sent again, and leads there
                links.offer(entry, [entry.request.url])

    def _remembered_entries(self) -> Iterator[Entry]:
        return (Entry.from_bytes(known.entry) for known in all_records(self.tables.redis, self.tables.crawl_name))

    def before_request(self, fetch: Fetch) -> None:
        """Lets the server answer 304. A browser never asks that, since scripts may fill the same shell with news."""
        entry, request = fetch.entry, fetch.entry.request
        if not (entry.is_page and request.unique and (packed := self._memory.recall(self.crawl.seen.of_entry(entry)))):
            return
        fetch.result.notes["remembered"], known = packed, Remembered.from_bytes(packed)
        is_rendered = (request.fetcher or self.crawl.spec.fetcher) == "browser"
        if known.digest and known.reach == self._reach(entry) and request.method == "GET" and not is_rendered:
            validators = {"If-None-Match": known.etag, "If-Modified-Since": known.modified}
            fetch.headers |= {name: value for name, value in validators.items() if value}
            fetch.is_done = lambda status: status == 304

    def before_parse(self, page: Page) -> None:
        if not page.entry.is_page or page.ending == "again":
            return
        key, bare = self.crawl.seen.of_entry(page.entry), Remembered.of(page.entry)
        known = Remembered.from_bytes(page.notes["remembered"]) if "remembered" in page.notes else bare
        if known.digest and (page.ending in ("body", "done") or Entry.url_of(known.entry) == page.entry.request.url):
            # Another spelling may have been found missing before, and this answer counts for more.
            page.batch.writes.delete(_GONE, key)
            page.batch.writes.delete(_CHANGES, key)
        learnt = None
        if page.fetched.ending == "done":
            learnt = known._replace(entry=bare.entry).to_bytes()
            page.batch.stats["pages_unchanged"] += 1
        elif page.ending == "body":
            learnt = self._compare(page, known, bare)
        elif page.reason == "soft-404" or (page.reason == "http-status" and page.fetched.status in (404, 410)):
            learnt = self._note_missing(page, known, key)
        # An outage, a refusal or a spider's error says nothing of a change, but the URL is worth another visit.
        if page.entry.request.unique:
            page.batch.writes.claim(_CHANGES, key, bare.to_bytes())
            if learnt is not None:
                page.writes.set(_CHANGES, key, learnt)
                page.notes["learnt"] = learnt

    def after_parse(self, page: Page) -> None:
        """Adds what other features want remembered. A page that one of them has skipped by now was never stored."""
        if page.to_remember and (packed := page.notes.get("learnt")):
            learnt = Remembered.of(page.entry) if page.ending == "skipped" else Remembered.from_bytes(packed)
            key = self.crawl.seen.of_entry(page.entry)
            page.writes.set(_CHANGES, key, learnt._replace(notes=page.to_remember).to_bytes())

    def _compare(self, page: Page, known: Remembered, bare: Remembered) -> bytes:
        headers, reach = page.response.headers, self._reach(page.entry)
        directives = f"{headers.get('X-Robots-Tag')} {headers.get('Refresh')}".encode(errors="replace")
        digest = hashlib.blake2b(self._item_options + directives + page.response.body, digest_size=16).digest()
        if digest == known.digest:
            page.finish(follow_links=reach != known.reach)
            page.batch.stats["pages_unchanged"] += 1
        else:
            page.fields["change"] = "changed" if known.digest else "new"
        return Remembered(bare.entry, digest, headers.get("ETag"), headers.get("Last-Modified"), reach=reach).to_bytes()

    def _note_missing(self, page: Page, known: Remembered, key: bytes) -> bytes:
        if known.digest:
            # Its item waits for the end of the crawl, since the page may yet turn up in another spelling.
            item = {"url": Entry.url_of(known.entry), "status": page.fetched.status, "change": "gone"}
            page.writes.set(_GONE, key, orjson.dumps(item))
        if known.digest or known.gone:
            page.finish()
        # It is still asked for, since the page that links to it may never change again.
        missing = Remembered(known.entry, misses=known.misses + 1, gone=known.gone or bool(known.digest))
        return missing.to_bytes() if missing.misses < MAX_MISSES else FORGET

    def final_items(self, writes: Writes) -> Items:
        gone = dict(itertools.islice(self.tables.items(_GONE), 1000))
        for key in gone:
            writes.delete(_GONE, key)
        return [(f"{key.hex()}-0", item) for key, item in gone.items()]

    def on_close(self, reason: str) -> None:
        # A crawl that was stopped half-way may be resumed, and must then still see its changes as changes.
        for tables in self.tables.on_each_shard() if reason not in ("requested", "error") else ():
            # The pages that link to what a limit left in the frontier will be unchanged next time, and not parsed.
            left = map(Entry.from_bytes, queued.all_waiting(tables.redis, tables.crawl_id))
            unvisited = ((self.crawl.seen.of_entry(e), Remembered.of(e).to_bytes()) for e in left if e.is_page)
            Memory(tables.redis, tables.crawl_name).learn(itertools.chain(tables.items(_CHANGES), unvisited))

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if explanation.outcome != "stored":
            return explanation
        for learnt in self.tables.get(_CHANGES, [self.crawl.seen.fingerprint(explanation.url)]).values():
            if learnt == FORGET or Remembered.from_bytes(learnt).misses:
                return Explanation(
                    explanation.url, "failed", "http-status", detail="it is gone, which counts as a change"
                )
        return Explanation(explanation.url, "stored", detail="or found unchanged")
