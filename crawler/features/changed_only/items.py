"""Tells which of a page's items are new or changed, around the pipelines.

An item is unchanged if the spider gave the same as last time, and then passes no pipeline. It is also unchanged if the
pipelines made the same of it. So one that adds the time causes no change, and one that takes out a token prevents one.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgpack
import orjson

from ...frontier.entries import Entry
from ...frontier.payloads import Items
from ...frontier.remembered import HeldItem, Remembered
from ...frontier.tables import Tables, shared
from ...sinks.keys import id_of, key_of
from ...sinks.protocol import Item
from .bulk import set_all

_EARLIER, _REPORTED, OWNERS = shared("earlier keys"), shared("reported keys"), shared("repeat owners")
"""Tables: by a key's id, the items that the name holds of it and the page that has reported it in this crawl; by the
digest of a value of `drop_repeats`, the key or page that has it."""
_OF_THE_VISIT = ("fetched_at", "bytes")
_OWN_CHANGE = "own_change"
"""The field that takes the value of an item's own `change`."""


def publish(records: Iterable[Remembered], fields: list[str], home: Tables) -> None:
    """Writes the tables in which a page looks up what the name holds of other pages."""
    earlier: dict[bytes, list[HeldItem]] = defaultdict(list)
    owners: dict[str, str] = {}
    for known in records:
        for held in known.items or () if (known.key or []) == fields else ():
            owners |= held.claims
            if held.key:
                earlier[held.key].append(held)
    set_all(home, OWNERS, ((digest.encode(), owner.encode()) for digest, owner in owners.items()))
    set_all(home, _EARLIER, ((_id(key), msgpack.packb(held_items)) for key, held_items in earlier.items()))


def raw_digest(held: HeldItem) -> bytes:
    """Returns the digest of what the spider gave."""
    return held.digests[0]


def stored_digest(held: HeldItem) -> bytes | None:
    """Returns the digest of what the pipelines made of it, or None if they dropped it."""
    return held.digests[1] if len(held.digests) > 1 else None


def _packed(key: Item) -> bytes:
    return orjson.dumps(key, option=orjson.OPT_SORT_KEYS)


def _id(key: bytes) -> bytes:
    return id_of(orjson.loads(key)).encode()


def digest_of(item: Item, entry: Entry, has_key: bool, salt: bytes = b"") -> bytes:
    """Returns a digest of an item without what only tells of the visit, or, if it has a key, of the page it is on."""
    way = {"depth": entry.depth, "parent": entry.parent, "redirected_from": entry.redirected_from}
    content = {
        name: value
        for name, value in item.items()
        if name not in _OF_THE_VISIT
        and (name, value) not in way.items()
        and not (has_key and value == entry.request.url)
    }
    return hashlib.blake2b(orjson.dumps(content, option=orjson.OPT_SORT_KEYS) + salt, digest_size=8).digest()


class _Group(NamedTuple):
    """The item of one key, or all of a page's items that have none."""

    key: bytes | None
    digest: bytes
    items: dict[str, Item]


