"""Reads a page's title, links, assets and robots meta tags."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from turbohtml import Document
from urllib3 import HTTPHeaderDict

from ...settings.errors import Error
from ..urls.resolve import location, resolve, resolve_all
from .directives import refresh_target
from .media import is_html
from .tags import Tag, find_tags

MAX_LINKS = 100_000
# Each relative link repeats the base, so a small page with a long base could fill any memory.
MAX_REPEATED_BASE = 32 << 20

WHITE_SPACE = re.compile(r"[\t\n\f\r ]+")
# A URL in a srcset may hold commas. It ends at white space, and its descriptors end at a comma.
_SRCSET_URL = re.compile(r"([^\s,]\S*)(?:(?<=,)|[^,]*)", re.ASCII)
_SCANNED_TAGS = frozenset({"a", "area", "base", "frame", "iframe", "meta"})
_TAGS_WITH_SRC = frozenset({"audio", "embed", "img", "script", "source", "track", "video"})
_ASSET_RELS = frozenset({"stylesheet", "icon", "apple-touch-icon", "manifest", "preload", "modulepreload"})


class Page(Protocol):
    """The parts of a response that this module reads."""

    url: str
    headers: HTTPHeaderDict

    @property
    def text(self) -> str: ...
    @property
    def encoding(self) -> str: ...


class TooManyLinks(Error):
    """A page has more links than any crawl should take from one."""


class Scan(NamedTuple):
    """What a crawl reads from every page. `links` are absolute, distinct and in the page's order."""

    title: str | None
    links: list[str]
    base: str
    meta_tags: list[tuple[str, str]]
    """Each meta tag's name, in lower case, and its content. An X-Robots-Tag header is listed as `robots`."""
    hrefs: Collection[str | None] = ()
    """The links as they are written."""


def scan(page: Page, tree: Document | None = None) -> Scan:
    """Reads a page in one pass. If the body is not HTML, only the headers count."""
    tags, title = _find_tags(page, _SCANNED_TAGS, tree)
    hrefs: dict[str | None, None] = {}
    meta_tags = [("robots", line) for line in page.headers.getlist("X-Robots-Tag")]
    if target := refresh_target(page.headers.get("Refresh", "")):
        hrefs[location(target, page.url)] = None
    bases = []
    for tag in tags:
        match tag.tag:
            case "a" | "area":
                hrefs[tag.attr("href") or tag.attr("xlink:href", tag.attr("href"))] = None
            case "base":
                bases.append(tag)
            case "frame" | "iframe":
                hrefs[tag.attr("src")] = None
            case "meta" if content := tag.attr("content"):
                if name := _lower(tag, "name"):
                    meta_tags.append((name, content))
                if _lower(tag, "http-equiv") == "refresh":
                    hrefs[refresh_target(content)] = None
    base = _base(page, bases)
    links = distinct_urls((href for href in hrefs if href is not None), base, page.encoding)
    return Scan(WHITE_SPACE.sub(" ", title).strip(" ") or None, links, base, meta_tags, hrefs)


def assets(page: Page, more: Iterable[str] = ()) -> list[str]:
    """Returns the distinct URLs of the images, scripts, style sheets and media that a page loads, and of `more`."""
    tags, _ = _find_tags(page, _TAGS_WITH_SRC | {"base", "input", "link", "object"})
    # A browser loads nothing for an empty source, while an empty link leads to the page itself.
    hrefs = (href for tag in tags for href in _asset_hrefs(tag) if href and href.strip())
    return distinct_urls([*hrefs, *more], _base(page, tags), page.encoding)


def srcset_urls(srcset: str) -> list[str]:
    return [url.rstrip(",") for url in _SRCSET_URL.findall(srcset)]


def base_url(page: Page) -> str:
    """Returns the URL against which a page's relative links are resolved."""
    return _base(page, _find_tags(page, frozenset({"base"}))[0])


def _find_tags(page: Page, names: frozenset[str], tree: Document | None = None) -> tuple[Sequence[Tag], str]:
    return find_tags(page.text if is_html(page.headers) else "", names, tree)


def _lower(tag: Tag, attribute: str) -> str:
    return (tag.attr(attribute) or "").lower()


def _base(page: Page, tags: Sequence[Tag]) -> str:
    href = next((tag.attr("href") for tag in tags if tag.tag == "base" and tag.attr("href") is not None), None)
    return (href and resolve(href, page.url, page.encoding)) or page.url


def _asset_hrefs(tag: Tag) -> Iterator[str | None]:
    if tag.tag in _TAGS_WITH_SRC or (tag.tag == "input" and _lower(tag, "type") == "image"):
        yield tag.attr("src")
    match tag.tag:
        case "link" if _ASSET_RELS.intersection(_lower(tag, "rel").split()):
            yield tag.attr("href")
        case "object":
            yield tag.attr("data")
        case "video":
            yield tag.attr("poster")
        case "img" | "source":
            yield from srcset_urls(tag.attr("srcset") or "")


def distinct_urls(hrefs: Iterable[str], base: str, encoding: str) -> list[str]:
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
