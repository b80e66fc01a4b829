"""Puts off the verdict on a fetched page until something else is known, without asking the site for it again.

The page's entry goes back to the frontier like a retry, and its response waits in a table. Each time the entry is
leased, which is called a poll, the feature says whether the wait is over.
"""

from collections.abc import Callable
from datetime import datetime
from hashlib import blake2b

import msgspec

from ..frontier.entries import Entry
from ..frontier.packing import Record, decode, encode
from ..frontier.payloads import Fetched
from ..frontier.seen import SeenKeys
from ..frontier.tables import Tables
from ..request import MAX_PRIORITY, Request
from ..urls.resolve import split
from .points import Fetch, Page

MAX_HELD_RESPONSES = 1000
"""Further pages wait without their response, and are fetched again."""
POLLS_FOR_SECONDS, POLLS_FOR_MINUTES, POLLS_FOR_AN_HOUR = 14, 30, 60
"""The numbers of polls that take about five seconds, three minutes and an hour."""
_WAITS, _RESPONSES = "held", "held responses"
_NOTE = "held"


class Wait(Record):
    """What a page waits for. The meaning of `subject` is up to the feature, which tells its waits by their `topic`."""

    topic: str = ""
    subject: bytes = b""
    polls_left: int = 0
    polls: int = 0
    given_up: list[tuple[str, bytes]] = []
    """The topic and subject of each earlier wait that took too long."""


def is_plain_page(entry: Entry) -> bool:
    """Tells whether it is a page that is fetched once, with a GET, so that its URL says what it is."""
    return entry.is_page and entry.request.unique and entry.request.method == "GET" and not entry.identity


def last_wait(page: Page) -> Wait:
    """Returns the wait that the page has just come back from, which is an empty one if it was never held."""
    return decode(page.notes[_NOTE], Wait) if _NOTE in page.notes else Wait()


def give_up(page: Page, topic: str, subject: bytes) -> None:
    """Keeps the page from being held for this again."""
    page.notes[_NOTE] = encode(Wait(given_up=[*last_wait(page).given_up, (topic, subject)]))


def fetch_time(page: Page) -> float:
    return datetime.fromisoformat(page.fetched.fetched_at).timestamp()


def inquiry(kind: str, url: str, like: Request, usual_fetcher: str) -> Entry:
    """Returns an entry for a request that pages wait for. It goes before them, and is sent the way that `like` was."""
    request = Request(url, meta=like.meta, priority=MAX_PRIORITY, proxy=like.proxy, jar=like.jar)
    request.fetcher = like.fetcher or usual_fetcher
    if split(url)[0] == split(like.url)[0]:
        request.headers = like.headers.copy()
    # With a `form` it has a fingerprint of its own, so that its outcome leaves that of the page at its URL alone.
    # The URL is part of that, since one spelling's answer is not looked up under another, such as with a last slash.
    return Entry(request, kind=kind, form=blake2b(f"{kind} {url}".encode(), digest_size=8).digest())


class Holder:
    def __init__(self, seen: SeenKeys, tables: Tables) -> None:
        self._seen = seen
        self._tables = tables

    def wait_of(self, fingerprint: bytes) -> Wait | None:
        packed = self._tables.get(_WAITS, [fingerprint]).get(fingerprint)
        return None if packed is None else decode(packed, Wait)

    def hold(self, page: Page, topic: str, subject: bytes, polls: int) -> bool:
        """Holds the page for up to that many polls. Returns False if it has waited that long for this already."""
        last = last_wait(page)
        is_same = (last.topic, last.subject) == (topic, subject)
        wait = last if is_same else Wait(topic, subject, polls, given_up=last.given_up)
        if wait.polls_left <= 0 or (topic, subject) in wait.given_up:
            give_up(page, topic, subject)
            return False
        if self._tables.size(_RESPONSES) < MAX_HELD_RESPONSES:
            # The request has been counted and archived by now, which its latency and notes would cause again.
            response = msgspec.structs.replace(page.fetched, latency=None, notes={})
            page.batch.writes.set(_RESPONSES, self._seen.of_entry(page.entry), encode(response))
        self._put_off(page, wait)
        return True

    def _put_off(self, page: Page, wait: Wait) -> None:
        later = msgspec.structs.replace(wait, polls_left=wait.polls_left - 1, polls=wait.polls + 1)
        page.batch.writes.set(_WAITS, self._seen.of_entry(page.entry), encode(later))
        page.ending, page.follows_links, page.fetched.wait = "again", False, min(0.05 * 1.25**wait.polls, 120)

    def before_request(self, fetch: Fetch, topics: tuple[str, ...], is_over: Callable[[Wait], bool]) -> None:
        """Polls an entry that waits on one of these topics. If the wait is over, it gets its response back."""
        if not (fetch.entry.attempts and is_plain_page(fetch.entry)):
            return
        wait = self.wait_of(key := self._seen.of_entry(fetch.entry))
        if not wait or wait.topic not in topics:
            return
        if wait.polls_left > 0 and not is_over(wait):
            fetch.result.end("again")
        elif packed := self._tables.get(_RESPONSES, [key]).get(key):
            for name, value in msgspec.structs.asdict(decode(packed, Fetched)).items():
                setattr(fetch.result, name, value)
        fetch.result.notes[_NOTE] = encode(wait)

    def before_parse(self, page: Page) -> None:
        """Has a page that was polled go on waiting, or else forgets that it was held."""
        if _NOTE in page.notes and page.fetched.ending == "again" and page.fetched.latency is None:
            self._put_off(page, last_wait(page))
        elif page.ending != "again" and (_NOTE in page.notes or (page.ending == "failed" and page.entry.attempts)):
            for table in (_WAITS, _RESPONSES):
                page.batch.writes.delete(table, self._seen.of_entry(page.entry))
