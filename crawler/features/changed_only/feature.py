"""Compares each page with what the crawl's name remembers of it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import orjson

from ....settings.spec import Spec
from ...common.repeats import repeat_judge
from ...frontier.entries import Entry
from ...frontier.explanation import Explanation
from ...frontier.payloads import Items, Result
from ...frontier.remembered import FORGET, Memory, Remembered, all_records
from ...frontier.tables import Tables, Writes
from ...urls.resolve import without_login
from ..base import Feature
from ..points import Fetch, Links, Opening, Page
from . import budget
from .closing import BROKEN_SITEMAP, CHANGES, GONE, LISTED, Closing, is_gone_as_page
from .items import OWNERS, ItemJudge, publish
from .links import leaves_its_list, with_links

MAX_MISSES = 30
"""A URL is forgotten once this many crawls in a row have found it missing."""
_SCOPE = "scope digest"
"""A grant that stands for the scope which the first seeds gave."""
_ITEM_OPTIONS = {"spider", "rules", "extract", "main_content", "documents"}
_LINK_OPTIONS = {
    *("scope", "include", "exclude", "max_depth", "ignore_robots", "ignore_params", "keep_trailing_slash"),
    "key",
}
_MOST_TARGETS = 30
"""How many of the places that a URL has redirected to for a time are remembered."""


def forget(page: Page, fingerprint: bytes) -> None:
    """Keeps a URL from being asked for again in the name's next crawl."""
    page.writes.set(CHANGES, fingerprint, FORGET)
    page.notes["forgotten"] = True


