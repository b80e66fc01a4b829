"""Reads what a page shows, cheaply, for features that compare pages. It is no text for people to read."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from turbohtml import Document, Node, Text, TokenType, tokenize

from .html import Page
from .media import is_html
from .tags import new_tree

NEVER_SHOWN = "script, style, template, svg, iframe, noembed, noframes, datalist"
_FURNITURE = "nav, aside, footer, select, #footer, .footer, #sidebar, .sidebar"
_BLOCKS = frozenset(
    {"title", "body", "main", "article", "section", "header", "div", "p", "pre", "blockquote", "form", "br", "hr"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li", "dl", "dt", "dd", "table", "tr"}
)
_BREAK = "\0"
"""It marks the start of a line. The parser leaves none in a page's own text."""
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
    if (tree := new_tree(page.text)) is None:
        return VisibleText(_lines(" ".join(_text_tokens(page.text))), [], [])
    text, furniture = take_text(tree)
    images = [source for image in tree.iter_elements("img") if (source := image.attr("src"))]
    return VisibleText(_lines(_BREAK.join(text)), _lines(_BREAK.join(furniture)), images)


def take_text(tree: Document, edge: int | None = None) -> tuple[list[str], list[str]]:
    """Returns the lines of a page and those of its furniture, as they are spaced. The tree keeps only the former.

    With `edge`, only that many blocks at each end start a line, which takes a fraction of the time.
    """
    tree.remove(NEVER_SHOWN)
    # Inner ones are taken out first, so that no line is listed twice.
    furniture = [part.extract() for part in reversed(tree.select(_FURNITURE))]
    return _lines_of(tree, edge), [line for part in reversed(furniture) for line in _lines_of(part, edge)]


def _lines_of(node: Node, edge: int | None) -> list[str]:
    blocks = list(node.iter_elements(_BLOCKS))
    for block in blocks if edge is None or len(blocks) <= 2 * edge else blocks[:edge] + blocks[-edge:]:
        if block.parent is not None:
            block.insert_before(Text(_BREAK))
    return list(filter(None, map(str.strip, " ".join(node.stripped_strings).split(_BREAK))))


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
            yield _BREAK * (token.tag in _BLOCKS)
        elif not is_code:
            yield token.data or ""
