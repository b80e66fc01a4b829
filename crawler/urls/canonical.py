"""When two URLs are the same page. The canonical form is only compared, never requested."""

import fnmatch
import re
import string
from collections.abc import Sequence
from hashlib import blake2b
from urllib.parse import unquote, unquote_plus

_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UNRESERVED = {f"%{ord(char):02X}": char for char in string.ascii_letters + string.digits + "-._~"}
_PATH_PARAMETER = re.compile(r";([^/;=]*)=[^/;]*")


class Canonicalizer:
    """Compares resolved URLs. `ignore_params` are globs for the names of query and `;name=value` path parameters."""

    def __init__(self, ignore_params: Sequence[str] = (), keep_trailing_slash: bool = False) -> None:
        self._ignored = re.compile("|".join(map(fnmatch.translate, ignore_params))) if ignore_params else None
        self._keep_trailing_slash = keep_trailing_slash

    def canonical(self, url: str) -> str:
        """`url` with one spelling of each escape, a sorted query, no ignored parameter and no trailing slash."""
        page, mark, query = url.partition("?")
        if self._ignored and ";" in page:
            slash = page.index("/", 8)
            page = page[:slash] + _PATH_PARAMETER.sub(self._unless_ignored, page[slash:])
        if "%" in page:
            page = normalize_escapes(page)
        # The root keeps its slash, and so does "/a//", which would otherwise lose another each time.
        if page[-1] == "/" and not self._keep_trailing_slash and page[-2] != "/" and page.count("/") > 3:
            page = page[:-1]
        return page + self._query(query) if mark else page

    def fingerprint(self, url: str, method: str = "GET", body: bytes | None = None) -> bytes:
        """Eight bytes that stand for a request. Seen sets and checkpoints hold them, so they must never change."""
        request = self.canonical(url).encode()
        if body or method != "GET":
            request = b"%b %b\n%b" % (method.encode(), request, body or b"")
        return blake2b(request, digest_size=8).digest()

    def _query(self, query: str) -> str:
        params = query.split("&")
        if self._ignored:
            params = [param for param in params if not self._ignores(param.partition("=")[0])]
            if not any(params) and query.strip("&"):
                return ""
        if "%" in query:
            params = [normalize_escapes(param) for param in params]
        return "?" + "&".join(sorted(params, key=_variable))

    def _ignores(self, name: str) -> bool:
        return bool(name and self._ignored and self._ignored.match(unquote(name)))

    def _unless_ignored(self, parameter: re.Match[str]) -> str:
        return "" if self._ignores(parameter[1]) else parameter[0]


def _variable(param: str) -> str:
    """What a server files a parameter under. The order of `a=1&a=2`, or of `a[]=1&a[][b]=2`, has a meaning."""
    return unquote_plus(param.partition("=")[0]).partition("[")[0]


def normalize_escapes(text: str) -> str:
    """Returns the text with its escapes in upper case, and without those that no URL needs."""
    # Beside a stray percent sign, decoding could make a new escape: "%%34%31" would become "%41".
    plain = {} if _STRAY_PERCENT.search(text) else _UNRESERVED
    return _ESCAPE.sub(lambda escape: plain.get(upper := escape[0].upper(), upper), text)