class ChangedOnly(Feature):
    must_close = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.changed_only

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self.tables.redis, self.tables.crawl_name)

    @cached_property
    def _home(self) -> Tables:
        return self.tables.on_each_shard()[0]

    @cached_property
    def _extracts(self) -> bool:
        """Whether the items say what is on a page. A plain page record does not, so there the body counts."""
        return bool(self.crawl.spec.spider or self.crawl.spec.rules or self.crawl.spec.extract)

    @cached_property
    def _item_options(self) -> bytes:
        return self.crawl.spec.model_dump_json(include=_ITEM_OPTIONS, exclude_defaults=True).encode()

    @cached_property
    def _link_options(self) -> bytes:
        return self.crawl.spec.model_dump_json(include=_LINK_OPTIONS, exclude_defaults=True).encode()

    def _options_digest(self, entry: Entry) -> bytes:
        """Returns a digest of what decides a page's items and links. If it changes, the page must be read again."""
        place = f"{self.crawl.grant(_SCOPE)} {entry.depth if self.crawl.levelled else ''}"
        return hashlib.blake2b(self._item_options + self._link_options + place.encode(), digest_size=4).digest()

    def on_open(self, opening: Opening) -> None:
        """Queues every remembered URL, since a page that has not changed is not parsed for its links."""
        crawl, links, seeds = self.crawl, opening.links, {without_login(seed)[0] for seed in opening.seeds}
        scope = {name for seed in seeds for name in crawl.scope.grants_of_seed(seed) if crawl.spec.scope != "any"}
        links.grant(_SCOPE, hashlib.blake2b(" ".join(sorted(scope)).encode(), digest_size=8).hexdigest())
        if crawl.spec.key or crawl.spec.spider:
            publish(self._records(), crawl.spec.key, self._home)
        held = 0
        for known in self._records():
            held += budget.is_held(known)
            if (entry := Entry.from_bytes(known.entry)).redirected_from in seeds:
                links.widen_scope(entry.request.url)
        opening.flush()
        is_full = crawl.spec.max_pages and held >= crawl.spec.max_pages
        for known in self._records():
            entry = Entry.from_bytes(known.entry)
            # A form is sent again, and leads to the page that answers it.
            if entry.request.unique and not entry.form and not (is_full and known.is_bare):
                links.offer(entry, [entry.request.url])

    def _records(self) -> Iterator[Remembered]:
        return all_records(self.tables.redis, self.tables.crawl_name)

    def before_request(self, fetch: Fetch) -> None:
        """Lets the server answer 304. A browser never asks that, since scripts may fill the same shell with news."""
        entry, request = fetch.entry, fetch.entry.request
        if not (entry.is_page and request.unique and (packed := self._memory.recall(self.crawl.seen.of_entry(entry)))):
            return
        fetch.result.notes["remembered"], known = packed, Remembered.from_bytes(packed)
        repeats = {digest.encode() for digest in known.repeats or ()}
        if len(self._home.get(OWNERS, list(repeats))) < len(repeats):
            fetch.result.notes["is next in line"] = True  # an item that `drop_repeats` preferred to its own has gone
            return
        is_rendered = (request.fetcher or self.crawl.spec.fetcher) == "browser"
        if known.digest and known.reach == self._options_digest(entry) and request.method == "GET" and not is_rendered:
            validators = {"If-None-Match": known.etag, "If-Modified-Since": known.modified}
            fetch.headers |= {name: value for name, value in validators.items() if value}
            fetch.is_done = lambda status: status == 304

    def before_parse(self, page: Page) -> None:
        has_key = bool(self.crawl.spec.key)
        if has_key and page.entry.kind == "sitemap" and page.ending == "failed":
            page.batch.writes.set(LISTED, BROKEN_SITEMAP, b"")
        if not page.entry.is_page or page.ending == "again":
            return
        key, bare, known = self.crawl.seen.of_entry(page.entry), Remembered.of(page.entry), _known(page)
        if known.digest and (page.ending in ("body", "done") or Entry.url_of(known.entry) == page.entry.request.url):
            # Another spelling may have been found missing before, and this answer counts for more.
            page.batch.writes.delete(GONE, key)
            page.batch.writes.delete(CHANGES, key)
        if page.fetched.ending == "done":
            page.notes["learnt"] = known._replace(entry=bare.entry, is_moved=False, failures=0)
            page.batch.stats["pages_unchanged"] += 1
        elif page.ending == "body":
            page.notes["learnt"] = self._compare(page, known, bare)
        elif page.reason == "soft-404" or (page.reason == "http-status" and page.fetched.status in (404, 410)):
            page.notes["learnt"] = self._note_missing(page, known, key)
        # An outage, a refusal or a spider's error says nothing of a change, but the URL is worth another visit.
        if page.entry.request.unique or has_key:
            page.batch.writes.claim(CHANGES, key, bare._replace(failures=int(has_key)).to_bytes())

    def _compare(self, page: Page, known: Remembered, bare: Remembered) -> Remembered:
        headers, reach, fields = page.response.headers, self._options_digest(page.entry), self.crawl.spec.key
        directives = f"{headers.get('X-Robots-Tag')} {headers.get('Refresh')}".encode(errors="replace")
        digest = hashlib.blake2b(self._item_options + directives + page.response.body, digest_size=16).digest()
        is_same = digest == known.digest and "is next in line" not in page.notes
        if not (self._extracts or fields):
            known = bare._replace(digest=known.digest, reach=known.reach)
        elif not is_same or known.items is None or (known.key or []) != fields:
            page.notes["judge"] = {"is same": is_same, "repeats stand": "is next in line" not in page.notes}
        if is_same and "judge" not in page.notes:
            page.finish(follow_links=reach != known.reach)
            page.batch.stats["pages_unchanged"] += 1
            bare = known._replace(entry=bare.entry, is_moved=False, failures=0, notes=None)
        elif "judge" not in page.notes:
            page.fields["change"] = "changed" if known.digest else "new"
        return bare._replace(
            digest=digest, etag=headers.get("ETag"), modified=headers.get("Last-Modified"), reach=reach
        )

    def _note_missing(self, page: Page, known: Remembered, key: bytes) -> Remembered:
        self._note_gone(page, known, key)
        notes = {"soft-404": True} if page.reason == "soft-404" else None
        if known.digest or known.gone:
            page.finish()
        # It is still asked for, since the page that links to it may never change again.
        was_stored, links = known.gone or bool(known.digest), b"" if self.crawl.spec.key else None
        return Remembered(known.entry, misses=known.misses + 1, gone=was_stored, links=links, notes=notes)

    def _note_gone(self, page: Page, known: Remembered, key: bytes) -> None:
        if is_gone_as_page(known, self.crawl.spec.key):
            # Its item waits for the end of the crawl, since the page may yet turn up in another spelling.
            item = {"url": Entry.url_of(known.entry), "status": page.fetched.status, "change": "gone"}
            page.writes.set(GONE, key, orjson.dumps(item))

    def after_parse(self, page: Page) -> None:
        """Notes what is to be remembered, now that the other features have had their say."""
        fields, key = self.crawl.spec.key, self.crawl.seen.of_entry(page.entry)
        if not page.entry.is_page or "forgotten" in page.notes or not (learnt := self._learnt(page, key)):
            return
        if fields and page.follows_links:
            learnt = with_links(learnt, page, self.crawl)
        if page.to_remember:
            learnt = learnt._replace(notes=page.to_remember)
        if page.is_kept and "judge" in page.notes:
            page.for_store[CHANGES] = page.notes["judge"] | {"known": _known(page).to_bytes(), "now": learnt.to_bytes()}
        elif page.entry.request.unique or fields:
            page.writes.set(CHANGES, key, FORGET if learnt.misses >= MAX_MISSES else learnt.to_bytes())

    def _learnt(self, page: Page, key: bytes) -> Remembered | None:
        """Returns what the page's ending says of it, or None if that is nothing."""
        learnt: Remembered | None = page.notes.get("learnt")
        bare, known, has_key = Remembered.of(page.entry), _known(page), bool(self.crawl.spec.key)
        if (learnt and learnt.misses) or page.ending in ("body", "done"):
            return learnt
        if page.reason in budget.REASONS:
            return bare
        if page.target and page.ending != "failed":
            return self._redirected(page, known, key, self.crawl.seen.of_entry(page.target))
        if page.ending == "skipped" and has_key and (page.follows_links or not known.digest):
            self._note_gone(page, known, key)
            return bare._replace(links=b"")
        return bare if page.ending == "skipped" and page.to_remember else None

    def _redirected(self, page: Page, known: Remembered, key: bytes, target: bytes) -> Remembered | None:
        bare, is_permanent = Remembered.of(page.entry), page.fetched.status in (301, 308)
        if target == key:
            return None
        if not self.crawl.spec.key:
            is_as_stored = known.digest and Entry.url_of(known.entry) == page.entry.request.url
            return known._replace(is_moved=True) if is_permanent and is_as_stored else None
        if is_permanent:
            self._note_gone(page, known, key)
            return bare._replace(links=target)
        # Logins, challenges and notices of an outage are reached in this way, so what was known stands.
        if known.digest or leaves_its_list(page):
            return bare._replace(failures=1, detour=target)
        earlier = known.links or b""
        return bare._replace(links=earlier if target in earlier else (target + earlier)[: 8 * _MOST_TARGETS])

    def before_queue(self, links: Links) -> None:
        """Notes the URLs that a sitemap lists. They come with no request of their own, and as deep as seeds."""
        if self.crawl.spec.key and not links.template.depth and not links.template.request.url:
            for url in links.urls:
                links.batch.writes.set(LISTED, self.crawl.seen.fingerprint(url), b"")

    @contextmanager
    def around_pipelines(self, result: Result, stats: dict[str, int]) -> Iterator[None]:
        """Leaves only the items that are new or changed. A page with none of those may count as unchanged."""
        if not (notes := result.notes.get(CHANGES)) or not result.outcome.page:
            yield
            return
        known, learnt = Remembered.from_bytes(notes["known"]), Remembered.from_bytes(notes["now"])
        entry, key, fields = Entry.from_bytes(result.entry), result.outcome.fingerprint, self.crawl.spec.key
        salt = b"" if self._extracts else learnt.digest or b""
        judge = ItemJudge(self._home, fields, entry, key.hex(), known, salt)
        result.items = judge.before(result.items, notes["repeats stand"])
        if notes["is same"] and not fields:
            result.items = []
        token = repeat_judge.set(judge.is_first)
        try:
            yield
        finally:
            repeat_judge.reset(token)
        if result.outcome.failure:
            return
        result.items = judge.after(result.items)
        if notes["is same"] or (known.digest and not result.items and not judge.has_other_keys()):
            result.items, result.outcome.page = [], False
            stats["pages_unchanged"] = stats.get("pages_unchanged", 0) + 1
        if entry.request.unique or fields:
            learnt = learnt._replace(items=judge.held, key=fields or None, repeats=judge.repeats or None)
            (writes := Writes()).set(CHANGES, key, learnt.to_bytes())
            result.writes = [*result.writes, *writes]

    def final_items(self, writes: Writes) -> Items:
        return Closing(self.crawl, self.tables).final_items(writes)

    def on_close(self, reason: str) -> None:
        Closing(self.crawl, self.tables).learn(reason)

    def explain(self, explanation: Explanation, kind: str | None) -> Explanation:
        if explanation.outcome != "stored":
            return explanation
        for learnt in self.tables.get(CHANGES, [self.crawl.seen.fingerprint(explanation.url)]).values():
            if learnt == FORGET or Remembered.from_bytes(learnt).misses:
                return Explanation(
                    explanation.url, "failed", "http-status", detail="it is gone, which counts as a change"
                )
        return Explanation(explanation.url, "stored", detail="or found unchanged")


def _known(page: Page) -> Remembered:
    packed = page.notes.get("remembered")
    return Remembered.from_bytes(packed) if packed else Remembered.of(page.entry)
