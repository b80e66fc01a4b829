"""Compares one page, or one redirect, with what its site answers for a URL that cannot exist.

Such an answer may also be a real page that the site falls back on, such as its home page. So a page that looks like it
is also compared with its section's parent, and is kept when in doubt.
"""

import re
from functools import cached_property

from ...frontier.tables import Tables
from ...frontier.view import CrawlView
from ...parsing.visible import visible_text_of
from ...urls.resolve import split
from ..holding import POLLS_FOR_SECONDS, Holder
from ..points import Page
from .answers import Answer
from .probes import Held, Probes, read_answer
from .sections import Section, root_of, section_of

_LONG_TEXT = 4000
"""A page with more characters than this does not get its section probed."""
_SHORT_TEXT = 500
SIBLING = "sibling"
SIBLINGS = "varied sections"
"""A table of the sections in which some page was unlike the answer to the probe."""
_FIRST_LIKE = "kept of sections"
"""A table of the page that is kept in a section, although it is like that answer."""


class Verdict:
    def __init__(self, page: Page, probes: Probes, crawl: CrawlView, tables: Tables, holder: Holder) -> None:
        self._page = page
        self._probes = probes
        self._crawl = crawl
        self._tables = tables
        self._holder = holder
        self._url = page.entry.request.url
        self._urls = [self._url, *page.entry.chain]

    @cached_property
    def _own(self) -> Answer:
        return Answer(self._page.fetched.url) if self._page.ending == "redirect" else read_answer(self._page)

    def why_missing(self) -> str | None:
        """Returns why the page counts as missing, or None if it is real."""
        asked = self._page.entry.redirected_from or self._url
        root = root_of(self._url)
        for section in dict.fromkeys([root, section_of(asked)]):
            answer = self._probes.known(section.missing)
            if answer is None and (section == root or self._probes.has_slot(section, self._is_short)):
                answer = self._probes.ask(section.missing, self._page)
            if not answer or not (answer.pieces or answer.redirect):
                continue
            if answer.redirect and self._page.entry.chain:
                if answer.redirect == self._url and self._is_catch_all(section):
                    return f"missing pages such as {section.missing} redirect to it"
            elif not answer.is_like(self._own, self._urls):
                if section != root:
                    self._page.batch.writes.set(SIBLINGS, section.missing.encode(), b"1")
            elif self._is_missing(section, answer):
                how = f"redirects to {answer.redirect}, as does" if answer.redirect else "looks like the answer for"
                return f"it {how} {section.missing}, which cannot exist"
        return None

    def _is_short(self) -> bool:
        return not self._page.is_kept or sum(map(len, visible_text_of(self._page).lines)) <= _LONG_TEXT

    def _is_parent(self, section: Section) -> bool:
        fingerprint = self._crawl.seen.fingerprint
        return fingerprint(section.parent) in map(fingerprint, self._urls)

    def _is_catch_all(self, section: Section) -> bool:
        """Tells whether the page to which missing ones redirect is there only for that."""
        if self._is_parent(section) or not 0 < self._own.length <= _SHORT_TEXT or not self._page.entry.parent:
            return False
        parent = self._probes.ask(section.parent, self._page)
        # It may be a real page to which the site's own home page leads, or which that links to.
        home = self._probes.ask(root_of(self._url).parent, self._page)
        if parent is None or home is None or home.redirect == self._url or self._url in home.links:
            return False
        return _names_an_error(self._url) or (parent.redirect != self._url and self._url not in parent.links)

    def _is_missing(self, section: Section, answer: Answer) -> bool:
        """Tells whether a page that looks like the section's answer is missing, and not what the site falls back on."""
        if self._is_parent(section):
            return False
        if answer.redirect:
            return True
        if section.missing_word:
            other = self._probes.ask(section.missing_word, self._page)
            if other is None or (other.pieces and not answer.is_like(other, [section.missing_word])):
                return False
            # A list may refuse a word, and give its last page for any number past it. So one such page is kept.
            if not other.pieces and self._is_first_like(section):
                return False
        parent = self._probes.ask(section.parent, self._page)
        if parent and parent.redirect:
            parent = self._probes.ask(parent.redirect, self._page)
            if parent and self._page.entry.chain and answer.is_like(parent, self._urls):
                return False
        if parent is None:
            return False
        if not answer.is_like(parent, [section.parent]):
            return not answer.may_be_shell or len(answer.pieces) > 1 or bool(parent.pieces)
        if answer.may_be_shell:
            return False
        if self._tables.has_seen(self._crawl.seen.key(self._crawl.seen.fingerprint(section.parent))):
            return True
        return section.has_ids and answer.length <= _SHORT_TEXT and self._has_sibling(section)

    def _is_first_like(self, section: Section) -> bool:
        key, own = section.missing.encode(), self._url.encode()
        return self._tables.claim_now(_FIRST_LIKE, {key: own})[key] == own

    def _has_sibling(self, section: Section) -> bool:
        """Tells whether the section has some other content too. If not, the part that varies may just be ignored."""
        if self._tables.get(SIBLINGS, [key := section.missing.encode()]):
            return True
        if self._holder.hold(self._page, SIBLING, key, POLLS_FOR_SECONDS):
            raise Held
        return False


def _names_an_error(url: str) -> bool:
    return bool(re.search(r"404|not.?found|error|missing", split(url)[1], re.IGNORECASE))
