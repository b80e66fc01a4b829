"""Reads a `cookies.txt`, in the Netscape format that curl, wget and browsers' add-ons write.

`http.cookiejar` refuses such a file without its heading, and takes an expiry of 0 for a date in the past.
"""

import re
import time
from collections import defaultdict

from ...settings.errors import BadInput
from ...settings.files import read_text
from ..request import MAX_COOKIE_BYTES
from ..urls.domains import domain_of
from ..urls.resolve import host_of, resolve
from .cookies import listed_cookie

MAX_FILE_BYTES = 4 << 20
_HTTP_ONLY = "#httponly_"
_FLAGS = {"TRUE": True, "FALSE": False}


def cookie_text(option: str) -> str:
    """Returns the text of the option's file. An option with a line end in it is that text already."""
    return option if "\n" in option else read_text(option, MAX_FILE_BYTES) + "\n"


def load_cookies(option: str) -> str:
    """Returns the checked text of the option's file, for workers that lack it."""
    name, text = "cookies" if "\n" in option else option, cookie_text(option)
    if not _parse(text, name):
        raise BadInput(f"{name} has no cookie that has not expired; log in with a browser, and export them again")
    return text


def starting_cookies(option: str | None) -> dict[str, dict[str, str]]:
    """Returns the option's cookies by domain. A spider's own `options` name a file, which each worker reads."""
    return _parse(option if "\n" in option else load_cookies(option), "cookies") if option else {}


def _parse(text: str, name: str) -> dict[str, dict[str, str]]:
    jars: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        bare = line[len(_HTTP_ONLY) :] if line.lower().startswith(_HTTP_ONLY) else line
        if not bare or bare.startswith("#"):
            continue
        try:
            domain, cookies = _parse_line(bare)
        except (ValueError, KeyError):
            raise BadInput(f"{name}, line {number}: {_describe_mistake(bare)}") from None
        if cookies:
            jars[domain] |= cookies
    return dict(jars)


def _parse_line(line: str) -> tuple[str, dict[str, str]]:
    """Returns the cookie's domain, and a jar of it, which is empty if the cookie has expired or is too long."""
    # Copying a file through a terminal or an editor may turn its tabs into spaces.
    fields = [field.strip() for field in line.split("\t")] if line.count("\t") >= 5 else line.split(None, 6)
    written, shared, path, secure, until, name, value = fields if len(fields) != 6 else [*fields, ""]
    # curl writes an IPv6 address bare, and wget adds the port.
    url = resolve(f"http://{written.removeprefix('.')}/") or resolve(f"http://[{written}]/")
    if url is None or not path.startswith("/") or re.search(r"[\x00-\x1f\x7f]", name + value):
        raise ValueError
    host, expires = host_of(url), int(min(2**53, max(0, float(until or 0))))
    is_shared, is_secure = _FLAGS[shared.upper()] or written.startswith("."), _FLAGS[secure.upper()]
    pair = f"{name}={value}".encode(errors="replace").decode("latin-1")  # which is how a header's bytes are kept
    if 0 < expires <= time.time() or len(pair) - 1 > MAX_COOKIE_BYTES:
        return domain_of(host), {}
    return domain_of(host), dict([listed_cookie(host, is_shared, path, is_secure, expires, pair)])


def _describe_mistake(line: str) -> str:
    """Says what is wrong with a line without quoting it, since it may hold a session."""
    if line.startswith(("[", "{")):
        return "this is JSON; export the cookies in the Netscape format, as cookies.txt"
    if re.match(r"(?i)cookie:|[^\s=]+=", line):
        return "this is a Cookie header; give it as --header 'Cookie: ...', or export the cookies as cookies.txt"
    return "a cookie is seven fields with tabs between: host, TRUE or FALSE, path, TRUE or FALSE, expiry, name, value"
