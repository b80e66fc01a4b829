"""Cutting a page down to the few tags that name URLs, for the pages that frostwork cannot take as they are.

frostwork searches its stack of open elements for each end tag, so megabytes of unclosed tags would take it many
minutes. Nor can its selectors leave out what is in a template or an SVG image. An outline has no nesting, and neither
of those; it takes longer to make than a page takes to scan, but the time is linear.
"""

import re
from collections.abc import Iterator

_KEPT = "a|area|audio|base|embed|frame|img|input|link|meta|object|source|track|video"
_RAW_TEXT = "iframe|noembed|noframes|script|style|textarea|title|xmp"
_NAME_END = r"(?=[\t\n\f\r />])"
_ATTRIBUTES = r"""(?:[^>=]+|=[\t\n\f\r ]*(?:"[^"]*"?|'[^']*'?|[^\t\n\f\r >]*))*+"""
# Each branch also ends at the end of the text, so that nothing is read twice.
_TOKEN = (
    rf"<(?:(?P<end>/?)(?P<name>{_KEPT}|{_RAW_TEXT}|svg|template|plaintext){_NAME_END}{_ATTRIBUTES}(?P<whole>>)?"
    rf"|/?[a-z][^\t\n\f\r />]*{_ATTRIBUTES}"
    r"|!--(?:-?>|.*?(?:--!?>|\Z))"
    r"|[!?/][^>]*)"
)
_FLAGS = re.ASCII | re.DOTALL | re.IGNORECASE


def outline(text: str) -> str:
    """A flat document with the title of the page in `text`, and its tags that can name a URL."""
    kept = []
    depth = {"svg": 0, "template": 0}
    for name, tag, content in _tags(text):
        if name in depth:
            # A browser shows a declared shadow root, so that is no template. Its end tag finds none to close.
            is_shown = name == "template" and not depth[name] and "shadowrootmode" in tag.lower()
            step = -1 if tag[1] == "/" else 0 if tag.endswith("/>") or is_shown else 1
            depth[name] = max(0, depth[name] + step)
        elif tag[1] != "/" and not depth["template"] and not (name == "title" and depth["svg"]):
            kept.append(f"{tag}{content if name == 'title' else ''}</{name}>")
    return "".join(kept)


def _tags(text: str) -> Iterator[tuple[str, str, str]]:
    """The name, source and raw text content of each tag that matters."""
    tokens = re.compile(_TOKEN, _FLAGS)
    raw_text = _RAW_TEXT.split("|")
    position = 0
    while token := tokens.search(text, position):
        position = start = token.end()
        if not token["whole"]:
            continue
        name = token["name"].lower()
        if name == "plaintext" and not token["end"]:
            return
        # Like frostwork, this lets <script/> close itself, as it does in XHTML.
        if name in raw_text and not token["end"] and not token[0].endswith("/>"):
            position = _script_end(text, start) if name == "script" else _text_end(text, start, name)
        yield name, token[0], text[start:position]


def _text_end(text: str, start: int, name: str) -> int:
    end = re.compile(f"</{name}{_NAME_END}", _FLAGS).search(text, start)
    return end.start() if end else len(text)


def _script_end(text: str, start: int) -> int:
    """Inside `<!--`, a script may write a whole script element without ending itself."""
    commented = nested = False
    for mark in re.compile(f"<!(?=--)|-->|</?script{_NAME_END}", _FLAGS).finditer(text, start):
        if mark[0] == "<!":
            commented = True
        elif mark[0] == "-->":
            commented = nested = False
        elif mark[0][1] != "/":
            nested = commented
        elif nested:
            nested = False
        else:
            return mark.start()
    return len(text)
