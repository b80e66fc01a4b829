"""What a crawl's seeds grant: its scope, the private origins that it may reach, and who gets its headers and logins.

A grant is a name with a value, which is mostly empty.
"""

import base64
from collections.abc import Callable

from ..urls.resolve import host_port, split, without_login
from . import keys
from .client import RedisClient

LookUp = Callable[[str], str | None]
"""Returns a grant's value, or None if the crawl does not have it."""

ANY_LOGIN = "logins"
"""Set if any seed was written with a login, which saves most crawls a look-up for each origin."""
_FEW, _CACHED = 100, 20_000


class Grants:
    """Reads grants as they are asked for, since a crawl may have millions of seeds."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._key = keys.part(crawl_id, "marks")
        self.forget()

    def forget(self, version: int = 0) -> None:
        self._version = version
        self._known: dict[str, str | None] = {}
        self._all: dict[str, str] | None = None

    def catch_up(self, version: int) -> None:
        """Empties the cache if the crawl has got more grants since it was filled."""
        if version > self._version:
            self.forget(version)

    def get(self, name: str) -> str | None:
        # The version counts them. Reading a few at once spares a look-up for each outside site that a page links to.
        if 0 < (version := self._version) <= _FEW:
            if (every := self._all) is None:
                every = {each.decode(): value.decode() for each, value in self._redis.scan(self._key)}
                self._all = every if version == self._version else None
            return every.get(name)
        known = self._known  # an answer that was read before `catch_up` must not land in the new cache
        if name not in known:
            if len(known) >= _CACHED:
                known = self._known = {}
            value = self._redis.call("HGET", self._key, name)
            known[name] = None if value is None else value.decode()
        return known[name]


def headers_grant(host: str) -> str:
    """Names the grant by which a host gets the crawl's own headers."""
    return f"seed {host}"


def trust_grant(host: str, port: int) -> str:
    """Names the grant by which an origin may be private, since the user typed it."""
    return f"trust {host} {port}"


def login_grant(origin: str) -> str:
    """Names the grant that holds the Authorization header of a seed that was written with a login."""
    return f"login {origin}"


def seed_grants(seed: str, trusted: bool) -> dict[str, str]:
    """Returns what a seed grants besides its scope. Only a `trusted` one may have a private address."""
    url, login = without_login(seed)
    origin = split(url)[0]
    host, port = host_port(origin)
    grants = {headers_grant(host): ""}
    if trusted:
        grants[trust_grant(host, port)] = ""
    if login:
        grants |= {ANY_LOGIN: "", login_grant(origin): "Basic " + base64.b64encode(":".join(login).encode()).decode()}
    return grants
