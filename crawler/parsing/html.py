"""A page's title, links and assets, read in one pass and with no tree."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from frostwork import Item, Page

from ...settings.errors import Error
from ..urls.resolve import location, resolve, resolve_all
from .directives import ROBOT_NAME, refresh_target, says_nofollow
from .media import is_html, looks_like_html
from .outline import outline

if TYPE_CHECKING:
    from ..response import Response

__all__ = ["MAX_LINKS", "Scan", "TooManyLinks", "assets", "base_of", "is_html", "looks_like_html", "scan"]

MAX_LINKS = 100_000
# Each relative link repeats the base, so a small page with a long base could fill any memory.
MAX_REPEATED_BASE = 32 << 20
# With fewer tags than this, the worst nesting costs frostwork about a second. See `outline`.
_MAX_NESTED_TAGS = 40_000

_WHITE_SPACE = re.compile(r"[\t\n\f\r ]+")
# A URL in a srcset may hold commas. It ends at white space, and its descriptors end at a comma.
_CANDIDATE = re.compile(r"([^\s,]\S*)(?:(?<=,)|[^,]*)", re.ASCII)

_ANCHORS = "a::attr(href), a::attr(xlink:href), area::attr(href)"
_REFRESH = "meta[http-equiv=refresh i]::attr(content)"
_ASSET_RELS = ("stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload")
# For each thing that is read from a page, the selector of each of its columns.
_COLUMNS = {
    "base": {},
    "scan": {
        "links": f"{_ANCHORS}, frame::attr(src), iframe::attr(src), {_REFRESH}",
        "refresh": _REFRESH,
        "robots": f"meta[name=robots i]::attr(content), meta[name={ROBOT_NAME} i]::attr(content)",
        "title": "title::text",
        "svg_title": "svg title::text",
    },
    "assets": {
        "sources": ", ".join(
            [f"{tag}::attr(src)" for tag in ("img", "script", "audio", "video", "source", "track", "embed")]
            + [f"link[rel~={rel} i]::attr(href)" for rel in _ASSET_RELS]
            + ["input[type=image i]::attr(src)", "object::attr(data)"]
        ),
        "posters": "video::attr(poster)",
        "srcsets": "img::attr(srcset), source::attr(srcset)",
    },
}


class TooManyLinks(Error):
    """A page has more links than any crawl should take from one."""


class Scan(NamedTuple):
    """What a crawl needs of each page. `links` are absolute, distinct and in the page's order."""

    title: str | None
    links: list[str]
    base: str
    nofollow: bool


def scan(response: Response) -> Scan:
    """Read a page. Of a body that is not HTML, only the headers count."""
    found = _read(response, "scan")
    base = _base(response, found)
    hrefs = found.get_all("links")
    if refreshes := {content: refresh_target(content) for content in found.get_all("refresh")}:
        hrefs = [href for each in hrefs if (href := refreshes.get(each, each)) is not None]
    target = refresh_target(response.headers.get("Refresh", ""))
    if target and (url := location(target, response.url)):
        hrefs = [url, *hrefs]
    title = _WHITE_SPACE.sub(" ", found.get("title") or "").strip(" ")
    directives = found.get_all("robots") + response.headers.getlist("X-Robots-Tag")
    return Scan(title or None, _distinct(hrefs, base, response.encoding), base, any(map(says_nofollow, directives)))


def assets(response: Response) -> list[str]:
    """The distinct URLs of the images, scripts, style sheets and media that a page loads."""
    found = _read(response, "assets")
    hrefs = [*found.get_all("sources"), *found.get_all("posters"), *_candidates(found.get_all("srcsets"))]
    # A browser loads nothing for an empty source, where an empty link is one to the page itself.
    return _distinct(filter(str.strip, hrefs), _base(response, found), response.encoding)


def base_of(response: Response) -> str:
    """The URL that a response's relative links start from."""
    return _base(response, _read(response, "base"))


@cache
def _schema(purpose: str) -> Page:
    page = Page().field("base", "base::attr(href)")
    page.field("inert", "template [href]::attr(href), template [src]::attr(src), template meta::attr(content)")
    for name, selector in _COLUMNS[purpose].items():
        page.field_all(name, selector)
    return page


def _read(response: Response, purpose: str) -> Item:
    schema = _schema(purpose)
    body = response.body if is_html(response.headers) else b""
    if len(body) < 3 * _MAX_NESTED_TAGS or body.count(b"<") < _MAX_NESTED_TAGS:
        found = schema.extract(body, response.encoding)
        if found.get("inert") is None and not (purpose == "scan" and _title_is_an_images(found)):
            return found
    return schema.extract(outline(response.text))


def _title_is_an_images(found: Item) -> bool:
    return found.get("svg_title") is not None and found.get("svg_title") == found.get("title")


def _base(response: Response, found: Item) -> str:
    href = found.get("base")
    return (href and resolve(href, response.url, response.encoding)) or response.url


def _candidates(srcsets: Iterable[str]) -> Iterator[str]:
    for srcset in srcsets:
        for candidate in _CANDIDATE.finditer(srcset):
            yield candidate[1].rstrip(",")


def _distinct(hrefs: Iterable[str], base: str, encoding: str) -> list[str]:
    # White space is trimmed from the end of an href, but not from before its fragment.
    heads = {head if (head := href.partition("#")[0])[-1:] > " " or not head else href: None for href in hrefs}
    if len(heads) * len(base) > MAX_REPEATED_BASE:
        raise TooManyLinks(f"the page has {len(heads):,} links from a base URL of {len(base):,} characters")
    urls: dict[str, None] = {}
    for url in resolve_all(heads, base, encoding):
        urls[url] = None
        if len(urls) > MAX_LINKS:
            raise TooManyLinks(f"the page has more than {MAX_LINKS:,} distinct links")
    return list(urls)
