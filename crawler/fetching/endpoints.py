"""Where a request goes: an origin, perhaps through a proxy."""

from base64 import b64encode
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
    login: bytes | None
    """The user:password that the URL carries."""


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def resolves_names(self) -> bool:
        return self.scheme not in ("socks4", "socks5")

    @property
    def headers(self) -> dict[str, str]:
        login = f"{self.user}:{self.password}".encode()
        return {"Proxy-Authorization": basic_login(login)} if self.user or self.password else {}

    def error(self, what: str) -> FetchError:
        return FetchError("proxy", f"proxy {join(self.host, self.port)}: {what}")


def basic_login(login: bytes) -> str:
    return f"Basic {b64encode(login).decode()}"


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def locate(url: str) -> tuple[Origin, str]:
    """The origin of a normalised URL, and its path and query untouched."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    return _origin(scheme, authority), f"/{path}"


@lru_cache(maxsize=4096)
def _origin(scheme: str, authority: str) -> Origin:
    parts = urlsplit(f"//{authority}")
    if scheme not in _PORTS or not parts.hostname:
        raise FetchError("connection", "not an http or https URL")
    port = _PORTS[scheme] if parts.port is None else parts.port
    login = None if parts.username is None else unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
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
