"""New URLs on their way into the frontier, in the shape that `admit.lua` takes them."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from ..urls.domains import domain_of
from ..urls.resolve import host_port
from .entries import Entry
from .memory import QUEUED_URL_BYTES
from .packing import Record, pack
from .seen import SeenKeys
from .tables import Write

AGAIN = "again"
"""The note on an entry whose URL has been fetched before."""
PART_SIZE = 1000
"""URLs in one script call: about 10 ms of Redis's time."""
_GROUP_SIZE = PART_SIZE // 4
_GROUP_COST = 8


class Group(Record):
    """URLs of one origin whose entries differ only in their paths. `paths`, `keys` and `spellings` run side by side."""

    domain: str
    origin: str
    order: bytes
    rest: bytes
    paths: list[str]
    keys: list[bytes]
    """For the seen set."""
    spellings: bytes | None = None
    """Set for pages, since another spelling of a page may take the place of one that fails."""
    force: bool = False
    """They are queued even if they were seen."""
    revive: bool = False
    """They are queued only if they are listed as failures."""
    revisits: bytes | None = None
    """The fingerprint of a URL that is fetched again, and whose redirect therefore no longer stands."""
    outside: bool = False
    """The domain is not the crawl's own, so it gets the default delay at least."""


class Part(Record):
    """As much as one script admits."""

    groups: list[Group] = []
    marks: dict[str, str] = {}
    """New grants."""
    refused: list[bytes] = []
    """Keys for the seen set, by which `explain` knows of a refusal."""
    skips: dict[bytes, bytes] = {}
    """Listings of skipped URLs, by their keys for the seen set. One that has been seen is not listed."""
    failures: dict[bytes, bytes] = {}
    """Listings of failures that belong to no entry, by a fingerprint."""
    writes: list[Write] = []
    grants_version: int | None = None
    """The version of the crawl's grants, once the home shard has those in `marks`."""


class Overflow(Record):
    """A packed part that is too much for its commit, and that the dispatchers admit later."""

    packed: bytes
    size: int


class Found:
    """Collects URLs into parts. All but the last may be admitted ahead of the commit, and so more than once."""

    def __init__(self, seen: SeenKeys, levelled: bool) -> None:
        self._seen = seen
        self._levelled = levelled
        self._size = 0
        self._last: list[Group] = []
        self._parts = [Part()]
        self.bytes = 0
        """About how much of Redis's memory the URLs will take."""

    def _part(self, size: int = 1) -> Part:
        if self._size >= PART_SIZE:
            self._size = 0
            self._parts.append(Part())
        self._size += size
        return self._parts[-1]

    def _group(self, template: Entry, origin: str, paths: list[str]) -> Group:
        method, body = template.request.method, template.identity
        keys = [self._seen.fingerprint(origin + path, method, body) for path in paths]
        domain, order = domain_of(host_port(origin)[0]), template.order(self._levelled)
        return Group(domain, origin, order, template.details(origin, paths), paths, keys)

    def add(self, template: Entry, origin: str, paths: list[str], force: bool = False, outside: bool = False) -> None:
        """Adds an origin's URLs, each as a copy of `template`. Unless `force` is set, the seen set may refuse them."""
        for start in range(0, len(paths), _GROUP_SIZE):
            group = self._group(template, origin, paths[start : start + _GROUP_SIZE])
            self.bytes += sum(map(len, group.paths)) + (len(group.rest) + QUEUED_URL_BYTES) * len(group.paths)
            group.force, group.outside, group.revisits = force, outside, group.keys[0] if force else None
            if self._seen.bloom or not template.is_page:
                group.keys = [self._seen.key(key, template.kind) for key in group.keys]
            if template.is_page:
                group.spellings = bytes(self._seen.spelling(origin + path) for path in group.paths)
            (self._last if force else self._part(len(group.paths) + _GROUP_COST).groups).append(group)

    def revisit(self, entry: Entry, origin: str, path: str) -> None:
        """Adds a URL that has been fetched. It gets one more visit, however often that is asked for."""
        group = self._group(replace(entry, notes=entry.notes | {AGAIN: True}), origin, [path])
        group.revisits, group.keys = group.keys[0], [self._seen.of_revisit(entry)]
        self._last.append(group)

    def revive(self, entry: Entry, origin: str, path: str) -> None:
        """Adds a request that failed, to be queued if it is still listed as a failure."""
        group = self._group(replace(entry, notes=entry.notes | {AGAIN: True}), origin, [path])
        group.revive, group.outside = True, not entry.is_page
        self._part(1 + _GROUP_COST).groups.append(group)

    def grant(self, name: str, value: str = "") -> None:
        self._part().marks[name] = value

    def refuse(self, url: str, reason: str) -> None:
        """Remembers a refusal that no rule could work out later. A Bloom filter has no room to spare for that."""
        if not self._seen.bloom:
            self._part().refused.append(self._seen.key(self._seen.fingerprint(url), reason))

    def skip(self, fingerprint: bytes, listing: bytes) -> None:
        self._part().skips[self._seen.key(fingerprint)] = listing

    def fail(self, fingerprint: bytes, listing: bytes) -> None:
        self._part().failures[fingerprint] = listing

    def write(self, write: Write) -> None:
        """Adds a change to a table that does no harm if it is made early, or twice."""
        self._part().writes.append(write)

    def take_parts(self) -> list[Part]:
        """Removes and returns what has been collected so far, but for the URLs that skip the seen set."""
        taken, self._parts, self._size = self._parts, [Part()], 0
        return taken

    def finish(self) -> list[Part]:
        """Returns all parts. URLs that skip the seen set go in the last, which is admitted only once."""
        self._parts[-1].groups += self._last
        return self._parts


def split_overflow(last: Part) -> tuple[Part, list[Overflow]]:
    """Splits the last part into what its commit can admit, and the rest."""
    shares: list[list[Group]] = [[]]
    size = 0
    for group in last.groups:
        if size >= PART_SIZE and group.force:
            shares.append([])
            size = 0
        shares[-1].append(group)
        size += len(group.paths) + _GROUP_COST
    overflow = [Overflow(pack(Part(share)), sum(len(group.paths) for group in share)) for share in shares[1:]]
    return msgspec.structs.replace(last, groups=shares[0]), overflow


def admitted(part: Part, queued_flags: bytes) -> Iterator[tuple[Entry, bool]]:
    """Yields each entry of a part, and whether the script's `queued_flags` say that it was new."""
    answers = iter(queued_flags)
    for group in part.groups:
        for path in group.paths:
            yield Entry.from_details(group.origin, path, group.rest), next(answers) == ord("1")
