"""What a crawl's seeds stand for: its scope, the private origins that it may reach, and its logins."""

import base64

from ..urls.resolve import host_port, split, without_login
from . import keys
from .client import RedisClient

ANY_LOGIN = "logins"
"""Set if any seed was written with a login, which saves most crawls a look-up for each origin."""
SCOPE_DIGEST = "scope digest"
"""Under `changed_only`, it stands for the scope that the first seeds gave."""
_CACHED = 20_000


class Grants:
    """Reads marks as they are asked for, since a crawl may have millions of seeds."""

    def __init__(self, redis: RedisClient, crawl_id: str) -> None:
        self._redis = redis
        self._key = keys.part(crawl_id, "marks")
        self._version = 0
        self._known: dict[str, str | None] = {}

    def catch_up(self, version: int) -> None:
        if version > self._version:
            self._version, self._known = version, {}

    def get(self, mark: str) -> str | None:
        known = self._known  # an answer that was read before `catch_up` must not land in the new cache
        if mark not in known:
            if len(known) >= _CACHED:
                known = self._known = {}
            value = self._redis.call("HGET", self._key, mark)
            known[mark] = None if value is None else value.decode()
        return known[mark]


def headers_grant(host: str) -> str:
    """Set for a host that the crawl's own headers go to."""
    return f"seed {host}"


def trust_grant(host: str, port: int) -> str:
    """Set for an origin that may be private, since the user typed it."""
    return f"trust {host} {port}"


def login_grant(origin: str) -> str:
    """Holds the Authorization header of a seed that was written with a login."""
    return f"login {origin}"


def seed_grants(seed: str, trusted: bool) -> dict[str, str]:
    """Its host may have the crawl's headers, its origin its login and, if it is `trusted`, any address."""
    url, login = without_login(seed)
    origin = split(url)[0]
    host, port = host_port(origin)
    marks = {headers_grant(host): ""}
    if trusted:
        marks[trust_grant(host, port)] = ""
    if login:
        marks |= {ANY_LOGIN: "", login_grant(origin): "Basic " + base64.b64encode(":".join(login).encode()).decode()}
    return marks
