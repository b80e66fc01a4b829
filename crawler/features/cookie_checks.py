"""Fetches a page again if it sent us to a URL that then set a cookie which the page's request had lacked.

Some sites send every visitor without a cookie to one fixed URL that sets it. The seen set lets that URL be fetched
once, and it need not redirect back, so the pages that were sent there would be lost.
"""

from urllib3 import HTTPHeaderDict

from ...settings.spec import Spec
from ..frontier.entries import Entry
from ..frontier.packing import Record, decode, encode
from ..frontier.tables import Writes
from .base import Feature
from .points import Fetch, Page

MAX_WAITING = 1000
"""The pages that are remembered for one such URL. Only those requested before its cookie came can be lost."""
_TEMPORARY = (302, 303, 307)
_WAITING, _SETTERS = "cookie-waiting", "cookie-setters"
"""Tables by a URL and a domain: the set of pages that were sent there, and the names of the cookies that it set."""


class _Waiting(Record):
    entry: bytes
    cookies: list[str]
    """The names of those that its request had."""


def _names(pairs: list[str]) -> set[str]:
    return {pair.partition("=")[0].strip() for pair in pairs} - {""}


def _sent(headers: HTTPHeaderDict) -> set[str]:
    return _names(headers.get("Cookie", "").split(";"))


class CookieChecks(Feature):
    """The two sides may be parsed in either order, or at once, so each writes its own table and reads the other's."""

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return True

    def after_response(self, fetch: Fetch) -> None:
        response = fetch.response
        if fetch.sent and response and (response.status in _TEMPORARY or "Set-Cookie" in response.headers):
            had = _sent(fetch.sent.headers)
            fetch.result.notes["cookies"] = sorted(had), sorted(_names(response.headers.getlist("Set-Cookie")) - had)

    def after_parse(self, page: Page) -> None:
        if "cookies" not in page.notes or not page.entry.is_page:
            return
        (had, new), entry = page.notes["cookies"], page.entry
        if new and (entry.chain or page.target):
            for url in (*entry.chain[1:], entry.request.url):
                self.tables.claim_now(_SETTERS, {self._key(url, page): encode(new)})
                for member in self.tables.members(_WAITING, self._key(url, page)):
                    self._revisit(decode(member, _Waiting), new, page)
        is_plain = entry.request.method == "GET" and entry.request.unique
        is_sent_away = page.ending == "redirect" and page.fetched.status in _TEMPORARY
        if is_plain and is_sent_away and page.target and not self._returns_to(entry.request.url, page):
            key, waiting, writes = self._key(page.target.request.url, page), _Waiting(entry.to_bytes(), had), Writes()
            writes.add(_WAITING, key, encode(waiting), MAX_WAITING)
            self.tables.write_now(writes)
            for names in self.tables.get(_SETTERS, [key]).values():
                self._revisit(waiting, decode(names, list[str]), page)

    def _key(self, url: str, page: Page) -> bytes:
        return self.crawl.seen.fingerprint(url, "GET", page.fetched.domain.encode())

    def _returns_to(self, url: str, page: Page) -> bool:
        """Tells whether the page redirects to an earlier `url` of its own chain, in any spelling. That is followed."""
        fingerprint, target = self.crawl.seen.fingerprint, page.target
        return bool(target and url in target.chain and fingerprint(target.request.url) == fingerprint(url))

    def _revisit(self, waiting: _Waiting, cookies: list[str], page: Page) -> None:
        entry = Entry.from_bytes(waiting.entry)
        if not set(cookies) <= set(waiting.cookies) and not self._returns_to(entry.request.url, page):
            chain = [*entry.chain, entry.request.url]
            page.links.revisit(Entry(entry.request, entry.depth, entry.parent, chain=chain))
