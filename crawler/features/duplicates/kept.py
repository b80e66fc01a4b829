"""The record of which page was kept for each content, and of which URLs have had their outcome."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...frontier.tables import Tables, Writes
from ...urls.resolve import split
from .content import digest_of

_KEPT = "kept"
"""A packed table with three kinds of key:

- The first digest of a content has a `Kept` for each stored page: the digests of its items and origin, and its path.
- Any other digest of that content points to the first, which is written backwards so that it is not taken for a key.
- The fingerprint of a URL that has had its outcome has an empty value.
"""
_ORIGINS = "kept origins"
_ALIAS_SIZE = 8


class Kept(NamedTuple):
    """A page that was stored."""

    items: bytes
    origin: bytes
    path: str


class KeptPages:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def find(self, digests: Sequence[bytes]) -> list[Kept]:
        """Returns the stored pages that have one of these digests. There are several if their items differed."""
        return self._read(digests, self._values(digests))

    def claim_and_find(self, table: str, claims: Mapping[bytes, bytes]) -> tuple[dict[bytes, bytes], list[Kept]]:
        """Claims some digests in a table. Returns who holds each, and what `find` then gives for them."""
        holders, found = self._tables.claim_and_get_packed(table, claims, _KEPT)
        return holders, self._read(list(claims), [value for values in found.values() for value in values])

    def _read(self, digests: Sequence[bytes], values: list[bytes]) -> list[Kept]:
        if aliases := {value[::-1] for value in values if len(value) == _ALIAS_SIZE} - set(digests):
            values += self._values(sorted(aliases))
        return [Kept(value[:4], value[4:8], value[8:].decode()) for value in values if len(value) > _ALIAS_SIZE]

    def _values(self, keys: Sequence[bytes]) -> list[bytes]:
        return [value for values in self._tables.get_packed(_KEPT, keys).values() for value in values]

    def url_of(self, kept: Kept) -> str:
        return self._tables.get(_ORIGINS, [kept.origin])[kept.origin].decode() + kept.path

    def add(self, writes: Writes, digests: Sequence[bytes], items: bytes, url: str) -> None:
        origin, path = split(url)
        writes.claim(_ORIGINS, short := digest_of(origin)[:4], origin.encode())
        writes.pack(_KEPT, digests[0], items + short + path.encode())
        for digest in digests[1:]:
            writes.pack(_KEPT, digest, digests[0][::-1])

    def mark_ended(self, writes: Writes, fingerprint: bytes) -> None:
        writes.pack(_KEPT, fingerprint)

    def has_ended(self, fingerprint: bytes) -> bool:
        return bool(self._values([fingerprint]))
