"""Compares a downloaded file with what the crawl's name remembers of it."""

from ...frontier.entries import Entry
from ...frontier.remembered import Memory, Remembered
from ...frontier.tables import Tables
from ...frontier.view import CrawlView
from ...request import Request
from ..points import Page
from .closing import CHANGES

_FILE = "file"


def change_of_file(page: Page, url: str, state: str, crawl: CrawlView, tables: Tables) -> str | None:
    """Returns `new`, `changed` or None for the file that is kept under `url`, and has the name remember its state."""
    # With a `form`, the record is apart from that of a page at its URL, and the next crawl does not queue it.
    key = crawl.seen.of_entry(Entry(Request(url), form=_FILE.encode()))
    packed = Memory(tables.redis, tables.crawl_name).recall(key)
    if packed and Remembered.from_bytes(packed).notes == {_FILE: state}:
        return None
    # A record belongs to the shard of its entry's URL, so that is where the file came from, less any signature.
    source = Entry(Request(page.entry.request.url.partition("?")[0]), form=_FILE.encode())
    page.writes.set(CHANGES, key, Remembered(source.to_bytes(), notes={_FILE: state}, links=b"").to_bytes())
    return "changed" if packed else "new"
