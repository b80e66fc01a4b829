"""Finds a site's session ids: parts of its URLs that keep changing, and never change the page."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from struct import Struct

from ...parsing.visible import VisibleText
from .content import content_of
from .families import place_of, site_of
from .memory import Memory, hash_of

_RECORD = Struct(">IIII")
"""The hashes of a URL without the part, of the part's value, of the page's text (0 if unread), and of its kind."""
_DISPROVED = bytes(_RECORD.size)
_MAX_RECORDS = 512
_READ_AT_FIRST = 64
_MAX_NAMES_BYTES = _MAX_KINDS = 1024
_TOKEN_LENGTH = 16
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
    """A name is learnt for a site, and then proved for each kind of page: `?cat=` may change lists but no item."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def names(self, url: str) -> list[str]:
        """Returns the names of the session ids that the URL's site is known to have."""
        return self._memory.get(names_key(site_of(url))).decode().split()

    def stripped(self, url: str) -> str:
        """Returns the URL without its site's session ids."""
        return without(url, names) if (names := self.names(url)) else url

    def page_of(self, url: str) -> str:
        """Returns the URL without those session ids that are known not to change a page of its kind."""
        if not (names := self.names(url)):
            return url
        values = candidates(url)
        return without(url, [name for name in names if name in values and self._is_proved(url, name, values[name])])

    def _is_proved(self, url: str, name: str, value: str) -> bool:
        if _USUAL_NAME.search(name) and len(value) >= _TOKEN_LENGTH:
            return True
        return _kind(url, name, value) in self._memory.hashes(_kinds_key(url))

    def was_fetched(self, url: str) -> bool:
        """Tells whether the page was fetched under another session id, before that was known to be one."""
        pages = {name: without(url, [name]) for name in self.names(url)}
        return any(
            hash_of(page).to_bytes(4) in self._memory.get(_evidence_key(url, name))
            for name, page in pages.items()
            if page != url and self._is_proved(url, name, candidates(url)[name])
        )

    def learn(self, url: str, parent: str, text: Callable[[], VisibleText]) -> str | None:
        """Takes note of a page, and returns the name of a session id if this page is the proof of it."""
        for name, value in candidates(url).items():
            is_usual, page = bool(_USUAL_NAME.search(name)), without(url, [name])
            is_known = name in self.names(url)
            # A session id is handed on from one page to another.
            if self._is_proved(url, name, value) if is_known else not (is_usual or name in candidates(parent)):
                continue
            key, kind = _evidence_key(url, name), _kind(url, name, value)
            records = self._memory.get(key)
            if records == _DISPROVED:
                continue
            is_again = hash_of(page).to_bytes(4) in records
            is_read = is_known or is_again or len(records) < _READ_AT_FIRST * _RECORD.size
            digest = _digest(url, text(), value) if is_read else 0
            self._memory.append(
                key, _RECORD.pack(hash_of(page), hash_of(value), digest, kind), _MAX_RECORDS * _RECORD.size
            )
            if not is_again:
                continue
            is_session = is_known or _weigh(_texts(self._memory.get(key)), is_usual)
            if is_session is False:
                self._memory.append(key, _DISPROVED, len(_DISPROVED))
            elif is_session:
                repeats, changes = _count(_texts(self._memory.get(key), kind))
                self._memory.add_hashes(_kinds_key(url), [kind] if repeats >= 2 + 4 * changes else [], _MAX_KINDS)
                if not is_known:
                    self._memory.append(names_key(site_of(url)), f" {name}".encode(), _MAX_NAMES_BYTES)
                    return name
        return None


def _kind(url: str, name: str, value: str) -> int:
    """Returns a hash that URLs share if they have one family, the same parameters, and values of one length here."""
    place = place_of(page := without(url, [name]))
    parameters = sorted({part.partition("=")[0] for part in page.partition("?")[2].split("&")})
    return hash_of(f"{name} {len(value)} {place and place.family} {parameters}")


def _kinds_key(url: str) -> str:
    return f"{site_of(url)} session kinds"


def _digest(url: str, text: VisibleText, value: str) -> int:
    return content_of(url, text._replace(lines=[line.replace(value, "") for line in text.lines])).whole


def _evidence_key(url: str, name: str) -> str:
    return f"{site_of(url)} session id {name}"


def _texts(records: bytes, only_kind: int | None = None) -> list[dict[int, int]]:
    """Returns, for each page that was read, the text that it had with each value."""
    pages: dict[int, dict[int, int]] = defaultdict(dict)
    for page, value, digest, kind in _RECORD.iter_unpack(records):
        if digest and only_kind in (None, kind):
            pages[page][value] = digest
    return list(pages.values())


def _count(pages: list[dict[int, int]]) -> tuple[int, int]:
    """Returns how often another value gave a page's text again, and how often it changed the text."""
    distinct = sum(len(set(texts.values())) for texts in pages)
    return sum(map(len, pages)) - distinct, distinct - len(pages)


def _weigh(pages: list[dict[int, int]], is_usual: bool) -> bool | None:
    """Tells whether these pages' values are those of a session id, or returns None if it is too early to say."""
    repeats, changes = _count(pages)
    if changes >= 16 and changes > repeats:
        return False
    # Pages that are all alike, such as a login form, prove nothing.
    different = len({min(texts.values()) for texts in pages if is_usual or len(texts) > 1})
    if is_usual:
        return (different >= 3 and repeats >= 4 + 4 * changes) or None
    return (different >= 3 and not changes and len({value for texts in pages for value in texts}) >= 8) or None
