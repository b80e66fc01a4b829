"""Cookies by RFC 6265, as browsers keep them. A jar maps a cookie's id to its serialised form.

http.cookiejar follows the older Netscape rules and knows no public suffixes.
"""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

import orjson

from ..request import MAX_COOKIE_BYTES
from ..urls.domains import domain_of
from .endpoints import Origin, locate
from .guard import parse_address

_MAX_ATTRIBUTE_BYTES = 1024
_LONGEST_LIFE = 400 * 86400
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SECONDS = re.compile(r"-?[0-9]+")


class _Cookie(NamedTuple):
    pair: str
    domain: str
    host_only: bool
    path: str
    secure: bool
    expires: float | None


def cookie_header(jar: Mapping[str, str], url: str) -> str | None:
    """The Cookie header for a request to `url`, longer paths first."""
    if not jar:
        return None
    return "; ".join(cookie.pair for cookie in _cookies_for(jar, url)) or None


def _cookies_for(jar: Mapping[str, str], url: str) -> list[_Cookie]:
    """Returns the cookies that go to `url`, longer paths first."""
    origin, path = _place(url)
    secure, now = _is_secure(origin), time.time()
    cookies = [
        cookie
        for cookie in (_Cookie(*orjson.loads(jar[key])) for key in sorted(jar))
        if (origin.host == cookie.domain or (not cookie.host_only and origin.host.endswith(f".{cookie.domain}")))
        and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        and (secure or not cookie.secure)
        and (cookie.expires is None or cookie.expires > now)
    ]
    return sorted(cookies, key=lambda cookie: -len(cookie.path))


def cookie_values(jar: Mapping[str, str], url: str) -> dict[str, str]:
    """Returns the values that go to `url` by name. Of two with one name, that with the longer path counts."""
    return dict(_split(cookie.pair) for cookie in reversed(_cookies_for(jar, url)) if "=" in cookie.pair)


def assignments(jar: Mapping[str, str], url: str, values: Mapping[str, str | None]) -> dict[str, str | None]:
    """Returns the changes that give these names those values at `url`. None deletes a cookie.

    A cookie that is there keeps its domain, path and expiry. A new one is for the whole of the URL's host.
    """
    changes: dict[str, str | None] = {}
    present, host = _cookies_for(jar, url), _place(url)[0].host
    for name, value in values.items():
        same = [cookie for cookie in present if cookie.pair.startswith(f"{name}=")]
        for cookie in same or [_Cookie("", host, True, "/", False, None)]:
            key, stored = _entry(name, cookie._replace(pair=f"{name}={value}"))
            changes[key] = None if value is None else stored
    return changes


def listed_cookie(domain: str, is_shared: bool, path: str, secure: bool, expires: int, pair: str) -> tuple[str, str]:
    """Returns the id and the serialised form of a cookie from a file, where an expiry of 0 stands for none."""
    is_shared = is_shared and parse_address(domain) is None
    cookie = _Cookie(pair.removeprefix("="), domain, not is_shared, path, secure, expires or None)
    return _entry(pair.partition("=")[0], cookie)


def _entry(name: str, cookie: _Cookie) -> tuple[str, str]:
    key = f"{'' if cookie.host_only else '.'}{cookie.domain};{cookie.path};{name}"
    return key, orjson.dumps(tuple(cookie)).decode()


def cookie_changes(url: str, set_cookie_values: list[str]) -> dict[str, str | None]:
    """What a response from `url` does to its domain's jar. None deletes a cookie."""
    origin, path = _place(url)
    now = time.time()
    changes: dict[str, str | None] = {}
    for text in set_cookie_values:
        if found := _parse(text, origin, path, now):
            name, cookie = found
            key, stored = _entry(name, cookie)
            changes[key] = stored if cookie.expires is None or cookie.expires > now else None
    return changes


def cookies_in(jar: Mapping[str, str]) -> list[_Cookie]:
    """Returns all of a jar's cookies, also those that have expired."""
    return [_Cookie(*orjson.loads(cookie)) for cookie in jar.values()]


def _parse(text: str, origin: Origin, request_path: str, now: float) -> tuple[str, _Cookie] | None:
    first, *rest = text.split(";")
    name, value = _split(first) if "=" in first else ("", first.strip(" \t"))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or _CONTROL.search(text):
        return None
    attributes = {key.lower(): told for key, told in map(_split, rest) if len(told) <= _MAX_ATTRIBUTE_BYTES}
    domain = attributes.get("domain", "").lower().removeprefix(".")
    shared = bool(domain) and _may_share(origin.host, domain)
    if domain and not shared and domain != origin.host:
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = request_path.rpartition("/")[0] or "/"
    secure = "secure" in attributes
    if secure and not _is_secure(origin):
        return None
    prefixed = (name or value).lower()
    if prefixed.startswith(("__secure-", "__host-")) and not (secure and name):
        return None
    if prefixed.startswith("__host-") and (domain or attributes.get("path") != "/"):
        return None
    pair = f"{name}={value}" if name else value
    return name, _Cookie(pair, domain or origin.host, not shared, path, secure, _expiry(attributes, now))


def _may_share(host: str, domain: str) -> bool:
    if parse_address(host) is not None:
        return False
    # What is shorter than the host's registrable domain is a public suffix.
    return f".{host}".endswith(f".{domain}") and "." in domain and f".{domain}".endswith(f".{domain_of(host)}")


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    if _SECONDS.fullmatch(seconds := attributes.get("max-age", "")):
        return now + max(0, min(int(seconds), _LONGEST_LIFE))
    date = _date(attributes.get("expires", ""))
    return None if date is None else min(date, now + _LONGEST_LIFE)


def _date(text: str) -> float | None:
    parts = parsedate_tz(text)
    try:
        return None if parts is None else mktime_tz((*parts[:9], 0))
    except (ValueError, OverflowError):
        return None


def _is_secure(origin: Origin) -> bool:
    address = parse_address(origin.host)
    return origin.secure or f".{origin.host}".endswith(".localhost") or (address is not None and address.is_loopback)


def _place(url: str) -> tuple[Origin, str]:
    origin, target = locate(url)
    return origin, target.partition("?")[0]


def _split(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    return name.strip(" \t"), value.strip(" \t")
