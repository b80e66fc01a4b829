"""The small mapping that all of a crawl's workers share, and its stand-in where there is no fleet."""

from abc import abstractmethod
from collections.abc import Iterator, MutableMapping
from typing import Any

import orjson

from ...settings.errors import BadInput
from . import keys
from .client import RedisClient

MAX_VALUE_BYTES = 1 << 20


class State(MutableMapping[str, Any]):
    """Values are JSON, so changing one in place changes only a copy."""

    @abstractmethod
    def _add(self, name: str, by: int) -> int | None:
        """Adds to the value and returns the sum, or returns None if the value is no whole number."""

    def increment(self, name: str, by: int = 1) -> int:
        """Adds to a whole number that starts at 0, and returns it. Unlike `state[name] += 1`, it is atomic."""
        if type(by) is not int or (total := self._add(name, by)) is None:
            raise BadInput(f"state.increment({name!r}) adds a whole number to a whole number")
        return total


def _encoded(name: str, value: Any) -> bytes:
    encoded = orjson.dumps(value)
    if len(encoded) > MAX_VALUE_BYTES:
        raise BadInput(f"state[{name!r}] takes {len(encoded):,} bytes, and the limit is {MAX_VALUE_BYTES:,}")
    return encoded


class SharedState(State):
    """Each read and write goes to Redis."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._key = keys.part(crawl_id, "state")

    def _put(self, name: str, **change: Any) -> Any:
        stored = self._redis.run("put", crawl=self._crawl_id, part="state", field=name, **change)
        return stored and orjson.loads(stored)

    def _add(self, name: str, by: int) -> int | None:
        total: int | None = self._put(name, add=str(by))
        return total

    def __getitem__(self, name: str) -> Any:
        value = self._redis.call("HGET", self._key, name)
        if value is None:
            raise KeyError(name)
        return orjson.loads(value)

    def __setitem__(self, name: str, value: Any) -> None:
        self._put(name, value=_encoded(name, value))

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        """Atomic: when workers race, all get the first one's value."""
        return self._put(name, value=_encoded(name, default), if_new=True)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._put(name)

    def __iter__(self) -> Iterator[str]:
        return (name.decode() for name in self._redis.call("HKEYS", self._key))

    def __len__(self) -> int:
        return int(self._redis.call("HLEN", self._key))


class LocalState(State):
    """It hands out copies too, so that a unit test shows what a crawl would."""

    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    def _add(self, name: str, by: int) -> int | None:
        if type(before := self.get(name, 0)) is not int:
            return None
        self[name] = before + by
        return before + by

    def __getitem__(self, name: str) -> Any:
        return orjson.loads(self._values[name])

    def __setitem__(self, name: str, value: Any) -> None:
        self._values[name] = _encoded(name, value)

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        return orjson.loads(self._values.setdefault(name, _encoded(name, default)))

    def __delitem__(self, name: str) -> None:
        del self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
