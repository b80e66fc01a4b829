"""`changed_only`: conditional requests, and what a page's visit adds to the name's memory."""

import hashlib
from typing import Literal, NamedTuple

import msgpack
import orjson
from urllib3 import HTTPHeaderDict

from ..frontier.entries import Entry
from ..frontier.grants import SCOPE_DIGEST
from ..frontier.memory import FORGET, MAX_MISSES, Remembered
from ..request import Request
from ..response import Response
from ..spider import Send, Spider
from ..urls.resolve import split
from .context import CrawlContext
from .fetch.download import copy_of
from .records import Fetched


class Conditional:
    """A middleware that lets the server answer 304."""

    def __init__(self, known: Remembered) -> None:
        self._known = known

    def __call__(self, request: Request, send: Send, spider: Spider) -> Response:
        for name, value in (("If-None-Match", self._known.etag), ("If-Modified-Since", self._known.modified)):
            if value:
                request.headers.setdefault(name, value)
        return send(request)


class Change(NamedTuple):
    kind: Literal["new", "changed", "same", "gone", "still-gone"] | None
    remember: bytes
    needs_links: bool = False
    """The page is the same, but the crawl may take other links of it than the last one did."""
    url: str = ""
    """Under which a page that has gone was stored."""


def reach_of(run: CrawlContext, entry: Entry) -> bytes:
    """Where this differs from what is remembered, the page has to be read, even if it is the same."""
    place = f"{run.marks.get(SCOPE_DIGEST)} {entry.depth if run.levelled else ''}"
    return hashlib.blake2b(run.makes + run.takes + place.encode(), digest_size=4).digest()


def _is_missing(page: Fetched) -> bool:
    return page.reason == "http-status" and page.status in (404, 410)


def respelled(run: CrawlContext, entry: Entry, page: Fetched) -> Entry | None:
    """A stored page that is now missing, without its trailing slash: the seen set would refuse a link to that."""
    if not (_is_missing(page) and page.remembered and Remembered(*msgpack.unpackb(page.remembered)).digest):
        return None
    origin, path = split(entry.request.url)
    folder, mark, query = path.partition("?")
    request = copy_of(entry.request)
    request.url = origin + (folder.removesuffix("/") or "/") + mark + query
    if run.spec.keep_trailing_slash or entry.missed or request.url in (*entry.chain, entry.request.url):
        return None
    return Entry(request, entry.depth, entry.parent, chain=entry.chain, form=entry.form, missed=page.status or 0)


def compare(run: CrawlContext, entry: Entry, page: Fetched, body: bytes) -> Change:
    """What became of a page since the last crawl. An outage or a refusal says nothing of that."""
    bare = Remembered.of(entry)
    known = Remembered(*msgpack.unpackb(page.remembered)) if page.remembered else bare
    if page.ending == "done":
        return Change("same", known.to_bytes())
    if page.ending == "body":
        headers, reach = HTTPHeaderDict(page.headers), reach_of(run, entry)
        directives = f"{headers.get('X-Robots-Tag')} {headers.get('Refresh')}".encode(errors="replace")
        digest = hashlib.blake2b(run.makes + directives + body, digest_size=16).digest()
        now = Remembered(bare.entry, digest, headers.get("ETag"), headers.get("Last-Modified"), reach=reach)
        if digest == known.digest:
            return Change("same", now.to_bytes(), needs_links=reach != known.reach)
        return Change("changed" if known.digest else "new", now.to_bytes())
    if _is_missing(page) or entry.missed:
        # It is still asked for, since the page that links to it may never change again.
        missing = Remembered(known.entry, misses=known.misses + 1, gone=known.gone or bool(known.digest))
        kind: Literal["gone", "still-gone"] | None = "gone" if known.digest else "still-gone" if known.gone else None
        return Change(
            kind, missing.to_bytes() if missing.misses < MAX_MISSES else FORGET, url=Entry.url_of(known.entry)
        )
    return Change(None, bare.to_bytes())


def marked(item: bytes, change: str) -> bytes:
    return orjson.dumps(orjson.loads(item) | {"change": change})
