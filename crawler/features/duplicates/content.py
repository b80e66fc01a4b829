"""Works out the digests by which two pages are known to be copies."""

import re
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import quote, unquote

import orjson
from turbohtml import Document, Element

from ...parsing.main_part import is_shell
from ...parsing.media import is_html
from ...parsing.tags import new_tree
from ...parsing.visible import take_text
from ...parsing.volatile import MASK, steady_data, steady_footer, steady_text, without_tokens
from ...response import Response, scanned_from
from ...urls.resolve import resolve, split

_MEDIA = "img", "audio", "video", "source", "embed", "frame", "iframe", "object"
_TAGS = frozenset({"link", "input", "script", "svg", *_MEDIA})
_SOURCES = "src", "srcset", "data-src", "data", "srcdoc"
_EDGE_BLOCKS, _EDGE_LINES = 24, 12
_LONGEST_STAMPED = 1000
_SHORT_TEXT = 200
"""A page with less text than this may get its content from a script."""
_RECORD_FIELDS = "url", "depth", "parent", "redirected_from", "bytes", "fetched_at"


class Content(NamedTuple):
    digests: list[bytes]
    """Pages that share one are copies. The second is without the echoes of the page's own URL, if it has any."""
    canonical: str | None


def digest_of(*parts: str | bytes) -> bytes:
    joined = b"\0".join(part.encode(errors="replace") if isinstance(part, str) else part for part in parts)
    return blake2b(joined, digest_size=8).digest()


def content_of(response: Response, fetched_at: float) -> Content | None:
    """Returns None for a response that is nobody's copy: one that is no HTML, is huge, has no text, or is a shell."""
    html, origin = response.text, split(response.url)[0]
    if not is_html(response.headers) or html[:100].lstrip()[:1] in ("{", "[") or (tree := new_tree(html)) is None:
        return None
    title, tags = scanned_from(response, tree).title or "", list(tree.iter_elements(_TAGS))
    # No echo is taken out of these: in a title or the name of an image, it is what the page is about.
    sources = _steady_urls(_sources(response, tags), origin)
    fixed = digest_of(title, str(response.status), sources, *_values(tags), *_drawings(tree, tags))
    canonical = _canonical(response, tags)
    lines, furniture = take_text(tree, _EDGE_BLOCKS)
    is_short = sum(map(len, lines)) < _SHORT_TEXT + len(title)
    if len(lines) <= bool(title) or (is_short and is_shell(html)):
        return None
    shown = _at_edges(steady_text, lines, fetched_at) + "\0" + _at_edges(steady_footer, furniture, fetched_at)
    data = steady_data("\n".join(_scripts(tags, all_of_them=is_short)), fetched_at)
    links = _steady_urls({href.partition("#")[0] for href in response.scanned.hrefs if href} - {""}, origin)
    own = [response.url, canonical, response.redirected_from]
    whole = f"{shown}\0{data}\0{links}"
    if (unechoed := without_echoes(whole, own)) != whole:
        rest, _, links = unechoed.rpartition("\0")
        unechoed = rest + "\0" + "\n".join(sorted(set(links.split("\n")) - {MASK}))
    return Content([digest_of(fixed, each) for each in dict.fromkeys([whole, unechoed])], canonical)


def items_digest(items: Sequence[bytes], response: Response, fetched_at: float) -> bytes:
    """Returns four bytes that are the same for the items of two copies, unless they differ in more than their URL."""
    steady = []
    for item in map(orjson.loads, items):
        if item.get("fetched_at") == response.fetched_at:
            item = {name: value for name, value in item.items() if name not in _RECORD_FIELDS}
        data = orjson.dumps(item).decode().replace("\\n", "\n").replace(f'"{response.url}"', f'"{MASK}"')
        steady.append(steady_data(without_echoes(data, [response.url]), fetched_at))
    return digest_of(*steady)[:4]


def without_echoes(text: str, urls: Iterable[str | None]) -> str:
    """Masks each mention of these URLs or of their paths, be it written as it is, decoded, or as a parameter."""
    spellings = set()
    for origin, path in (split(without_tokens(url)) for url in urls if url):
        for whole in {origin + path, path, origin + path.partition("?")[0], path.partition("?")[0]} - {"/"}:
            spellings |= {whole, unquote(whole), quote(whole), quote(whole, safe="")}
    for spelling in sorted((each for each in spellings if each in text), key=lambda each: (-len(each), each)):
        # The look behind comes last, since a pattern that starts with plain text is found far sooner.
        escaped = re.escape(spelling)
        text = re.sub(rf"{escaped}(?<![\w/]{escaped})(?![/?.]?[\w%-])", MASK, text)
    return text


def _at_edges(steady: Callable[[str, float], str], lines: list[str], fetched_at: float) -> str:
    """Joins the lines, and steadies the first and the last ones, which is where pages have their stamps."""
    head, rest = lines[:_EDGE_LINES], lines[_EDGE_LINES:]
    middle, tail = rest[:-_EDGE_LINES], rest[-_EDGE_LINES:]
    edges = [" ".join(line.split()) for line in head + tail if len(line) <= _LONGEST_STAMPED]
    long = [line for line in head + tail if len(line) > _LONGEST_STAMPED]
    return "\n".join([steady("\n".join(edges), fetched_at), *long, *middle])


def _canonical(response: Response, tags: Sequence[Element]) -> str | None:
    hrefs = [tag.attr("href") for tag in tags if tag.tag == "link" and (tag.attr("rel") or "").lower() == "canonical"]
    hrefs += re.findall(r'<([^<>]*)>\s*;\s*rel="?canonical\b', response.headers.get("Link", ""), re.IGNORECASE)
    return next((resolve(href, response.scanned.base, response.encoding) for href in hrefs if href), None)


def _steady_urls(urls: Iterable[str], origin: str) -> str:
    return "\n".join(sorted(set(without_tokens("\n".join(urls).replace(origin + "/", "/")).split("\n"))))


def _sources(response: Response, tags: Sequence[Element]) -> set[str]:
    """Returns the resolved URLs of what the page shows, since `photo.jpg` is another image in another folder."""
    written = {source for tag in tags if tag.tag in _MEDIA for name in _SOURCES if (source := tag.attr(name))}
    return {resolve(source, response.scanned.base) or source for source in written}


def _values(tags: Sequence[Element]) -> list[str]:
    """Returns what the page's forms show."""
    fields = (tag for tag in tags if tag.tag == "input" and (tag.attr("type") or "").lower() != "hidden")
    return [f"{tag.attr('value')} {tag.attr('checked')}" for tag in fields]


def _drawings(tree: Document, tags: Sequence[Element]) -> list[str]:
    """Returns the pictures that a page has in other ways than by a source: SVG, and backgrounds."""
    backgrounds = (tag.attr("style") or "" for tag in tree.select("[style*='url(']"))
    return [*(tag.html for tag in tags if tag.tag == "svg"), *map(without_tokens, backgrounds)]


def _scripts(tags: Sequence[Element], all_of_them: bool) -> list[str]:
    return [tag.text for tag in tags if tag.tag == "script" and (all_of_them or "json" in (tag.attr("type") or ""))]
