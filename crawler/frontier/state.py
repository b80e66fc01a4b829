"""The small mapping that all of a crawl's workers share."""

from collections.abc import Iterator, MutableMapping
from typing import Any

import orjson

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.store import Store
from celeriac.settings.errors import BadInput

MAX_VALUE_BYTES = 1 << 20


class SharedState(MutableMapping[str, Any]):
    """Each read and write goes to Redis. Values are JSON, so changing one in place changes only a copy."""

    def __init__(self, store: Store, crawl_id: str) -> None:
        self._store = store
        self._crawl_id = crawl_id
        self._key = keys.part(crawl_id, "state")

    def _put(self, name: str, value: Any, if_new: bool) -> Any:
        encoded = orjson.dumps(value)
        if len(encoded) > MAX_VALUE_BYTES:
            raise BadInput(f"state[{name!r}] takes {len(encoded):,} bytes, and the limit is {MAX_VALUE_BYTES:,}")
        stored = self._store.run("put", crawl=self._crawl_id, part="state", field=name, value=encoded, if_new=if_new)
        return orjson.loads(stored)

    def __getitem__(self, name: str) -> Any:
        value = self._store.call("HGET", self._key, name)
        if value is None:
            raise KeyError(name)
        return orjson.loads(value)

    def __setitem__(self, name: str, value: Any) -> None:
        self._put(name, value, if_new=False)

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        """Atomic: when workers race, all get the first one's value."""
        return self._put(name, default, if_new=True)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._store.run("put", crawl=self._crawl_id, part="state", field=name)

    def __iter__(self) -> Iterator[str]:
        return (name.decode() for name in self._store.call("HKEYS", self._key))

    def __len__(self) -> int:
        return int(self._store.call("HLEN", self._key))
