"""Finds all that a page or a style sheet needs to be shown. It adds to the usual tags of `html.assets`."""

import re
from collections.abc import Iterator
from typing import Protocol

from turbohtml import Token, TokenType
from w3lib.encoding import http_content_type_encoding

from . import html
from .css import css_hrefs, decode_css
from .media import is_html, media_type
from .tags import all_tokens, find_tags

_URL_ATTRIBUTES = frozenset({"style", "background", "xlink:href", "imagesrcset"})
_MORE_RELS = frozenset({"mask-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image"})
_LAZY_TAGS = frozenset({"img", "source", "video", "audio"})
_LAZY_SOURCE = re.compile(r"data-(?:lazy-?)?(?:src|srcset|original|lazy|poster)")
_LAZY_BACKGROUND = re.compile(r"data-(?:bg|background|background-image)")
_FILE_NAME = re.compile(r"[^\s{}()<>]+\.[a-z]\w{1,4}(?:\?\S*)?", re.IGNORECASE)


class Document(html.Page, Protocol):
    body: bytes


def is_css(document: html.Page) -> bool:
    return media_type(document.headers) == "text/css"


def needed_by(document: Document, lazy: bool = False) -> list[str]:
    """Returns the distinct URLs that a page or a style sheet loads. With `lazy`, also what scripts usually load."""
    if is_css(document):
        css = decode_css(document.body, http_content_type_encoding(document.headers.get("Content-Type")))
        return html.distinct_urls(css_hrefs(css), document.url, "utf-8")
    return html.assets(document, _more_hrefs(document.text, lazy)) if is_html(document.headers) else []


def frames_of(page: html.Page) -> list[str]:
    """Returns the distinct URLs of the pages that a page shows inside itself."""
    tags, _ = find_tags(page.text if is_html(page.headers) else "", frozenset({"frame", "iframe"}))
    hrefs = [href for tag in tags if (href := (tag.attr("src") or "").strip())]
    return html.distinct_urls(hrefs, html.base_url(page), page.encoding) if hrefs else []


def _more_hrefs(text: str, lazy: bool) -> Iterator[str]:
    in_style = False
    for token in all_tokens(text):
        if token.type is not TokenType.START_TAG:
            yield from css_hrefs(token.data or "") if in_style and token.type is TokenType.TEXT else ()
            in_style = False
            continue
        in_style = (tag := token.tag or "") == "style"
        for name, value in token.attrs or ():
            if value and (name in _URL_ATTRIBUTES or (name == "href" and tag != "a")):
                yield from _loaded(_own_hrefs(token, name, value))
            elif value and lazy and name.startswith("data-"):
                yield from _loaded(_lazy_hrefs(tag, name, value))


def _loaded(hrefs: list[str]) -> list[str]:
    return [href for href in map(str.strip, hrefs) if href and not href.startswith("#")]


def _own_hrefs(token: Token, name: str, value: str) -> list[str]:
    match token.tag, name:
        case _, "style":
            return css_hrefs(value)
        case "link", "imagesrcset":
            return html.srcset_urls(value)
        case "link", "href" if _MORE_RELS.intersection((token.attr("rel") or "").lower().split()):
            return [value]
        case ("body" | "table" | "tr" | "td" | "th", "background") | (
            "image" | "use" | "feimage",
            "href" | "xlink:href",
        ):
            return [value]
    return []


def _lazy_hrefs(tag: str, name: str, value: str) -> list[str]:
    """No standard names these attributes, and on other tags than media they often hold something else."""
    if tag in _LAZY_TAGS and _LAZY_SOURCE.fullmatch(name):
        if name.endswith("srcset"):
            return html.srcset_urls(value)
        return [value] if "{" not in value and ("/" in value or "." in value) else []
    if _LAZY_BACKGROUND.fullmatch(name):
        return [value] if len(value) < 2000 and _FILE_NAME.fullmatch(value) else css_hrefs(value)
    return []
