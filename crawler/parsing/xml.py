"""Splits a stream of XML, however broken, into tags and text, in linear time and bounded memory."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_MAX_TOKEN = 64 << 10
# Each branch also ends at the end of the text, so that a token which a chunk cuts is seen to be unfinished.
_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
    r"|<(?P<end>/?)(?P<name>\w[\w.:-]*+)(?P<rest>[^<>]*+)>"
    r"|<[^<>]*>?"
    r"|(?P<text>[^<]+)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s([\w:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_REFERENCE = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#([0-9]{1,8})|#x([0-9a-fA-F]{1,8}));")
_PREDEFINED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


class Tag(NamedTuple):
    """A start tag, an end tag, or an empty element, which both `opens` and `closes`. `name` is in lower case."""

    prefix: str
    name: str
    opens: bool
    closes: bool
    rest: str


def events(chunks: Iterable[str]) -> Iterator[Tag | str]:
    """Yields each tag and each piece of text. Only XML's own five entities and character references are replaced."""
    for token in _tokens(chunks):
        cdata, end, name, rest, text = token.groups()
        if name:
            prefix, _, local = name.lower().rpartition(":")
            yield Tag(prefix, local, not end, bool(end) or rest.endswith("/"), rest)
        elif text or cdata:
            yield cdata or _unescape(text)


def attributes(tag: Tag) -> dict[str, str]:
    return {name: _unescape(double or single) for name, double, single in _ATTRIBUTE.findall(tag.rest)}


def _tokens(chunks: Iterable[str]) -> Iterator[re.Match[str]]:
    rest = ""
    for chunk in chunks:
        text, rest = rest + chunk, ""
        for token in _TOKEN.finditer(text):
            if token.end() < len(text) or token["name"]:
                yield token
            else:
                rest = token[0]
        if len(rest) > _MAX_TOKEN:
            # Its two ends are enough to tell what it is and where it stops.
            rest = f"{rest[:_MAX_TOKEN]} {rest[-8:]}"


def _unescape(text: str) -> str:
    return _REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    name, decimal, hexadecimal = reference.groups()
    if name:
        return _PREDEFINED[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code <= sys.maxunicode else "\ufffd"
