"""Runs a rule's CSS, XPath and JMESPath, and checks them before any page is fetched."""

import re
from collections.abc import Iterator
from typing import Any

import jmespath
from cssselect import SelectorError
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from lxml import etree
from parsel import Selector, css2xpath

from ...settings.errors import BadInput, near_miss
from ...settings.rules import Selection
from ..parsing.json_text import load_json
from .exslt import NAMESPACES

_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
_CALL = re.compile(r"(?<![\w.-])((?:[a-z_][\w-]*:)?[a-z_][\w-]*)\s*\(", re.IGNORECASE)
_PREFIX = re.compile(r"([a-z_][\w-]*):(?!:)", re.IGNORECASE)
_NOT_FUNCTIONS = frozenset({"and", "or", "div", "mod"})
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote br button caption dd details div dl dt fieldset figcaption figure footer "
        "form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary table td th title tr ul",
    )
)
_OTHER_NUMBER = frozenset({"sup", "del", "ins", "s", "strike"})
_EDGE = "\0"
_EDGE_IN_DIGITS = re.compile(r"(?<=\d)\0+(?=\d)")
_INVISIBLE = frozenset({"script", "style", "template"})


class Query:
    """A `Selection` that is known to be valid. `key` says where in the spec it is."""

    def __init__(self, selection: Selection, key: str) -> None:
        self.css, self.xpath = selection.css, selection.xpath
        self.reads_markup = bool(self.css or self.xpath)
        try:
            if self.css:
                check_css(self.css)
            if self.xpath:
                _check_xpath(self.xpath)
            self.json = _compiled_jmespath(selection.jmespath) if selection.jmespath else None
        except ValueError as error:
            raise BadInput(f"{key}: {error}") from None

    def select(self, within: Selector) -> list[Selector]:
        if self.css:
            return within.css(self.css)
        return within.xpath(self.xpath, NAMESPACES) if self.xpath else [within]

    def search(self, data: Any) -> Any:
        return self.json.search(data) if self.json else data

    def search_embedded(self, within: Selector) -> Iterator[Any]:
        """Searches the JSON in each script or attribute that is selected, and passes over those that hold none."""
        for found in self.select(within):
            try:
                data = load_json(text_of(found.root))
            except ValueError:
                continue
            if (result := self.search(data)) is not None:
                yield result


def text_of(node: Any, *, split_numbers: bool = False) -> str:
    """Returns an element's visible text on one line. `split_numbers` keeps numbers in adjacent elements apart."""
    if not etree.iselement(node):
        return str(node).strip()
    if node.tag in _INVISIBLE or node.tag in ("pre", "textarea") or not isinstance(node.tag, str):
        return ("".join(node.itertext()) if isinstance(node.tag, str) else node.text or "").strip()
    parts = []
    walk = etree.iterwalk(node, events=("start", "end", "comment", "pi"))
    for event, element in walk:
        if element.tag in _BLOCKS or (split_numbers and element.tag in _OTHER_NUMBER):
            parts.append(" | " if split_numbers else " ")
        elif split_numbers and event in ("start", "end") and element.tag != "wbr":
            parts.append(_EDGE)
        if event != "start":
            parts.append("" if element is node else element.tail or "")
        elif element.tag in _INVISIBLE:
            walk.skip_subtree()
        else:
            parts.append(element.text or "")
    # Shops put the cents in an element of their own, and leave the point to the style sheet.
    text = _EDGE_IN_DIGITS.sub(" | ", "".join(parts)).replace(_EDGE, "") if split_numbers else "".join(parts)
    return " ".join(text.split()).strip("| " if split_numbers else "")


def check_css(css: str) -> None:
    try:
        _check_xpath(css2xpath(css))
    except (SelectorError, ValueError) as error:
        hint = "; for XPath, write { xpath = ... }" if css.startswith(("/", "./")) else ""
        raise ValueError(f"{css!r:.80} is no CSS selector: {error}{hint}") from None


def _check_xpath(xpath: str) -> None:
    """Raises ValueError for a wrong XPath. libxml2 checks a function or prefix only on use, so each is tried alone."""
    page = Selector(text="<p></p>", type="html")
    code = _LITERAL.sub("''", xpath)
    for name in _CALL.findall(code):
        if name not in _NOT_FUNCTIONS and "Unregistered function" in _xpath_error(page, f"{name}()"):
            raise ValueError(f"XPath 1.0 has no function {name}()")
    for prefix in _PREFIX.findall(code):
        if _xpath_error(page, f"//{prefix}:p"):
            raise ValueError(f"the namespace prefix {prefix!r} is unknown; write *[local-name() = '...']")
    if "$" in code:
        raise ValueError(f"{xpath!r:.80} has a variable, which nothing sets")
    if reason := _xpath_error(page, xpath):
        raise ValueError(f"{xpath!r:.80} is no XPath 1.0: {reason}")


def _xpath_error(page: Selector, xpath: str) -> str:
    try:
        page.xpath(xpath, NAMESPACES)
    except (ValueError, TypeError, IndexError, re.error) as error:
        return str(error).removeprefix("XPath error: ").removesuffix(f" in {xpath}")
    return ""


def _compiled_jmespath(query: str) -> Any:
    try:
        compiled = jmespath.compile(query)
    except JMESPathError as error:
        hint = "; leave out the leading $." if query.startswith("$") else ""
        reason = str(error).splitlines()[0].removesuffix(":").removesuffix(", for expression")
        raise ValueError(f"{query!r:.80} is no JMESPath: {reason}{hint}") from None
    nodes = [compiled.parsed]
    while nodes:
        node = nodes.pop()
        if node["type"] == "function_expression" and (name := node["value"]) not in Functions.FUNCTION_TABLE:
            raise ValueError(f"JMESPath has no function {name}(){near_miss(name, Functions.FUNCTION_TABLE)}")
        nodes.extend(child for child in node["children"] if isinstance(child, dict))
    return compiled
