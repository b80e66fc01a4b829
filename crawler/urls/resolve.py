"""Turns what pages and servers write into absolute URLs, as a browser does."""

import re
import string
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, unquote

from ada_url import join_url

# A hierarchical base would lend its host to "http:/a"; this one resolves absolute URLs only.
_NO_BASE = "about:blank"
# Encodings in which a browser writes no query: it uses UTF-8.
_UTF8_QUERIES = frozenset({"utf-8", "utf-16-le", "utf-16-be", "replacement"})
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_UNENCODABLE = re.compile(r"&%23(\d+);")
_KEPT_IN_QUERY = string.punctuation.replace("#", "")
# No scheme, query, escape or character that needs one, so the URL standard only joins such a path to the base.
_PLAIN_PATH = re.compile(r"(/|(?:\.\./){0,16})([\w~-][\w./~-]*)", re.ASCII)


def resolve(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Returns the absolute http(s) URL that `href` names, without its fragment, or None.

    `encoding` is that of the document in which `href` stands, and applies to the query.
    """
    try:
        if not href.isascii() and encoding not in _UTF8_QUERIES:
            href = _encode_query(href, encoding)
        url = join_url(base or _NO_BASE, href)
    except ValueError:
        return None
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None


def resolve_all(hrefs: Iterable[str], base: str, encoding: str = "utf-8") -> Iterator[str]:
    """Resolves each href and skips what is no http(s) URL. For plain paths it is several times as fast as `resolve`."""
    here = resolve("./", base)
    folders = {"": here} if here else {}
    for href in hrefs:
        plain = _PLAIN_PATH.fullmatch(href)
        if plain and folders and "/." not in plain[2]:
            climb, path = plain.groups()
            if climb not in folders:
                folders[climb] = join_url(base, climb)
            yield folders[climb] + path
        elif url := resolve(href, base, encoding):
            yield url


def _encode_query(href: str, encoding: str) -> str:
    def encode(run: re.Match[str]) -> str:
        quoted = quote(run[0], safe=_KEPT_IN_QUERY, encoding=encoding, errors="xmlcharrefreplace")
        return _UNENCODABLE.sub(r"%26%23\1%3B", quoted)

    path, mark, query = href.partition("?")
    return path + mark + _NOT_ASCII.sub(encode, query)


def location(header_value: str, base: str) -> str | None:
    """Resolves the URL in a header that was decoded as Latin-1. Its raw bytes are escaped, whatever they encode."""

    def escape(run: re.Match[str]) -> str:
        # Only a fetcher that has decoded the header itself gives characters beyond Latin-1.
        return quote(run[0], encoding="latin-1" if max(run[0]) <= "\xff" else "utf-8", errors="replace")

    return resolve(_NOT_ASCII.sub(escape, header_value), base)


def split(url: str) -> tuple[str, str]:
    """Splits a resolved URL into its origin and the rest, from the first slash."""
    slash = url.index("/", 8)
    origin = url[:slash]
    if "@" in origin:
        origin = origin[: origin.index("/") + 2] + origin.rpartition("@")[2]
    return origin, url[slash:]


@lru_cache(maxsize=4096)
def host_port(origin: str) -> tuple[str, int]:
    """Returns an origin's host, without the brackets of an IPv6 address, and its port."""
    scheme, _, authority = origin.partition("://")
    host, colon, port = authority.rpartition(":")
    if not colon or authority.endswith("]"):
        return authority.strip("[]"), 443 if scheme == "https" else 80
    return host.strip("[]"), int(port)


def host_of(url: str) -> str:
    """Returns a resolved URL's host."""
    return host_port(split(url)[0])[0]


def without_login(url: str) -> tuple[str, tuple[str, str] | None]:
    """Returns a resolved URL without its user name and password, and those two if it had any."""
    if "@" not in url:
        return url, None
    at = url.find("@", 0, url.index("/", 8))
    if at < 0:
        return url, None
    start = url.index("/") + 2
    user, _, password = url[start:at].partition(":")
    return url[:start] + url[at + 1 :], (unquote(user), unquote(password))
