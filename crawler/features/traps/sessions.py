"""Finds a site's session ids: parts of its URLs that keep changing, and never change the page."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from struct import Struct

from ...parsing.visible import VisibleText
from .content import content_of
from .families import site_of
from .memory import Memory, mark

_RECORD = Struct(">III")
"""The marks of a URL without the part, of the part's value, and of the page's text (0 if that was not read)."""
_DISPROVED = bytes(_RECORD.size)
_MAX_RECORDS = 512
_READ_AT_FIRST = 64
_MAX_NAMES_BYTES = 1024
_PARAMETER = re.compile(r"(?<=[?&;])([\w.-]{1,40})=([\w%,.!-]{6,})(?=[&;?/]|$)")
_SEGMENT = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d()]{8,}|[a-z]{16,}|[\da-f-]{8,}")
_DATE = re.compile(r"(?:19|20)\d\d-?[01]\d(?:-?[0-3]\d)?")
_USUAL_NAME = re.compile(r"sess|sid$|^s$|token", re.IGNORECASE)


def candidates(url: str) -> dict[str, str]:
    """Returns the values that could be session ids, by name. A path segment's name is its position, such as `/2`."""
    segments = url.partition("?")[0].split("/")[3:]
    found = {f"/{at}": segment for at, segment in enumerate(segments[:4], 1) if _SEGMENT.fullmatch(segment)}
    found |= dict(_PARAMETER.findall(url))
    return {name: value for name, value in found.items() if not _DATE.fullmatch(value)}


def without(url: str, names: Collection[str]) -> str:
    """Returns the URL with these session ids left out. It is for comparing, and is never requested."""
    for name, value in candidates(url).items():
        if name in names and name[0] == "/":
            url = url.replace(f"/{value}", "/-", 1)
        elif name in names:
            url = re.sub(rf"[&;]{re.escape(f'{name}={value}')}|(?<=\?){re.escape(f'{name}={value}')}&?", "", url)
    return url.removesuffix("?")


def names_key(site: str) -> str:
    return f"{site} session ids"


class Sessions:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def names(self, url: str) -> list[str]:
        """Returns the names of the session ids that the URL's site is known to have."""
        return self._memory.get(names_key(site_of(url))).decode().split()

    def stripped(self, url: str) -> str:
        """Returns the URL without its site's session ids."""
        return without(url, names) if (names := self.names(url)) else url

    def was_fetched(self, url: str) -> bool:
        """Tells whether the page was fetched under another session id, before that was known to be one."""
        return any(
            mark(without(url, [name])).to_bytes(4) in self._memory.get(_evidence_key(url, name))
            for name in self.names(url)
        )

    def learn(self, url: str, parent: str, text: Callable[[], VisibleText]) -> str | None:
        """Takes note of a page, and returns the name of a session id if this page is the proof of it."""
        for name, value in candidates(url).items():
            is_usual, page = bool(_USUAL_NAME.search(name)), without(url, [name])
            # A session id is handed on from one page to another.
            if name in self.names(url) or not (is_usual or name in candidates(parent)):
                continue
            key = _evidence_key(url, name)
            records = self._memory.get(key)
            if records == _DISPROVED:
                continue
            is_again = mark(page).to_bytes(4) in records
            is_read = is_again or len(records) < _READ_AT_FIRST * _RECORD.size
            digest = _digest(url, text(), value) if is_read else 0
            self._memory.append(key, _RECORD.pack(mark(page), mark(value), digest), _MAX_RECORDS * _RECORD.size)
            is_session = _weigh(self._memory.get(key), is_usual) if is_again else None
            if is_session:
                self._memory.append(names_key(site_of(url)), f" {name}".encode(), _MAX_NAMES_BYTES)
                return name
            if is_session is False:
                self._memory.append(key, _DISPROVED, len(_DISPROVED))
        return None


def _digest(url: str, text: VisibleText, value: str) -> int:
    return content_of(url, text._replace(lines=[line.replace(value, "") for line in text.lines])).whole


def _evidence_key(url: str, name: str) -> str:
    return f"{site_of(url)} session id {name}"


def _weigh(records: bytes, is_usual: bool) -> bool | None:
    """Tells whether the records are those of a session id, or returns None if it is too early to say."""
    pages: dict[int, dict[int, int]] = defaultdict(dict)
    for page, value, digest in _RECORD.iter_unpack(records):
        if digest:
            pages[page][value] = digest
    texts = [list(by_value.values()) for by_value in pages.values()]
    changes = sum(len(set(digests)) - 1 for digests in texts)
    repeats = sum(len(digests) - len(set(digests)) for digests in texts)
    if changes >= 16 and changes > repeats:
        return False
    if is_usual:
        return (repeats >= 4 + 4 * changes and len({digests[0] for digests in texts}) >= 3) or None
    values = {value for by_value in pages.values() for value in by_value}
    return (
        not changes and len({digests[0] for digests in texts if len(digests) > 1}) >= 3 and len(values) >= 8
    ) or None
