"""Sorts URLs into families, such as `shop.example/catalog/*?*`, and each family's URLs into series."""

import re
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

_YEAR = r"(?:19|20)\d\d"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
_DIGIT = re.compile(r"\d")
# A year, alone or as the start of 20240305, or the seconds since 1970.
_DATE = re.compile(rf"(?<!\d)(?:{_YEAR}(?:[01]\d(?:[0-3]\d)?)?|1\d{{9}})(?!\d)")
# What changes from one page of a series to the next: figures, and the month, which may be any word beside a year.
_COUNTER = re.compile(rf"(?<![a-z])(?:[a-z]+[-/_]{_YEAR}(?!\d)|{_MONTH}(?![a-z]))|{_YEAR}[-/_][a-z]+|(?<==)-\d+|\d+")
_DATA_FILE = re.compile(r"\.(?:json|csv|tsv|xml|rss|atom|ics)$")


class Place(NamedTuple):
    """Where a URL belongs. A series is the URLs that differ only in their figures, such as the pages of one list."""

    family: str
    series: bytes
    is_dated: bool


def site_of(url: str) -> str:
    """Returns a resolved URL's host, with its port if it has one."""
    return url.split("/", 3)[2]


def is_export(url: str, parent: str) -> bool:
    """Tells whether a link asks for its own page in a format for programs, as `/list.csv` does on `/list`."""
    path = url.partition("?")[0]
    return path != (bare := _DATA_FILE.sub("", path)) and bare == parent.partition("?")[0].rstrip("/")


@lru_cache(maxsize=4096)
def place_of(url: str) -> Place | None:
    """Returns None for a URL too plain to be one of endlessly many: it has a short path, no query and no figure."""
    _, _, site, rest = url.split("/", 3)
    path, has_query, _ = rest.replace(";", "?").partition("?")
    segments = path.rstrip("/").split("/")
    if not (has_query or len(segments) > 2 or _DIGIT.search(path)):
        return None
    # Families are coarse, since sets of parameters and of path segments multiply without end.
    head = "*" if _DIGIT.search(segments[0]) else segments[0][:60]
    family = f"{site}/{head}{('', '/*', '/**')[min(len(segments), 3) - 1]}{'?*' if has_query else ''}"
    if data_file := _DATA_FILE.search(path):
        family = f"{site}/**{data_file[0]}"
    series = crc32(_COUNTER.sub("#", rest.lower()).encode()).to_bytes(4)[:3]
    return Place(family, series, _DATE.search(rest) is not None)
