"""Cookie jars, which the whole fleet shares."""

from . import keys
from .client import RedisClient
from .packing import unpack

_CACHED = 2000


class Jars:
    """One crawl's jars. A lease carries its domain's cookie version, so a jar is read only after it has changed."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._crawl_id = crawl_id
        self._cache: dict[tuple[str, str], tuple[int, dict[str, str]]] = {}

    def read(self, domain: str, jar: str, version: int) -> dict[str, str]:
        cached_version, cookies = self._cache.get((domain, jar), (0, {}))
        if cached_version != version:
            packed = self._redis.call("HGET", keys.part(self._crawl_id, "cookies"), f"{domain} {jar}")
            cookies = dict(unpack(packed)["cookies"]) if packed else {}
            if len(self._cache) >= _CACHED:
                self._cache = {}
            self._cache[domain, jar] = version, cookies
        return cookies

    def change(self, domain: str, jar: str, changes: dict[str, str | None]) -> int:
        """Returns the new version."""
        version: int = self._redis.run(
            "set_cookies",
            crawl=self._crawl_id,
            domain=domain,
            jar=jar,
            set={name: cookie for name, cookie in changes.items() if cookie is not None},
            deleted=[name for name, cookie in changes.items() if cookie is None],
        )
        return version


class LocalJars:
    """Jars that nothing shares."""

    def __init__(self) -> None:
        self._jars: dict[tuple[str, str], dict[str, str]] = {}

    def read(self, domain: str, jar: str, version: int) -> dict[str, str]:
        return self._jars.get((domain, jar), {})

    def change(self, domain: str, jar: str, changes: dict[str, str | None]) -> int:
        merged = self.read(domain, jar, 0) | changes
        self._jars[domain, jar] = {name: cookie for name, cookie in merged.items() if cookie is not None}
        return 0
