"""Works out, as a crawl under `--key` ends, which keys are gone and what the name is to remember. It is pure.

A key is *missing* when no page that is still there has it. It is gone only if the crawl has seen all the places where
it could have moved to. Otherwise it stays with its last page, for a later crawl to decide.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

import orjson

from ...frontier.entries import Entry
from ...frontier.remembered import HeldItem, Remembered
from ...urls.domains import domain_of
from ...urls.resolve import host_of, split
from .items import raw_digest
from .links import fingerprints_in, is_same_list

MAX_FAILURES = 30
"""A page that has failed in this many crawls in a row keeps its own keys, but no longer holds back those of others."""
MAX_FIRST_FAILURES = 7
"""The same for a URL that has never answered, unless it continues a list. One that failed in the name's first crawl
starts above this, so a link that has always been broken holds nothing back."""
MAX_VANISHED = 7
"""For this many crawls in a row, a site that answers 404 to everything counts as being down."""
_LEAST_PAGES_WITH_NOTICE = 3
_NO_BODY = b"-"
"""A digest that no body has."""

Records = Mapping[bytes, Remembered]


@dataclass(frozen=True)
class Circumstances:
    """What is known of the crawl as a whole."""

    key: list[str]
    listed: Set[bytes] = frozenset()
    """The URLs that sitemaps list."""
    lacks_sitemap: bool = False
    has_budget: bool = False
    stopped_by: str | None = None
    """The limit that ended it, if one did."""
    told: Set[bytes] = frozenset()
    """What an earlier closing of the same crawl has given up, and the memory may therefore lack."""


def _domain(record: Remembered) -> str:
    return domain_of(host_of(Entry.url_of(record.entry)))


def _keys(record: Remembered | None, fields: list[str]) -> list[HeldItem]:
    return [held for held in record.items or () if held.key] if record and record.key == fields else []


def _patience(record: Remembered) -> int:
    """Returns for how many crawls in a row a page that fails may be hiding what is missing elsewhere."""
    entry = Entry.from_bytes(record.entry)
    continues_list = entry.parent and is_same_list(entry.request.url, entry.parent)
    return MAX_FAILURES if record.digest or record.links or continues_list else MAX_FIRST_FAILURES


def _as_moved(old: Remembered | None, record: Remembered, found: Records) -> Remembered | None:
    """Returns the record of a page whose temporary redirect is a move, since it leads to the page's own items."""
    before, there = old and old.items, record.detour in found and found[record.detour].items
    if before and there and raw_digest(before[0]) in (raw_digest(held) for held in there):
        return Remembered(record.entry, links=record.detour)
    return None


def _hidden_by_notices(old: Records, found: Records, fields: list[str]) -> dict[bytes, Remembered]:
    """Returns, as unread, the pages of each site that shows one notice everywhere, which `--skip` takes for junk."""
    with_content = Counter(_domain(record) for record in found.values() if record.digest)
    junk: dict[str, list[bytes]] = defaultdict(list)
    for page, record in found.items():
        if not record.digest and {"copy of", "soft-404"} & set(record.notes or ()) and _keys(old.get(page), fields):
            junk[_domain(record)].append(page)
    hidden = (
        pages
        for domain, pages in junk.items()
        if with_content[domain] <= 1 and len(pages) + 1 >= _LEAST_PAGES_WITH_NOTICE
    )
    return {page: Remembered(found[page].entry, failures=1) for pages in hidden for page in pages}


