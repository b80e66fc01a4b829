"""Decides which pages are barren, and which links lead into a trap.

A page is barren if it shows nothing that its family has not shown, and has no new link that is likely to lead to
content. A link is left only if its family has long been barren *and* only barren pages have the link, or all
that it does is to sort its page's list in another way.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ...parsing.visible import VisibleText
from .content import MAX_CHARACTERS, Content, content_of
from .families import Place, place_of, site_of
from .history import BARREN, CONTENT, GROWTH, LEADS, MAX_VERDICTS, RECORD_BYTES, UNREAD, VIEW, History
from .links import is_arranged, rearranges, sort_links
from .memory import Memory, mark
from .sessions import Sessions, names_key

BASE_MARKS, MARKS_A_PAGE = 1024, 6
"""A family's memory of its text has room for this many marks, and so many more for each page in its history."""
MAX_LINK_MARKS = 32_768
"""For each site: its barren pages, and the URLs that were vouched for or skipped."""
_MOST_LEARNT = 512
_NEW_ROWS = 3
_UNREAD_AT_FIRST = 32
_SAMPLE_ONE_IN = 4


@dataclass(slots=True)
class Visit:
    """A fetched page. Its text and links are asked for only if its family is suspect."""

    url: str
    parent: str | None
    text: Callable[[], VisibleText | None]
    """It gives None for a page that has nothing to store, such as a redirect or a duplicate."""
    links: Callable[[], Sequence[str]]


