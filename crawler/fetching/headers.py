"""What every fetcher does with headers."""

import re

from urllib3 import HTTPHeaderDict

from .failures import unsendable

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")

_LINE_BREAK = re.compile(rb"[\r\n\0]")


def header_line(name: str, value: str | bytes) -> bytes:
    """The header as libcurl takes it, which is `Name;` for an empty one."""
    data = _value_bytes(value)
    if not TOKEN.fullmatch(name) or _LINE_BREAK.search(data):
        raise unsendable()
    return b"%b: %b" % (name.encode(), data) if data.strip() else b"%b;" % name.encode()


def header_dict(lines: list[str]) -> HTTPHeaderDict:
    """Collects the header lines that libcurl has checked and unfolded."""
    headers = HTTPHeaderDict()
    for line in lines:
        name, _, value = line.partition(":")
        if TOKEN.fullmatch(name := name.strip()):
            headers.add(name, value.strip(" \t\r"))
    return headers


def _value_bytes(value: str | bytes) -> bytes:
    """Latin-1 returns a server's own bytes, in a cookie or an ETag. Text that does not fit it goes as UTF-8."""
    if isinstance(value, bytes):
        return value
    try:
        return value.encode("latin-1")
    except UnicodeEncodeError:
        return value.encode(errors="replace")


def has_default_agent(headers: HTTPHeaderDict) -> bool:
    return headers.get("User-Agent", "celeriac/").startswith("celeriac/")


def merge_cookies(newer: str, older: str) -> str:
    """Joins two Cookie headers. Where both have a name, the newer one's value is kept."""
    pairs = [pair for pair in newer.split("; ") if pair]
    names = {pair.partition("=")[0] for pair in pairs}
    return "; ".join(pairs + [pair for pair in older.split("; ") if pair and pair.partition("=")[0] not in names])
