"""Where a request goes: an origin, perhaps through a proxy."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from .protocol import FetchError

_PORTS = {"http": 80, "https": 443}
_PROXY_PORTS = _PORTS | dict.fromkeys(("socks4", "socks4a", "socks5", "socks5h"), 1080)


class Origin(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str
    """As the Host header has it."""
    login: tuple[bytes, bytes] | None
    """The user and the password that the URL carries."""

    @property
    def url(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}"


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @property
    def speaks_http(self) -> bool:
        return self.scheme in _PORTS

    @property
    def resolves_names(self) -> bool:
        return self.scheme not in ("socks4", "socks5")

    def error(self, what: str) -> FetchError:
        return FetchError("proxy", f"proxy {join(self.host, self.port)}: {what}")


class Route(NamedTuple):
    """All that requests must have in common to share a connection. `verify` and `cert` are as in requests."""

    origin: Origin
    proxy: Proxy | None
    insecure: bool
    verify: bool | str
    cert: str | tuple[str, str] | None = None


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def locate(url: str) -> tuple[Origin, str]:
    """The origin of a normalised URL, and its path and query untouched. A hash route is left out."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    return _origin(scheme, authority), "/" + path.partition("#")[0]


@lru_cache(maxsize=4096)
def _origin(scheme: str, authority: str) -> Origin:
    parts = urlsplit(f"//{authority}")
    if scheme not in _PORTS or not parts.hostname:
        raise FetchError("connection", "not an http or https URL")
    port = _PORTS[scheme] if parts.port is None else parts.port
    login = (
        None if parts.username is None else (unquote_to_bytes(parts.username), unquote_to_bytes(parts.password or ""))
    )
    return Origin(scheme == "https", parts.hostname, port, authority.rpartition("@")[2], login)


@lru_cache(maxsize=1024)
def parse_proxy(url: str) -> Proxy:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        usual_port = _PROXY_PORTS[parts.scheme]
        if parts.hostname:
            login = unquote(parts.username or ""), unquote(parts.password or "")
            return Proxy(parts.scheme, parts.hostname, parts.port or usual_port, *login)
    except (KeyError, ValueError):
        # What urlsplit says about a bad port can quote a piece of the password.
        pass
    raise FetchError("proxy", f"a proxy URL is SCHEME://HOST:PORT, with one of {', '.join(_PROXY_PORTS)}")
