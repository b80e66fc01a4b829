"""Cookie jars, which the whole fleet shares."""

import hashlib
from collections.abc import Mapping

import orjson

from . import keys
from .client import RedisClient
from .packing import unpack

_CACHED = 2000

ByDomain = Mapping[str, dict[str, str]]
"""The cookies that the crawl's own jar starts with."""


def merged(jar: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: cookie for name, cookie in {**jar, **changes}.items() if cookie is not None}


class Jars:
    """One crawl's jars. A lease carries its domain's cookie version, so a jar is read only after it has changed."""

    def __init__(self, redis: RedisClient, crawl_id: str, start: ByDomain) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._unloaded = dict(start)
        self._cache: dict[tuple[str, str], tuple[int, dict[str, str]]] = {}

    def read(self, domain: str, jar: str, version: int) -> dict[str, str]:
        cached_version, cookies = self._cache.get((domain, jar), (0, {}))
        if cached_version != version or (domain in self._unloaded and not jar):
            cookies = self.latest(domain, jar)
            if len(self._cache) >= _CACHED:
                self._cache = {}
            self._cache[domain, jar] = version, cookies
        return cookies

    def latest(self, domain: str, jar: str) -> dict[str, str]:
        """Reads a jar for a caller that has no lease, and so no version."""
        if not jar and (start := self._unloaded.get(domain)):
            # The script takes the same cookies only once, so that no process undoes what the site has set since.
            self.change(domain, jar, start, once=hashlib.blake2b(orjson.dumps(start), digest_size=8).hexdigest())
            self._unloaded.pop(domain, None)
        packed = self._redis.shard_of(domain).call("HGET", keys.part(self._crawl_id, "cookies"), f"{domain} {jar}")
        return dict(unpack(packed)["cookies"]) if packed else {}

    def change(self, domain: str, jar: str, changes: Mapping[str, str | None], once: str | None = None) -> int:
        """Returns the new version."""
        version: int = self._redis.shard_of(domain).run(
            "set_cookies",
            crawl=self._crawl_id,
            domain=domain,
            jar=jar,
            set={name: cookie for name, cookie in changes.items() if cookie is not None},
            deleted=[name for name, cookie in changes.items() if cookie is None],
            once=once,
        )
        return version


class LocalJars:
    """Jars that nothing shares."""

    def __init__(self, start: ByDomain) -> None:
        self._jars = {(domain, ""): cookies for domain, cookies in start.items()}

    def read(self, domain: str, jar: str, version: int) -> dict[str, str]:
        return self.latest(domain, jar)

    def latest(self, domain: str, jar: str) -> dict[str, str]:
        return self._jars.get((domain, jar), {})

    def change(self, domain: str, jar: str, changes: Mapping[str, str | None]) -> int:
        self._jars[domain, jar] = merged(self.latest(domain, jar), changes)
        return 0


class DraftJars(LocalJars):
    """A private copy of other jars. No other request sees or upsets its changes before it is published."""

    def __init__(self, real: Jars | LocalJars) -> None:
        super().__init__({})
        self._real = real
        self._first: dict[tuple[str, str], dict[str, str]] = {}

    def latest(self, domain: str, jar: str) -> dict[str, str]:
        if (domain, jar) not in self._jars:
            self._jars[domain, jar] = self._first[domain, jar] = self._real.latest(domain, jar)
        return self._jars[domain, jar]

    def publish(self) -> dict[str, int]:
        """Writes its cookies to the real jars, and returns each domain's new version."""
        return {
            domain: self._real.change(domain, jar, dict.fromkeys(self._first[domain, jar]) | cookies)
            for (domain, jar), cookies in self._jars.items()
        }
