"""Decides which pages are barren, and which links lead into a trap.

A page is barren if it shows nothing that its family has not shown, and has no new link that is likely to lead to
content. A link is left only if its family has long been barren *and* only barren pages have the link, or all
that it does is to sort its page's list in another way or to export it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ...parsing.visible import VisibleText
from .content import MAX_CHARACTERS, Content, content_of
from .families import Place, is_export, place_of, site_of
from .history import BARREN, CONTENT, GROWTH, LEADS, MAX_VERDICTS, RECORD_BYTES, UNREAD, VIEW, History
from .links import is_arranged, rearranges, sort_links
from .memory import Memory, hash_of
from .sessions import Sessions, names_key

BASE_HASHES, HASHES_A_PAGE = 1024, 6
"""A family's memory of its text has room for this many hashes, and so many more for each page in its history."""
MAX_LINK_HASHES = 32_768
"""For each site: its barren pages, and the URLs that were vouched for."""
_MOST_LEARNT = 512
_NEW_ROWS = 3
_SAMPLING = {(True, True): (0, 1 / 32), (True, False): (8, 1 / 2), (False, True): (32, 1), (False, False): (32, 4)}
"""How many of a family's first pages go unread, and the `unread_ratio` of `History.is_due` from then on. The keys say
whether traps are skipped, and whether its URLs have a query or a deep path, as those of most traps do."""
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
    """With `skips_traps`, the crawl skips traps. Without, it only warns of them, and so reads far fewer pages."""

    def __init__(self, memory: Memory, canonical: Callable[[str], str], skips_traps: bool) -> None:
        self._memory = memory
        self._canonical = canonical
        self._skips_traps = skips_traps
        self._histories: dict[str, History] = {}
        self.sessions = Sessions(memory)

    def prepare(self, urls: Iterable[str]) -> None:
        """Reads in one go what is needed for every one of these pages."""
        keys = set()
        for url in urls:
            if place := place_of(url):
                keys |= {place.family, names_key(site_of(url))}
            if self._skips_traps:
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
        is_led_by_barren = bool(visit.parent and self._has("barren", visit.parent))
        first, unread_ratio = _SAMPLING[self._skips_traps, place.family.endswith(("?*", "**"))]
        is_suspect = is_led_by_barren or (self._skips_traps and is_arranged(url))
        is_due = is_suspect or (len(history.verdicts) >= first and history.is_due(unread_ratio))
        verdict = self._verdict(url, place, visit) if is_due else UNREAD
        if verdict == BARREN:
            verdict = GROWTH if is_led_by_barren else BARREN
            self._note("barren", [visit.url])
        self._memory.append(place.family, place.series + verdict, MAX_VERDICTS * RECORD_BYTES)
        history.add(place, verdict)
        return verdict in (BARREN, GROWTH)

    def _verdict(self, url: str, place: Place, visit: Visit) -> bytes:
        text = visit.text()
        if text and sum(map(len, text.lines)) > MAX_CHARACTERS:
            return UNREAD
        parent = visit.parent and self.sessions.stripped(visit.parent)
        links = sort_links(url, place, parent, map(self.sessions.stripped, visit.links()))
        above = place_of(parent) if parent else None
        content = content_of(url, text) if text else None
        self._memory.load(there.family for there, _ in links.onward)
        # Many batches are parsed at once. If each saw only what is committed, all would find the same things new.
        known, known_above = self._memory.latest_hashes([_text_key(place), _text_key(above or place)])
        if (own := hash_of(f"brought {visit.url}")) in known:  # its batch is being repeated
            return UNREAD
        new_links = [(there, hashes) for there, hashes in links.onward if not known.issuperset(hashes)]
        verdict, shown = self._by_links({there for there, _ in new_links}), []
        if content:
            if links.is_view and is_arranged(url) and above != place:  # a facet's counts look like rows of data
                content = content._replace(rows=[])
            # A view may show again what the page that led to it did, as a list's export does.
            old = known | known_above if links.is_view else known
            verdict = _by_content(content, old, links.is_view, is_step=above == place) or verdict
            shown = [content.figures, content.whole, *content.sentences, *content.rows, *content.words]
        hashes = dict.fromkeys([*(each for _, hashes in new_links for each in hashes), *shown])
        if learnt := [each for each in hashes if each not in known] + [own] * (verdict != BARREN):
            room = BASE_HASHES + HASHES_A_PAGE * len(self.history(place.family).verdicts)
            self._memory.share_hashes(_text_key(place), learnt[-_MOST_LEARNT:], room)
        return verdict

    def _by_links(self, targets: set[Place]) -> bytes:
        # Families that only lead to each other count their steps up, until there are too many.
        steps = (self.history(there.family).steps_to_content(there) for there in targets)
        nearest = min((each for each in steps if each is not None), default=len(LEADS))
        return LEADS[nearest] if nearest < len(LEADS) else BARREN

    def is_doubted(self, url: str, parent: str) -> bool:
        """Tells whether a link could ever be left: it is on a barren page, or only sorts or exports its page."""
        if not place_of(url):
            return False
        return self._has("barren", parent) or self._repeats(url, parent)

    def _repeats(self, url: str, parent: str) -> bool:
        if is_export(url, parent):
            return True
        return is_arranged(url) and rearranges(self.sessions.stripped(url), self.sessions.stripped(parent))

    def is_trap(self, url: str, parent: str | None) -> bool:
        """Tells whether to leave a URL that was found on the page `parent`."""
        if not (parent and self.is_doubted(url, parent)) or self._has("vouched", url):
            return False
        url, parent = self.sessions.stripped(url), self.sessions.stripped(parent)
        if not (place := place_of(url)):
            return False
        history = self.history(place.family)
        if is_export(url, parent):
            return history.is_all_barren()
        if is_arranged(url) and (rearranges(url, parent) or not place.is_dated):
            return history.is_mostly_barren()
        return history.is_spent(place, place_of(parent))

    def is_junk(self, url: str, parent: str | None) -> bool:
        """Tells whether a page that has proved barren is not worth storing either."""
        place = place_of(self.sessions.stripped(url))
        if not (parent and self.is_doubted(url, parent)) or self._has("vouched", url):
            return False
        # The pages of a series get the benefit of the doubt, since they may differ in no more than their number.
        if is_arranged(url) or (place != place_of(self.sessions.stripped(parent)) and self.is_at_risk(url)):
            return True
        return self.is_trap(url, parent)

    def is_growing_trap(self, url: str, parent: str | None) -> bool:
        """Tells whether a barren page is cause for a warning. Session ids, which would explain it, have their own."""
        place = None if self.sessions.names(url) else place_of(url)
        return bool(place and self.history(place.family).is_growing() and self.is_trap(url, parent))

    def traps_among(self, links: Sequence[str], parent: str) -> list[str]:
        """Returns the links to leave. Now and then it spares one as a sample, too seldom for samples to multiply."""
        traps = [url for url in links if self.is_trap(url, parent)]
        pick, rest = divmod(hash_of(parent), _SAMPLE_ONE_IN)
        if traps and not rest:
            self._note("vouched", [traps.pop(pick % len(traps))])
        return traps

    def vouch_for(self, links: Callable[[], Sequence[str]], parent: str) -> list[str]:
        """Protects the links of a page that is not barren, since a barren one may have queued them first.

        Returns those that were not protected before.
        """
        if not self._memory.get(_links_key(parent)):
            return []
        site = site_of(parent)
        urls = [url for url in links() if site_of(url) == site and place_of(url) and not self._has("vouched", url)]
        urls = [url for url in urls if not self._repeats(url, parent)]
        self._note("vouched", urls)
        return urls

    def is_at_risk(self, url: str) -> bool:
        """Tells whether URLs of this one's family are being left, or soon may be."""
        place = place_of(self.sessions.stripped(url))
        return bool(place and self.history(place.family).is_mostly_barren())

    def _has(self, what: str, url: str) -> bool:
        hashes = self._memory.hashes(_links_key(url))
        return bool(hashes) and hash_of(f"{what} {self._canonical(url)}") in hashes

    def _note(self, what: str, urls: Sequence[str]) -> None:
        if urls:
            hashes = [hash_of(f"{what} {self._canonical(url)}") for url in urls]
            self._memory.add_hashes(_links_key(urls[0]), hashes, MAX_LINK_HASHES)


def _text_key(place: Place) -> str:
    return f"{place.family} text"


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
