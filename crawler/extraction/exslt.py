"""XPath's `re:test`, `re:match` and `re:replace`, as lxml has them, but with a time limit."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from lxml import etree

from ..common.patterns import Match, compile_pattern

NAMESPACES = {"re": "urn:celeriac:regular-expressions"}
"""Makes a query use these functions. lxml's own cannot be replaced under their own namespace."""


def _text(value: Any) -> str:
    """Turns an argument into text. A set of nodes stands for the first of them."""
    if isinstance(value, list):
        value = value[0] if value else ""
    if not etree.iselement(value):
        return str(value)
    return str(value.xpath("string()")) if isinstance(value.tag, str) else value.text or ""


def _matches(text: Any, pattern: Any, flags: Any) -> Iterator[Match]:
    matches = compile_pattern(_text(pattern), re.IGNORECASE * ("i" in _text(flags))).finditer(_text(text))
    return matches if "g" in _text(flags) else islice(matches, 1)


def _test(context: Any, text: Any, pattern: Any, flags: Any = "") -> bool:
    return any(_matches(text, pattern, flags))


def _match(context: Any, text: Any, pattern: Any, flags: Any = "") -> list[Any]:
    root = etree.Element("matches")
    for match in _matches(text, pattern, flags):
        groups = match.groups("")
        for found in ["".join(groups or [match[0]])] if "g" in _text(flags) else [match[0], *groups]:
            etree.SubElement(root, "match").text = found
    return list(root)


def _replace(context: Any, text: Any, pattern: Any, flags: Any, replacement: Any) -> str:
    parts: list[str] = []
    text, end = _text(text), 0
    names = {number: name for name, number in re.compile(_text(pattern)).groupindex.items()}
    for match in _matches(text, pattern, flags):
        parts += text[end : match.start()], _expand(match, names, _text(replacement))
        end = match.end()
    return "".join([*parts, text[end:]])


def _expand(match: Match, names: dict[int, str], template: str) -> str:
    """Has `re` fill the template in, from a match of its own that has the same groups."""
    if isinstance(match, re.Match):
        return match.expand(template)
    groups, pattern = match.groups(""), f"(?s).{{{len(match[0])}}}(?="
    for number, group in enumerate(groups, 1):
        pattern += f"({f'?P<{names[number]}>' if number in names else ''}.{{{len(group)}}})"
    twin = re.match(f"{pattern})", "".join([match[0], *groups]))
    assert twin
    return twin.expand(template)


_functions = etree.FunctionNamespace(NAMESPACES["re"])
_functions["test"], _functions["match"], _functions["replace"] = _test, _match, _replace
