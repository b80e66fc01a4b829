"""`--key`: gives an item an id that follows from its own fields, and so is the same on any page and in any crawl."""

import hashlib
from collections.abc import Mapping, Sequence

import orjson

from .protocol import Item, Sink


def key_of(item: Item, fields: Sequence[str]) -> Item | None:
    """Returns the item's values for the key's fields, or None if it has none of them."""
    key = {field: item.get(field) for field in fields}
    return None if all(map(is_blank, key.values())) else key


def id_of(key: Item) -> str:
    """Returns the id that stands for a key. Users' databases hold these, so they must never change."""
    return hashlib.blake2b(orjson.dumps(key, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()


def by_key(items: Mapping[str, Item], fields: Sequence[str]) -> dict[str, Item]:
    """Returns the items under the ids of their keys. The last of a key wins, and one with no key keeps its id."""
    return {id_of(key) if (key := key_of(item, fields)) else item_id: item for item_id, item in items.items()}


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | tuple | dict) and not value)


class KeyedSink:
    """Makes a sink that upserts on an item's id upsert on its key."""

    def __init__(self, sink: Sink, fields: Sequence[str]) -> None:
        self._sink = sink
        self._fields = fields

    def write(self, items: Mapping[str, Item]) -> None:
        self._sink.write(by_key(items, self._fields))

    def close(self) -> None:
        self._sink.close()
