"""The kinds of value that options take, in the forms that people type them."""

import ipaddress
import os
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

_UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PROXY_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")
_TEN_YEARS = 3650 * 86400


def _seconds(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(-?\d*\.?\d+)\s*(ms|[smhdw]?)", value.strip().lower())
    if not match:
        raise ValueError(f"{value!r} is no length of time; write 30, 0.5, 90s, 15m, 12h or 7d")
    return float(match[1]) * _UNITS[match[2]]


def _size(value: Any) -> Any:
    """Refuses a text of which pydantic would read only the start, such as the 1 of `1,5GB`."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\d{1,3}(,\d{3})+", value.strip()):
        return value.replace(",", "")
    if not re.fullmatch(r"[-+]?(?>\d*\.\d+|\d+)\s*+(\w++\D*|\W*)", value.strip()):
        raise ValueError(f"{value!r:.80} is no size; write 500000, 500kB, 1.5GB or 10MiB")
    return value


def looks_like_months(duration: object) -> bool:
    """Tells whether a duration has a capital M, which is read as minutes but is often meant as months."""
    return str(duration).strip().endswith("M")


def _label(text: str) -> str:
    if not 0 < len(text) <= 200 or not text.isprintable() or text != text.strip():
        raise ValueError("must be 1 to 200 printable characters with no space at either end")
    return text


def _table(name: str) -> str:
    if not re.fullmatch(r"(?!(?i:sqlite_))\w([\w -]*\w)?", name) or len(name.encode()) > 63:
        raise ValueError(f"{name!r} is no name for a table; use up to 63 letters, digits and _, not starting sqlite_")
    return name


def _regex(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(f"{pattern!r} holds a backspace; for a word's edge, use single quotes or write \\\\b")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
    return pattern


def _network(text: str) -> str:
    return str(ipaddress.ip_network(text.strip(), strict=False))


def _proxy(url: str) -> str:
    whole = url if "://" in url or url.startswith("${") else f"http://{url}"
    parts = urlsplit(whole)
    if "${" not in whole and (parts.scheme not in _PROXY_SCHEMES or not parts.hostname or parts.port == 0):
        raise ValueError(f"{url!r} is no proxy URL; it starts with one of {', '.join(_PROXY_SCHEMES)}")
    return whole


def header_value(value: str) -> str:
    if re.search(r"[^\t\x20-\x7e\x80-\xff]", value):
        raise ValueError("a header holds no line break, control character or text outside Latin-1")
    return value.strip()


def header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name.strip(), re.ASCII):
        raise ValueError(f"{name!r} is no header name")
    return name.strip()


def _path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _local_folder(text: str) -> str:
    """Makes the path absolute, so that it means the same to every worker."""
    if not text.strip() or "\0" in text or "://" in text:
        raise ValueError(f"{text!r} is no path of a local folder")
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111


def _listed(value: Any) -> Any:
    return [_path(value)] if isinstance(value, str | os.PathLike) else value


def _between_commas(value: Any, fold: Callable[[str], str] = str) -> Any:
    listed = _listed(value)
    if not isinstance(listed, list | tuple):
        return value
    return [word.strip() for text in listed for word in fold(str(text)).split(",") if word.strip()]


def _statuses(value: Any) -> list[int]:
    codes: list[int] = []
    for word in _between_commas(value if isinstance(value, list | tuple) else [value]):
        if not (match := re.fullmatch(r"([1-9]\d\d)(?:-([1-9]\d\d))?", word)) or match[1] > (match[2] or word):
            raise ValueError(f"{word!r} is no HTTP status; write codes or ranges, such as 403,429,500-599")
        codes += range(int(match[1]), int(match[2] or word) + 1)
    return codes


def _pairs(separator: str, form: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        if isinstance(value, Mapping) or not isinstance(lines := _listed(value), list | tuple):
            return value
        if not all(separator in str(line) for line in lines):
            raise ValueError(f"write each one as {form!r}")
        return dict(str(line).split(separator, 1) for line in lines)

    return BeforeValidator(split)


FromPath = BeforeValidator(_path)
OneOrMore = BeforeValidator(_listed)
Names = BeforeValidator(lambda value: _between_commas(value))
Words = BeforeValidator(lambda value: _between_commas(value, str.lower))
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Assignments = _pairs("=", "KEY=VALUE")
Forever = BeforeValidator(lambda value: None if str(value).lower() == "forever" else value)

Seconds = Annotated[float, Field(ge=0, le=_TEN_YEARS), BeforeValidator(_seconds)]
PositiveSeconds = Annotated[float, Field(gt=0, le=_TEN_YEARS), BeforeValidator(_seconds)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Size = Annotated[ByteSize, Field(ge=1), BeforeValidator(_size)]
Statuses = Annotated[list[int], BeforeValidator(_statuses)]
Regex = Annotated[str, AfterValidator(_regex)]
Label = Annotated[str, AfterValidator(_label)]
TableName = Annotated[str, AfterValidator(_table)]
LocalFolder = Annotated[str, FromPath, AfterValidator(_local_folder)]
Network = Annotated[str, AfterValidator(_network)]
Proxies = Annotated[list[Annotated[str, AfterValidator(_proxy)]], OneOrMore]
HeaderValue = Annotated[str, AfterValidator(header_value)]
Headers = Annotated[dict[Annotated[str, AfterValidator(header_name)], HeaderValue], _pairs(":", "Name: value")]
