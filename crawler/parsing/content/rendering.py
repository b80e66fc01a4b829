"""Writes a page, or its main content, as plain text or as Markdown."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import cache

from turbohtml import Document, Element, Markdown, Node, PlainText, Text, parse

from ...urls.resolve import resolve
from ..visible import NEVER_SHOWN
from .main import main_content
from .spans import fill_short_rows, spread_spans
from .tidying import load_lazy_images, place_streamed_parts, tidy

# A browser draws these as boxes of their own. As inline elements, their words would run together.
_BOXES = "button, option, label, textarea, noscript"
_TABLE_PARTS = "table, caption, thead, tbody, tfoot, tr, th, td"
_SIGNS_OF_LAYOUT = "table, h1, h2, h3, h4, h5, h6, pre"
_FORMATTING_NAME = r"(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
_FORMATTING = re.compile(rf"<(/?){_FORMATTING_NAME}([^<>]*)", re.IGNORECASE)
_OPENS_FORMATTING = re.compile(rf"<{_FORMATTING_NAME}[^<>]*", re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|template|noscript|a)((?:\s[^<>]*)?)/>")
_EXPONENT = re.compile(r"[-+\u2212\u2013]?\d")
_TWO_NUMBERS = re.compile(r"\d\S{0,4}\0\S{0,4}\d")
_MAX_REOPENED = 5_000_000

Part = Document | Element


def parse_page(html: str, is_xhtml: bool) -> Document:
    """XHTML's empty elements get end tags, since in HTML `<script/>` would take in the rest of the page."""
    html = _SELF_CLOSED.sub(r"<\1\2></\1>", html) if is_xhtml else html
    return parse(_limit_formatting(html), positions=False, allow_declarative_shadow_roots=False)


def render(page: Document, formats: Collection[str], base: str, main: bool) -> dict[str, str]:
    """Returns the page as `text`, as `markdown` or as both. The tree is changed."""
    if main:
        place_streamed_parts(page)
    _clean(page)
    part: Part = page
    if main:
        if "markdown" in formats:
            load_lazy_images(page)
        tidy(part := main_content(page))
    rendered = {"markdown": _markdown(part, base, main)} if "markdown" in formats else {}
    # Last, since it takes the tables apart.
    return rendered | ({"text": _text(part)} if "text" in formats else {})


def _clean(page: Document) -> None:
    page.remove(NEVER_SHOWN)
    for box in page.select(_BOXES):
        box.insert_before(Text(" "))
        box.insert_after(Text(" "))
    for block in page.select("center"):
        block.tag = "div"
    for power in page.select("sup"):
        before = power.previous_sibling
        if isinstance(before, Text) and before.text[-1:].isdigit() and _EXPONENT.match(power.text):
            power.insert_before(Text("^"))


def _limit_formatting(html: str) -> str:
    """Turns formatting tags into spans on a page where they could make a tree of gigabytes.

    HTML's parser reopens every unclosed formatting tag, up to three of a kind, in each block that follows.
    """
    if (tags := html.count("<")) * tags <= _MAX_REOPENED:
        return html
    if sum(min(count, 3) for count in Counter(_OPENS_FORMATTING.findall(html)).values()) * tags <= _MAX_REOPENED:
        return html
    return _FORMATTING.sub(r"<\1span\2", html)


def _markdown(page: Part, base: str, main: bool) -> str:
    resolved = cache(lambda href: resolve(href, base))
    for tag, attribute in (("a", "href"), ("img", "src")):
        for element in page.select(f"{tag}[{attribute}]"):
            if target := _absolute(element.attr(attribute) or "", resolved):
                element.attrs[attribute] = target
            elif tag == "a":
                del element.attrs[attribute]
            else:
                element.decompose()
    _dissolve_layout_tables(page)
    spread_spans(page)
    if main:
        fill_short_rows(page)
    return page.to_markdown(Markdown(tables=Markdown.Tables(cell_blocks="text")))


def _absolute(href: str, resolved: Callable[[str], str | None]) -> str | None:
    """Returns a link's absolute target, or None for `javascript:` and for `data:`, which can be megabytes long."""
    href = href.strip()
    if href.lower().startswith(("mailto:", "tel:")):
        return href
    head, mark, fragment = href.partition("#")
    url = resolved(head + mark)
    return f"{url}#{fragment}" if url and fragment else url


def _dissolve_layout_tables(page: Part) -> None:
    """Turns tables that lay out the page into divs. A Markdown cell is one line, and would lose its paragraphs."""
    has_header = cache(lambda table: bool(table and table.select_one("th")))
    for block in page.select("td pre"):
        if "\n" not in block.text.strip() and not block.select_one("br, div") and has_header(block.closest("table")):
            block.set_text(block.text.strip())
            block.tag = "code"
    layout = {
        table for sign in page.select(_SIGNS_OF_LAYOUT) if sign.parent and (table := sign.parent.closest("table"))
    }
    for part in [part for part in page.select(_TABLE_PARTS) if part.closest("table") in layout]:
        part.tag = "div"


def _text(page: Part) -> str:
    # Without its line, a price that is struck out would run into the one beside it.
    for struck in page.select("del, s, strike"):
        if _joins_numbers(struck.previous_sibling, struck):
            struck.insert_before(Text(" "))
        if _joins_numbers(struck, struck.next_sibling):
            struck.insert_after(Text(" "))
    # The library pads a table's cells to a grid, and drops what is in tables that are nested deeply.
    for part in page.select(_TABLE_PARTS):
        if part.tag in ("th", "td") and part.next_sibling is not None:
            part.insert_after(Text(" "))
        part.tag = "span" if part.tag in ("th", "td") else "div"
    return page.to_text(PlainText(layout="strict"))


def _joins_numbers(left: Node | None, right: Node | None) -> bool:
    return bool(left and right and _TWO_NUMBERS.search(f"{left.text[-5:]}\0{right.text[:5]}"))
