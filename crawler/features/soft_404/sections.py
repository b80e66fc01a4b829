"""Divides a site into sections that may each have their own way to say "not found", and makes up URLs in them."""

import re
from typing import NamedTuple

from ...urls.resolve import split

MADE_UP_WORD, MADE_UP_NUMBER = "celeriacnosuchpagexq", "1987654329"
"""The number fits a 32-bit column, so that looking it up is no error."""
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][A-Za-z]{2})?")
_EXTENSION = re.compile(r"\.[A-Za-z]{2,5}$")
_ID_NAME = re.compile(r"(?i:(?:^|[_-])(?:[a-z]?id|sku|slug|item|product|article|post|title|name)$)|[a-z]I[dD]$")
_HOME = re.compile(r"/(?:(?:index|default|home)(?:\.\w+)?)?", re.IGNORECASE)


class Section(NamedTuple):
    missing: str
    """A URL in it that cannot exist. It also names the section."""
    parent: str
    """The URL whose page an application may fall back on: the folder, or the URL without its id."""
    missing_word: str | None = None
    """For a number in the query, the URL with a word in its place. A list that stops at its last page differs there."""
    has_ids: bool = True
    """Whether the part that varies names a thing, as opposed to a page of a list, a language or a sort order."""


def is_home(url: str) -> bool:
    return bool(_HOME.fullmatch(split(url)[1]))


def root_of(url: str) -> Section:
    origin = split(url)[0]
    return Section(f"{origin}/{MADE_UP_WORD}", origin + "/")


def section_of(url: str) -> Section:
    """Returns the section of the URL's id parameter or else of its first folder, which may be the site's root."""
    origin, rest = split(url)
    path, _, query = rest.partition("?")
    parameters = [each.partition("=") for each in query.split("&") if "=" in each]
    ids = [each for each in parameters if _ID_NAME.search(each[0])]
    if ids or len(parameters) == 1:
        name, _, value = varied = (ids or parameters)[0]
        others = ["".join(each) for each in parameters if each is not varied]
        start = f"{origin}{path}?{'&'.join([*others, name])}="
        parent = origin + path + "?" * bool(others) + "&".join(others)
        has_ids = bool(ids) and value not in ("0", "1")
        if value.isdigit():
            return Section(start + MADE_UP_NUMBER, parent, start + MADE_UP_WORD, has_ids)
        return Section(start + MADE_UP_WORD, parent, None, has_ids)
    extension = found[0] if (found := _EXTENSION.search(path)) else "/" * (path != "/" and path.endswith("/"))
    segments = path.removesuffix(extension)[1:].split("/")
    # Later segments are all made up, since many applications read only the id in /item/12/any-name.
    folders = 2 if len(segments) > 2 and _LANGUAGE.fullmatch(segments[0]) else int(len(segments) > 1)
    kept = [] if segments[0][:1].isdigit() else segments[:folders]
    made_up = [MADE_UP_NUMBER if each.isdigit() else MADE_UP_WORD for each in segments[len(kept) :]]
    parent = "/".join([origin, *kept, ""])
    is_numbered = segments[-1].isdigit()
    has_ids = not (is_numbered and segments[-1] in ("0", "1"))
    return Section(
        parent + "/".join(made_up) + extension, parent, parent + MADE_UP_WORD if is_numbered else None, has_ids
    )
