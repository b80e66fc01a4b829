"""Reads what a page shows, cheaply, for features that compare pages. It is no text for people to read."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from turbohtml import TokenType, parse, tokenize

from .html import Page
from .media import is_html
from .tags import fits_in_tree

_HIDDEN = "script, style, template, svg, iframe, noembed, noframes, datalist"
_FURNITURE = "nav, aside, footer, select, #footer, .footer, #sidebar, .sidebar"
_BLOCK_TAG = re.compile(
    r"<(?=/?(?:p|div|li|tr|br|h[1-6r]|d[dlt]|[ou]l|title|table|pre|form|main|article|section|header|blockquote)[\s/>])",
    re.IGNORECASE | re.ASCII,
)
# A form feed is white space to HTML, so one can stand before any tag without changing the tree.
_BREAK = "\f"
_UNSPACED = "\u0e00-\u0eff\u0f00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_COMBINING = "\u0300-\u036f\u0900-\u0dff"
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|(?:[^\W\d_{_UNSPACED}]+|[{_COMBINING}])+|[{_UNSPACED}]")


class VisibleText(NamedTuple):
    """A line is the title, or a paragraph, heading, list item or table row. Each run of white space is one space."""

    lines: list[str]
    """The page's own lines, in order. For a body that is not HTML, they are the body's lines."""
    furniture: list[str]
    """The lines of its menus, sidebars and footers."""
    images: list[str]
    """The source of each image outside those, as it is written."""


class _NotedPage(Protocol):
    notes: dict[str, Any]

    @property
    def response(self) -> Page: ...


def visible_text_of(page: _NotedPage) -> VisibleText:
    """Returns the text of a page in the parse stage. It is worked out once, however many features ask."""
    if "visible" not in page.notes:
        page.notes["visible"] = visible_text(page.response)
    text: VisibleText = page.notes["visible"]
    return text


def visible_text(page: Page) -> VisibleText:
    if not is_html(page.headers):
        return VisibleText(_lines(page.text.replace("\n", _BREAK)), [], [])
    html = _BLOCK_TAG.sub(_BREAK + "<", page.text)
    if not fits_in_tree(html):
        return VisibleText(_lines(" ".join(_text_tokens(html))), [], [])
    tree = parse(html, positions=False, allow_declarative_shadow_roots=False).remove(_HIDDEN)
    # Inner ones are taken out first, so that no line is listed twice.
    furniture = [" ".join(part.extract().strings) for part in reversed(tree.select(_FURNITURE))]
    images = [source for image in tree.iter_elements("img") if (source := image.attr("src"))]
    return VisibleText(_lines(" ".join(tree.strings)), _lines(_BREAK.join(reversed(furniture))), images)


def words_of(text: str) -> list[str]:
    """Returns a text's words and figures, in lower case. In a script without spaces, each character is a word."""
    return _WORD.findall(text.lower())


def _lines(text: str) -> list[str]:
    return [" ".join(words) for words in map(str.split, text.split(_BREAK)) if words]


def _text_tokens(html: str) -> Iterator[str]:
    is_code = False
    for token in tokenize(html):
        if token.type is not TokenType.TEXT:
            is_code = token.type is TokenType.START_TAG and token.tag in ("script", "style")
        elif not is_code:
            yield token.data or ""