class ItemJudge:
    """Judges one page. `salt` is part of every digest."""

    def __init__(
        self, home: Tables, fields: Sequence[str], entry: Entry, page_id: str, known: Remembered, salt: bytes
    ) -> None:
        self._home, self._fields, self._entry, self._page_id, self._salt = home, fields, entry, page_id, salt
        self._page_change = "changed" if known.digest else "new"
        self._had_keys = not known.digest or known.key == list(fields)
        self._known_repeats = known.repeats or []
        self._repeats_stand = True
        self._own: dict[bytes | None, list[HeldItem]] = defaultdict(list)
        for held in known.items or () if (known.key or []) == list(fields) else ():
            self._own[held.key].append(held)
        self._anywhere: dict[bytes, list[HeldItem]] = {}
        self._pending: list[_Group] = []
        self._claims: dict[str, str] = {}
        self._twins: set[str] = set()
        """The keys whose items `drop_repeats` dropped because the same key is kept on another page."""
        self.held: list[HeldItem] = []
        self.repeats: list[str] = []

    def _groups(self, items: Items, are_marked: bool = False) -> list[_Group]:
        groups, keyless = [], {}
        for item_id, encoded in items:
            item = orjson.loads(encoded)
            if "change" in item:
                change = item.pop("change")
                if not (are_marked and change in ("new", "changed")):
                    item.setdefault(_OWN_CHANGE, change)
            if key := key_of(item, self._fields):
                digest = digest_of(item, self._entry, True, self._salt)
                groups.append(_Group(_packed(key), digest, {item_id: item}))
            else:
                keyless[item_id] = item
        if keyless:
            digests = sorted(digest_of(item, self._entry, False, self._salt) for item in keyless.values())
            groups.append(_Group(None, hashlib.blake2b(b"".join(digests), digest_size=8).digest(), keyless))
        ids = {_id(group.key): group.key for group in groups if group.key and group.key not in self._anywhere}
        found = self._home.get(_EARLIER, list(ids))
        for key_id, packed in ids.items():
            self._anywhere[packed] = [HeldItem(*each) for each in msgpack.unpackb(found.get(key_id, b"\x90"))]
        return groups

    def _earlier(self, key: bytes | None) -> list[HeldItem]:
        """Returns what to compare with. A key may differ from page to page, so the page's own item comes first."""
        return self._own.get(key) or (self._anywhere[key] if key else [])

    def _marked(self, group: _Group) -> Items:
        change = self._page_change
        if group.key and self._had_keys:
            change = "changed" if self._earlier(group.key) else "new"
        return [(item_id, orjson.dumps(item | {"change": change})) for item_id, item in group.items.items()]

    def before(self, items: Items, repeats_stand: bool) -> Items:
        """Returns the items that the spider gave otherwise than last time, each with its `change`.

        Unless `repeats_stand`, an item that the page lost to `drop_repeats` may now be the first of its kind.
        """
        self._repeats_stand = repeats_stand
        groups = self._groups(items)
        counts = Counter(group.key for group in groups)
        for group in groups:
            same = next((held for held in self._earlier(group.key) if raw_digest(held) == group.digest), None)
            # Under a key, items that have none may yet get theirs from a pipeline, which may also drop one of a key's.
            if same and counts[group.key] == 1 and (group.key or (repeats_stand and not self._fields)):
                self.held.append(same._replace(is_missing=False))
                self.repeats = [] if group.key else self._known_repeats
            else:
                self._pending.append(group)
        return _in_order(items, [item for group in self._pending for item in self._marked(group)])

    def is_first(self, item: Item, digest: str, first_time: Callable[[str], bool]) -> bool:
        """Decides for `drop_repeats`. A value belongs to the key, or else the page, that had it in the last crawl."""
        key = key_of(item, self._fields)
        owner = id_of(key) if key else self._page_id
        if self._home.claim_now(OWNERS, {digest.encode(): owner.encode()})[digest.encode()] != owner.encode():
            self.repeats.append(digest)
            return False
        if (key and self._is_kept_elsewhere(_packed(key))) or not first_time(digest):
            self._twins.add(owner)
            return False
        self._claims[digest] = owner
        return True

    def _is_kept_elsewhere(self, key: bytes) -> bool:
        was_twin = key in self._own and not any(held.claims for held in self._own[key])
        return was_twin and any(held.claims and not held.is_missing for held in self._anywhere.get(key, ()))

    def after(self, items: Items) -> Items:
        """Returns those of the pipelines' items that are to be stored. `held` then has all that is on the page."""
        before = {item_id: group for group in self._pending for item_id in group.items}
        changed: list[_Group] = []
        # Of a page's items that share a key, the last counts, as it does in a database.
        for group in {group.key: group for group in self._groups(items, are_marked=True)}.values():
            sources = [before[item_id] for item_id in group.items]
            raw = b"".join(sorted({source.digest for source in sources}))
            owners = {_id(key).decode() if key else self._page_id for key in (sources[0].key, group.key)}
            claims = {digest: owner for digest, owner in self._claims.items() if owner in owners}
            self.held.append(HeldItem(group.key, [raw, group.digest], claims))
            if not any(self._is_same(held, raw, group) for held in self._earlier(group.key)):
                changed.append(group)
        kept = {held.key for held in self.held}
        for group in self._pending:
            if group.key not in kept and (not group.key or _id(group.key).decode() in self._twins):
                self.held.append(HeldItem(group.key, [group.digest], {}))
        return _in_order(items, [item for group in self._unreported(changed) for item in self._marked(group)])

    def _is_same(self, held: HeldItem, raw: bytes, group: _Group) -> bool:
        return stored_digest(held) == group.digest or (
            raw_digest(held) == raw and bool(group.key or self._repeats_stand)
        )

    def has_other_keys(self) -> bool:
        """Tells whether keys have come to the page or left it, or whether it has lost all of its items."""
        before = {
            key for key, own in self._own.items() if any(stored_digest(held) and not held.is_missing for held in own)
        }
        return before != {held.key for held in self.held if stored_digest(held)}

    def _unreported(self, groups: list[_Group]) -> list[_Group]:
        """Leaves out the keys that this crawl has reported from another page."""
        page = self._page_id.encode()
        holders = self._home.claim_now(_REPORTED, {_id(group.key): page for group in groups if group.key})
        return [group for group in groups if not group.key or holders[_id(group.key)] == page]


def _in_order(original: Items, some: Items) -> Items:
    found = dict(some)
    return [(item_id, found[item_id]) for item_id, _ in original if item_id in found]
