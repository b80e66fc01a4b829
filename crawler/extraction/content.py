"""A page's content, cleaned for search indexes and language models."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from turbohtml import Document, Markdown, PlainText, Text, parse

from ..response import Response
from ..urls.resolve import resolve
from .spans import spread_spans

_NOT_CONTENT = "script, style, template, svg, iframe, noembed, noframes, datalist"
# A browser draws these as boxes of their own. As inline elements, their words would run together.
_BOXES = "button, option, label, textarea, noscript"
_TABLE_PARTS = "table, caption, thead, tbody, tfoot, tr, th, td"
_SIGNS_OF_LAYOUT = "table, h1, h2, h3, h4, h5, h6, pre"
_FORMATTING = re.compile(r"<(/?)(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])([^<>]*)", re.I)
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|template|noscript|a)((?:\s[^<>]*)?)/>")
_MAX_REOPENED = 5_000_000


def content_fields(response: Response, fields: Sequence[str]) -> dict[str, Any]:
    """Returns the page's `text`, `markdown`, `links` and `html`: those that `fields` names, in that order."""
    content: dict[str, Any] = {}
    if "html" in fields:
        content["html"] = response.text
    if "links" in fields:
        content["links"] = list(response.scanned.links)
    if "text" in fields or "markdown" in fields:
        page = _clean_tree(_html_source(response))
        if "markdown" in fields:
            content["markdown"] = _markdown(page, response.scanned.base)
        # Last, since it takes the tables apart.
        if "text" in fields:
            content["text"] = _text(page)
    return {field: content[field] for field in fields}


def _html_source(response: Response) -> str:
    """Adds end tags to XHTML's empty elements, since in HTML `<script/>` would take in the rest of the page."""
    is_xhtml = response.content_type == "application/xhtml+xml"
    return _SELF_CLOSED.sub(r"<\1\2></\1>", response.text) if is_xhtml else response.text


def _clean_tree(html: str) -> Document:
    page = parse(_limit_formatting(html), positions=False, allow_declarative_shadow_roots=False)
    page.remove(_NOT_CONTENT)
    for box in page.select(_BOXES):
        box.insert_before(Text(" "))
        box.insert_after(Text(" "))
    for block in page.select("center"):
        block.tag = "div"
    for power in page.select("sup"):
        before = power.previous_sibling
        if isinstance(before, Text) and before.text[-1:].isdigit() and power.text[:1].isdigit():
            power.insert_before(Text("^"))
    return page


def _limit_formatting(html: str) -> str:
    """Turns formatting tags into spans on a page where they could make a tree of gigabytes.

    HTML's parser reopens every unclosed formatting tag, up to three of a kind, in each block that follows.
    """
    kinds = Counter(tag[0] for tag in _FORMATTING.finditer(html) if not tag[1])
    if sum(min(count, 3) for count in kinds.values()) * html.count("<") <= _MAX_REOPENED:
        return html
    return _FORMATTING.sub(r"<\1span\2", html)


def _markdown(page: Document, base: str) -> str:
    for tag, attribute in (("a", "href"), ("img", "src")):
        for element in page.select(f"{tag}[{attribute}]"):
            if target := _absolute(element.attr(attribute) or "", base):
                element.attrs[attribute] = target
            elif tag == "a":
                del element.attrs[attribute]
            else:
                element.decompose()
    _dissolve_layout_tables(page)
    spread_spans(page)
    return page.to_markdown(Markdown(tables=Markdown.Tables(cell_blocks="text")))


def _absolute(href: str, base: str) -> str | None:
    """Returns a link's absolute target, or None for `javascript:` and for `data:`, which can be megabytes long."""
    href = href.strip()
    if href.lower().startswith(("mailto:", "tel:")):
        return href
    url = resolve(href, base)
    fragment = href.partition("#")[2]
    return f"{url}#{fragment}" if url and fragment else url


def _dissolve_layout_tables(page: Document) -> None:
    """Turns tables that lay out the page into divs. A Markdown cell is one line, and would lose its paragraphs."""
    layout = {
        table for sign in page.select(_SIGNS_OF_LAYOUT) if sign.parent and (table := sign.parent.closest("table"))
    }
    for part in [part for part in page.select(_TABLE_PARTS) if part.closest("table") in layout]:
        part.tag = "div"


def _text(page: Document) -> str:
    # The library pads a table's cells to a grid, and drops what is in tables that are nested deeply.
    for part in page.select(_TABLE_PARTS):
        if part.tag in ("th", "td") and part.next_sibling is not None:
            part.insert_after(Text(" "))
        part.tag = "span" if part.tag in ("th", "td") else "div"
    return page.to_text(PlainText(layout="strict"))