class Review:
    """Compares the `old` records with those that a crawl has `found`, both by fingerprint."""

    def __init__(self, old: Records, found: Records, crawl: Circumstances) -> None:
        self._old, self._crawl = old, crawl
        found = {page: _as_moved(old.get(page), record, found) or record for page, record in found.items()}
        self._hidden_by_notices = _hidden_by_notices(old, found, crawl.key)
        found |= self._hidden_by_notices
        self.records = dict(old) | {page: self._merged(page, record) for page, record in found.items()}
        """What the name is to remember, but for the pages in `unlinked`."""
        self._answered = {page for page, record in found.items() if record.links is not None}
        self._tried = {page for page, record in found.items() if record.failures}
        self._roots = {page for page, record in self.records.items() if self._is_root(page, record)}
        self._linked = self._follow_links()
        self._vanished = self._find_vanished()
        self._doubts: dict[str, str] = {}
        """For each domain, one reason why the crawl has not seen all of it."""
        self._list_doubts: dict[str, str] = {}
        """The same, but for the pages that have one key each, which are no list for a key to move in."""
        for page, doubt in self._find_doubts():
            record = self.records[page]
            said = f"{Entry.url_of(record.entry)} {doubt}"
            self._doubts.setdefault(_domain(record), said)
            if page in self._roots or len(_keys(record, crawl.key)) != 1:
                self._list_doubts.setdefault(_domain(record), said)
        self._cut_short = {_domain(each) for page, each in self.records.items() if self._leads_on(page, each.beyond)}
        self.unlinked = self._find_unlinked()
        self.gone: dict[bytes, str] = {}
        """The URL of the last page of each key that is gone."""
        self.held_back: dict[str, tuple[set[bytes], str]] = {}
        """For each domain, the keys that are missing but not gone, and one reason."""
        self._take_moved_keys()
        self._settle_keys()

    def _merged(self, page: bytes, found: Remembered) -> Remembered:
        old = self._old.get(page)
        if found.links is None:
            failures = (old.failures if old else 0) + found.failures * (1 if self._old else MAX_FIRST_FAILURES + 1)
            return (old or found)._replace(failures=failures, detour=found.detour)
        if old and found.misses and self._is_root(page, old):
            # A seed that is missing takes only itself away, or a slip of its server would empty the whole index.
            found = found._replace(links=old.links or b"")
        # A crawl without --key notes no links, but it came to its pages by them.
        was_linked = bool(old and (old.was_linked or (old.digest and old.links is None)))
        return found._replace(was_linked=was_linked or page in self._crawl.told, detour=b"")

    def _is_root(self, page: bytes, record: Remembered) -> bool:
        entry = Entry.from_bytes(record.entry)
        return entry.parent is None or page in self._crawl.listed or (not entry.depth and not self._crawl.listed)

    def _follow_links(self) -> set[bytes]:
        """Returns the pages that links lead to from the seeds. One that could not be read has its earlier links."""
        linked, ahead = set(self._roots), list(self._roots)
        while ahead:
            record = self.records[ahead.pop()]
            for page in fingerprints_in((record.links or b"") + record.detour):
                if page in self.records and page not in linked:
                    linked.add(page)
                    ahead.append(page)
        return linked

    def _leads_on(self, page: bytes, links: bytes) -> bool:
        return page in self._linked and any(link not in self._answered for link in fingerprints_in(links))

    def _find_vanished(self) -> dict[str, bytes]:
        """Returns the domains of which every page is missing, as after a bad deployment, each with its home page."""
        missing = {page: record for page in self._answered if (record := self.records[page]).gone}
        homes = {
            _domain(record): page
            for page, record in missing.items()
            if record.misses <= MAX_VANISHED and split(Entry.url_of(record.entry))[1] == "/"
        }
        alive = {_domain(self.records[page]) for page in self._answered if homes and self.records[page].digest}
        return {domain: home for domain, home in homes.items() if domain not in alive}

    def _find_doubts(self) -> Iterator[tuple[bytes, str]]:
        """Yields each page that may hide a key or a link, and why."""
        for page in sorted(self._linked):
            record = self.records[page]
            if page in self._tried:
                if record.failures <= _patience(record):
                    yield page, "could not be read"
            elif page not in self._answered:
                entry = Entry.from_bytes(record.entry)
                is_revisited = entry.request.unique and not entry.form
                if is_revisited and (self._crawl.has_budget or _keys(record, self._crawl.key)):
                    yield page, "was left out"
            elif self._leads_on(page, record.next_pages):
                yield page, "goes on beyond --max-depth"
        yield from ((home, "is missing like all other pages") for home in self._vanished.values())
        yield from ((page, "shows the same notice as all other pages") for page in self._hidden_by_notices)
        yield from self._find_seeds_with_notice()

    def _find_seeds_with_notice(self) -> Iterator[tuple[bytes, str]]:
        """Yields the seeds that look like a notice, with status 200, which stands in place of the site."""
        pages = [page for page in self._answered if self.records[page].digest]
        stocked = [page for page in pages if _keys(self._old.get(page), self._crawl.key)]
        totals = Counter(_domain(self.records[page]) for page in stocked)
        alike = Counter(self._content_signature(page) for page in stocked)
        for page in self._roots.intersection(pages):
            record, old = self.records[page], self._old.get(page)
            if alike[self._content_signature(page)] >= max(_LEAST_PAGES_WITH_NOTICE, totals[_domain(record)] // 2 + 1):
                yield page, "gives the same as most other pages"
            elif old and not record.links and not record.items and (old.links or old.was_blank):
                self.records[page] = record._replace(was_blank=True)
                yield page, "has lost all of its items and links"

    def _content_signature(self, page: bytes) -> tuple[object, ...]:
        record = self.records[page]
        return _domain(record), record.links, *(raw_digest(held) for held in record.items or () if not held.is_missing)

    def _doubt_about(self, page: bytes, is_alone: bool) -> str | None:
        """Returns why a key that has left a page may be elsewhere. `is_alone` says that it was the page's only one."""
        if self._crawl.stopped_by:
            return f"the crawl stopped at --{self._crawl.stopped_by}"
        return (self._list_doubts if is_alone else self._doubts).get(_domain(self.records[page]))

    def _find_unlinked(self) -> set[bytes]:
        """Returns the pages that have lost their last link, and those that were only ever found through them.

        Any other page that no link has ever led to was asked for in another way, as by `on_error`, and stays.
        """
        if self._crawl.stopped_by or self._crawl.lacks_sitemap:
            return set()
        loose = {page for page in (self._answered | self._tried) - self._linked if not self._may_be_linked(page)}
        ahead = [page for page in loose if self.records[page].was_linked]
        unlinked = set(ahead)
        while ahead:
            onward = loose.intersection(fingerprints_in(self.records[ahead.pop()].links)) - unlinked
            unlinked |= onward
            ahead += onward
        return unlinked

    def _may_be_linked(self, page: bytes) -> bool:
        """Tells whether the crawl has missed a part of the page's domain, or of that which linked to it."""
        entry = Entry.from_bytes(self.records[page].entry)
        domains = {domain_of(host_of(url)) for url in (entry.request.url, entry.parent) if url}
        return any(domain in self._doubts or domain in self._cut_short for domain in domains)

    def _take_moved_keys(self) -> None:
        """Takes the keys that have turned up elsewhere from the pages that were not read, whose items are now stale."""
        fields, arrived = self._crawl.key, set()
        for page in self._answered - self.unlinked:
            before = {held.key for held in _keys(self._old.get(page), fields) if not held.is_missing}
            arrived |= {held.key for held in _keys(self.records[page], fields) if not held.is_missing} - before
        for page in self.records.keys() - self._answered:
            record = self.records[page]
            if any(held.key in arrived for held in _keys(record, fields)):
                items = [held for held in record.items or () if held.key not in arrived]
                # Should it come back just as it was, it has to be read again for those keys.
                digest = record.digest and _NO_BODY
                self.records[page] = record._replace(items=items, digest=digest, etag=None, modified=None)

    def _settle_keys(self) -> None:
        fields = self._crawl.key
        staying = {page: record for page, record in self.records.items() if page not in self.unlinked}
        there = {held.key for record in staying.values() for held in _keys(record, fields) if not held.is_missing}
        for page, record in self.records.items():
            url, before = Entry.url_of(record.entry), _keys(self._old.get(page), fields)
            candidates = {held.key: held for held in (*before, *_keys(record, fields)) if held.key not in there}
            kept = [held for held in record.items or () if not held.is_missing]
            doubt = self._doubt_about(page, is_alone=len(before) == 1) if candidates else None
            for key, held in candidates.items():
                assert key
                if not doubt or self._has_gone_with(page, key):
                    self.gone[key] = url
                else:
                    kept.append(held._replace(is_missing=True))
                    self.held_back.setdefault(_domain(record), (set(), doubt))[0].add(key)
            if kept or record.items:
                record = record._replace(items=kept, key=fields if candidates else record.key)
            self.records[page] = record._replace(was_linked=record.was_linked or page in self._linked)
        # A key may have left two pages, of which only one is beyond doubt.
        for keys, _ in self.held_back.values():
            for key in keys:
                self.gone.pop(key, None)

    def _has_gone_with(self, page: bytes, key: bytes) -> bool:
        """Tells whether a key is the URL of a page that is missing or has moved, and so can be nowhere else."""
        record = self.records[page]
        if record.digest or _domain(record) in self._vanished:
            return False
        return Entry.url_of(self._old[page].entry) in orjson.loads(key).values()
