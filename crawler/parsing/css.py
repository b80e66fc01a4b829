"""Finds the URLs in a style sheet, with tinycss2."""

import re
from collections.abc import Iterator

from .html import TooManyLinks

MAX_CSS_CHARACTERS = 4 << 20
"""Its tokens take up to a hundred times the memory of its text."""
MAX_NESTING = 10
"""How deep style sheets may import each other."""

_SIGN = re.compile(r"url\(|@import|image-set\(", re.IGNORECASE)
_EMBEDDED = re.compile(r";base64,[\w+/=]+", re.ASCII)
_TAKE_STRINGS = frozenset({"url", "image-set", "-webkit-image-set"})


def decode_css(body: bytes, charset: str | None) -> str:
    """Decodes a style sheet by its byte order mark, the charset of its content type, or its `@charset`."""
    from tinycss2.bytes import decode_stylesheet_bytes

    return str(decode_stylesheet_bytes(body, charset)[0])


def css_hrefs(css: str) -> list[str]:
    """Returns what a style sheet or a style attribute imports and loads, as it is written, in order."""
    if not _SIGN.search(css):
        return []
    if len(css := _EMBEDDED.sub(",", css)) > MAX_CSS_CHARACTERS:
        raise TooManyLinks(f"a style sheet has more than {MAX_CSS_CHARACTERS:,} characters, so its URLs were not read")
    # One that starts with # names a part of the page, such as an SVG filter.
    return [href for href in map(str.strip, _hrefs(css)) if href and not href.startswith("#")]


def _hrefs(css: str) -> Iterator[str]:
    from tinycss2 import parse_component_value_list

    # Blocks may be nested too deeply for recursion. Each is here with whether a string in it is a URL.
    blocks, rule = [(iter(parse_component_value_list(css, skip_comments=True)), False)], ""
    while blocks:
        tokens, takes_strings = blocks[-1]
        if (token := next(tokens, None)) is None:
            blocks.pop()
        elif token.type == "at-keyword":
            rule = token.lower_value
        elif token.type == "{} block" or token == ";":
            rule = ""
            blocks.append((iter(getattr(token, "content", ())), False))
        elif rule in ("namespace", "document", "-moz-document", "supports"):
            continue  # their URLs are names or tests, and are never loaded
        elif token.type == "url" or (token.type == "string" and (takes_strings or rule == "import")):
            rule = ""
            yield token.value
        elif token.type == "function":
            blocks.append((iter(token.arguments), token.lower_name in _TAKE_STRINGS))
