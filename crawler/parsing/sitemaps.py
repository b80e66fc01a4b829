"""Reads the URLs in a sitemap, a sitemap index, a feed or a plain list, whatever it is called.

No XML parser is used: real sitemaps have bare ampersands, unknown prefixes and junk around them, at which a parser
stops or drops text. It also means that there are no entities to expand.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from w3lib.encoding import html_body_declared_encoding, read_bom

from ...settings.errors import Error
from ..urls.resolve import resolve
from ..urls.traps import MAX_URL_LENGTH
from .xml import Tag, attributes, events

MAX_SITEMAP_BYTES = 50 << 20
MAX_SITEMAP_URLS = 50_000

_CHUNK = 256 << 10
# Enough of a line or an element to hold any URL that is not a trap, with white space around it.
_MAX_TEXT = 2 * MAX_URL_LENGTH
_ROOT = re.compile(r"<(?:[\w.-]+:)?(urlset|sitemapindex|rss|rdf|feed)[\s>]", re.IGNORECASE)
_WEB_PAGE = re.compile(r"<(?:!doctype html|html)", re.IGNORECASE)
_URL_LINE = re.compile(r"^[ \t]*(https?://.*)", re.IGNORECASE | re.MULTILINE)
# The elements that stand for an entry, and the child of each that holds its URL.
_SITEMAP_ENTRIES = {"url": "loc", "sitemap": "loc"}
_GZIP = b"\x1f\x8b"
_FEED_ENTRIES = {"item": "link", "entry": "link"}


class SitemapTooLarge(Error):
    """A sitemap is beyond the limits of the protocol."""


class Listed(NamedTuple):
    url: str
    is_sitemap: bool


Warn = Callable[[str], None]


def read_sitemap(body: bytes, url: str, warn: Warn = lambda why: None) -> Iterator[Listed]:
    """Yields what the sitemap at `url` lists. Past a limit, it raises `SitemapTooLarge` after all that is within it.

    `warn` is called with the reason if some or all of it cannot be read.
    """
    count = 0
    if next(_chunks(body, warn)).startswith(_GZIP):  # a server may compress a .gz file again, and not say so
        body = b"".join(_chunks(body, warn))
    for href, is_sitemap in _hrefs(_text(_chunks(body, warn)), warn):
        if len(href) < _MAX_TEXT and href.strip() and (found := resolve(href, url)):
            count += 1
            if count > MAX_SITEMAP_URLS:
                raise SitemapTooLarge(f"the sitemap lists more than {MAX_SITEMAP_URLS:,} URLs")
            yield Listed(found, is_sitemap)


def _chunks(body: bytes, warn: Warn) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=io.BytesIO(body)) if body.startswith(_GZIP) else io.BytesIO(body)
    room = MAX_SITEMAP_BYTES
    chunk = b""
    # What came before a cut, damage or trailing junk still counts.
    try:
        while room >= 0 and (piece := stream.read1(_CHUNK)):
            chunk += piece[:room]
            room -= len(piece)
            if len(chunk) >= _CHUNK:
                yield chunk
                chunk = b""
    except (EOFError, zlib.error):
        warn("the sitemap's gzip is cut short or damaged")
    except gzip.BadGzipFile:
        if room == MAX_SITEMAP_BYTES:
            warn("the sitemap's gzip is damaged")
    yield chunk
    if room < 0:
        raise SitemapTooLarge(f"the sitemap is larger than {MAX_SITEMAP_BYTES:,} bytes")


def _text(chunks: Iterator[bytes]) -> Iterator[str]:
    head = next(chunks)
    marked, bom = read_bom(head)
    encoding = marked or html_body_declared_encoding(head[: head.find(b"?>") + 2].lstrip()) or "utf-8"
    return codecs.iterdecode(chain([head.removeprefix(bom or b"")], chunks), encoding, "replace")


def _hrefs(chunks: Iterator[str], warn: Warn) -> Iterator[tuple[str, bool]]:
    head = next(chunks, "")
    text = chain([head], chunks)
    if root := _ROOT.search(head):
        is_feed = root[1].lower() in ("rss", "rdf", "feed")
        yield from _entries(events(text), _FEED_ENTRIES if is_feed else _SITEMAP_ENTRIES)
    elif _WEB_PAGE.search(head):
        warn("it is a web page, not a sitemap")
    else:
        yield from ((line, False) for line in _lines(text))


def _lines(chunks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        whole, _, rest = (rest + chunk.replace("\r", "\n")).rpartition("\n")
        rest = rest[: 2 * _MAX_TEXT]
        yield from _URL_LINE.findall(whole)
    yield from _URL_LINE.findall(rest)


def _entries(stream: Iterable[Tag | str], url_tags: dict[str, str]) -> Iterator[tuple[str, bool]]:
    entry: Tag | None = None
    depth = 0
    text = ""
    for event in stream:
        if isinstance(event, str):
            text = (text + event).lstrip()[:_MAX_TEXT]
            continue
        # An extension's elements (image:loc, media:link) differ from the entry's in prefix or in depth.
        own = entry is not None and event.prefix == entry.prefix
        if event.opens and event.name in url_tags and (entry is None or own):
            entry, depth = None if event.closes else event, 0
        elif entry is not None:
            depth += event.opens
            if own and depth == 1 and event.name == url_tags[entry.name] and (href := _href_in(event, text)):
                yield href, entry.name == "sitemap"
                entry = None
            elif event.closes and depth == 0:
                # Some generators write the URL straight into the entry.
                if _URL_LINE.match(text):
                    yield text, entry.name == "sitemap"
                entry = None
            depth -= event.closes
        text = ""


def _href_in(tag: Tag, text: str) -> str | None:
    if not tag.opens:
        return text
    found = attributes(tag)
    is_page = found.get("rel", "alternate") == "alternate"
    return found.get("href") if is_page else None