class Judge:
    """With `leaves`, the crawl skips traps. Without, it only warns of them, and so reads far fewer pages."""

    def __init__(self, memory: Memory, canonical: Callable[[str], str], leaves: bool) -> None:
        self._memory = memory
        self._canonical = canonical
        self._leaves = leaves
        self._histories: dict[str, History] = {}
        self.sessions = Sessions(memory)

    def prepare(self, urls: Iterable[str]) -> None:
        """Reads in one go what is needed for every one of these pages."""
        keys = set()
        for url in urls:
            if place := place_of(url):
                keys |= {place.family, names_key(site_of(url))}
            if self._leaves:
                keys.add(_links_key(url))
        self._memory.load(keys)

    def history(self, family: str) -> History:
        if family not in self._histories:
            self._histories[family] = History(self._memory.get(family))
        return self._histories[family]

    def judge(self, visit: Visit) -> bool:
        """Adds a page to its family's history, and returns whether it is barren."""
        url = self.sessions.stripped(visit.url)
        if not (place := place_of(url)):
            return False
        history = self.history(place.family)
        is_early = not self._leaves and len(history.verdicts) < _UNREAD_AT_FIRST
        is_due = not is_early and history.is_due(thrift=1 / 16 if self._leaves else 1)
        verdict = self._verdict(url, place, visit) if is_due else UNREAD
        if verdict == BARREN:
            verdict = GROWTH if visit.parent and self._has("barren", visit.parent) else BARREN
            self._note("barren", [visit.url])
        self._memory.append(place.family, place.series + verdict, MAX_VERDICTS * RECORD_BYTES)
        history.add(place, verdict)
        return verdict in (BARREN, GROWTH)

    def _verdict(self, url: str, place: Place, visit: Visit) -> bytes:
        text = visit.text()
        if text and sum(map(len, text.lines)) > MAX_CHARACTERS:
            return UNREAD
        links = sort_links(url, place, map(self.sessions.stripped, visit.links()))
        key = f"{place.family} text"
        self._memory.load([key, *(there.family for there, _ in links.onward)])
        known, shown = self._memory.marks(key), []
        new_links = [(there, marks) for there, marks in links.onward if not known.issuperset(marks)]
        verdict = self._by_links(place, {there for there, _ in new_links})
        if text:
            content = content_of(url, text)
            is_step = bool(visit.parent) and place_of(self.sessions.stripped(visit.parent or "")) == place
            if is_arranged(url) and not is_step:  # a facet's counts look like rows of data
                content = content._replace(rows=[])
            verdict = _by_content(content, known, links.is_view, is_step) or verdict
            shown = [content.figures, content.whole, *content.sentences, *content.rows, *content.words]
        learnt = [each for each in (*(each for _, marks in new_links for each in marks), *shown) if each not in known]
        room = BASE_MARKS + MARKS_A_PAGE * len(self.history(place.family).verdicts)
        self._memory.add_marks(key, learnt[-_MOST_LEARNT:], room)
        return verdict

    def _by_links(self, place: Place, targets: set[Place]) -> bytes:
        # Families that only lead to each other count their steps up, until there are too many.
        steps = (self.history(there.family).steps_to_content(there) for there in targets)
        nearest = min((each for each in steps if each is not None), default=len(LEADS))
        return LEADS[nearest] if nearest < len(LEADS) else BARREN

    def is_trap(self, url: str, parent: str | None) -> bool:
        """Tells whether to leave a URL that was found on the page `parent`."""
        if not (parent and place_of(url)):
            return False
        is_doubted, is_sorted = self._has("barren", parent), is_arranged(url)
        if not (is_doubted or is_sorted) or self._has("vouched", url):
            return False
        url, parent = self.sessions.stripped(url), self.sessions.stripped(parent)
        if not (place := place_of(url)):
            return False
        history = self.history(place.family)
        if is_sorted and (rearranges(url, parent) or (is_doubted and not place.is_dated)):
            return history.is_mostly_barren()
        return is_doubted and history.is_spent(place, place_of(parent))

    def is_growing_trap(self, url: str, parent: str | None) -> bool:
        """Tells whether a barren page is cause for a warning. Session ids, which would explain it, have their own."""
        place = None if self.sessions.names(url) else place_of(url)
        return bool(place and self.history(place.family).is_growing() and self.is_trap(url, parent))

    def traps_among(self, links: Sequence[str], parent: str) -> list[str]:
        """Returns the links to leave. Now and then it spares one as a sample, too seldom for samples to multiply."""
        traps = [url for url in links if self.is_trap(url, parent)]
        pick, rest = divmod(mark(parent), _SAMPLE_ONE_IN)
        if traps and not rest:
            self._note("vouched", [traps.pop(pick % len(traps))])
        return traps

    def vouch_for(self, links: Callable[[], Sequence[str]], parent: str) -> list[str]:
        """Protects the links of a page that is not barren, since a barren one may have queued them first.

        Returns those that were skipped in the queue already, and so must be queued again.
        """
        if not self._memory.get(_links_key(parent)):
            return []
        site = site_of(parent)
        urls = [url for url in links() if site_of(url) == site and place_of(url) and not self._has("vouched", url)]
        urls = [url for url in urls if not (is_arranged(url) and rearranges(url, parent))]
        self._note("vouched", urls)
        return [url for url in urls if self._has("skipped", url)]

    def note_skipped(self, url: str) -> None:
        """Remembers that a queued URL was left."""
        self._note("skipped", [url])

    def _has(self, what: str, url: str) -> bool:
        marks = self._memory.marks(_links_key(url))
        return bool(marks) and mark(f"{what} {self._canonical(url)}") in marks

    def _note(self, what: str, urls: Sequence[str]) -> None:
        if urls:
            marks = [mark(f"{what} {self._canonical(url)}") for url in urls]
            self._memory.add_marks(_links_key(urls[0]), marks, MAX_LINK_MARKS)


def _links_key(url: str) -> str:
    return f"{site_of(url)} links"


def _by_content(content: Content, known: set[int], is_view: bool, is_step: bool) -> bytes | None:
    """Returns the verdict on a page whose text is new, or None. The easier a page is to make up, the more it takes."""
    if not known.issuperset(content.sentences):
        return CONTENT
    if not known.issuperset(content.words) or len(set(content.rows) - known) >= _NEW_ROWS:
        return VIEW if is_view else CONTENT
    # A view's figures count its results, and the next page of a series may do no more than repeat its own number.
    return None if is_view or (content.figures if is_step else content.whole) in known else CONTENT
