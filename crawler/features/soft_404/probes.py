"""Sends probes through the frontier, and keeps their answers for all workers."""

import re
from collections.abc import Callable

from ...frontier.packing import decode, encode
from ...frontier.tables import Tables
from ...frontier.view import CrawlView
from ...parsing.html import TooManyLinks
from ...parsing.visible import visible_text_of
from ...urls.resolve import split
from ..holding import POLLS_FOR_MINUTES, Holder, fetch_time, inquiry
from ..points import Page
from .answers import Answer, answer_of, has_echo
from .sections import Section

MAX_SECTIONS = 16
"""The sections of an origin that are probed, besides its root."""
PROBE = "probe"
ANSWERS, _SECTIONS = "probe answers", "probed sections"
"""Tables: the answer to each probe, by URL, and the section in each of an origin's slots."""
_CACHED = 1000
_LOGIN = re.compile(r"log[io]n|sign[_-]?in|auth|consent", re.IGNORECASE)


class Held(Exception):
    """The page is being held until more is known."""


class Probes:
    def __init__(self, crawl: CrawlView, tables: Tables, holder: Holder) -> None:
        self._crawl = crawl
        self._tables = tables
        self._holder = holder
        self._cache: dict[str, Answer] = {}

    def read(self, page: Page) -> None:
        """Records how a probe ended. A redirect that keeps the made-up name, as one to https does, is followed."""
        entry, target = page.entry, page.fetched.url or ""
        if page.ending == "again" and page.fetched.status != 500:
            return
        asked, answer = entry.redirected_from or entry.request.url, Answer()
        if page.ending == "body":
            answer = read_answer(page)
        elif page.ending == "redirect" and not has_echo(target):
            answer = Answer(None if _LOGIN.search(split(target)[1]) else target)
        elif page.ending == "redirect" and len(entry.chain) < 2 and self._may_ask(target):
            # Another probe may have been there, so the seen set must not turn it away.
            entry.request.unique = False
            return
        page.batch.writes.set(ANSWERS, asked.encode(), encode(answer))
        page.finish()

    def _may_ask(self, url: str) -> bool:
        scope = self._crawl.scope
        return scope.has_site(split(url)[0]) and not scope.excludes(url) and self._tables.is_for(url)

    def known(self, url: str) -> Answer | None:
        if (answer := self._cache.get(url)) is None:
            for packed in self._tables.get(ANSWERS, [url.encode()]).values():
                self._keep(url, answer := decode(packed, Answer))
        return answer

    def _keep(self, url: str, answer: Answer) -> None:
        if len(self._cache) >= _CACHED:
            self._cache = {}
        self._cache[url] = answer

    def ask(self, url: str, page: Page) -> Answer | None:
        """Returns the answer for a URL, or None if there will be none. Raises `Held` if it is still to come."""
        if (answer := self.known(url)) is not None or not self._may_ask(url):
            return answer
        page.links.add(inquiry(PROBE, url, page.entry.request, self._crawl.spec.fetcher))
        if self._holder.hold(page, PROBE, url.encode(), POLLS_FOR_MINUTES):
            raise Held
        return None

    def has_slot(self, section: Section, deserves_one: Callable[[], bool]) -> bool:
        """Tells whether the section is one of those few of its origin that are probed, and may make it one."""
        name, origin = section.missing.encode(), split(section.missing)[0]
        slots = [f"{origin} {number}".encode() for number in range(MAX_SECTIONS)]
        taken = self._tables.get(_SECTIONS, slots)
        if name in taken.values():
            return True
        if (free := [slot for slot in slots if slot not in taken]) and not deserves_one():
            return False
        if any(self._tables.claim_now(_SECTIONS, {slot: name})[slot] == name for slot in free):
            return True
        self._keep(section.missing, Answer())
        return False


def read_answer(page: Page) -> Answer:
    try:
        return answer_of(page.response, visible_text_of(page), fetch_time(page))
    except TooManyLinks:  # a spider that takes no links from the page can still read it
        return Answer()
