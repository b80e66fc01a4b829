"""Tells the media type of a response."""

import re
from collections.abc import Mapping
from functools import lru_cache

_HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
# The MIME Sniffing standard reads these as no type at all.
_UNKNOWN_TYPES = frozenset({"unknown/unknown", "application/unknown", "*/*"})
_PDF_TYPES = frozenset({"application/pdf", "application/x-pdf"})
_DOWNLOAD_TYPES = frozenset({"application/octet-stream", "binary/octet-stream", "application/force-download"})
_PDF_NAME = re.compile(r"\.pdf(?:$|[?&;\"'])", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+/[\w!#$%&'*+.^`|~-]+)", re.ASCII)
_SNIFFED_BYTES = 1445
# That standard's tags, and also what real pages put before them: a BOM, an XML declaration, a meta or link tag.
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*(?=<!doctype html|<html))?"
    rb"<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p|meta|link)[\s/>])",
    re.IGNORECASE,
)


def media_type(headers: Mapping[str, str]) -> str | None:
    """Returns the content type in lower case and without parameters, or None if it is missing or invalid."""
    return _media_type_in(headers.get("Content-Type", ""))


@lru_cache(maxsize=64)
def _media_type_in(content_type: str) -> str | None:
    found = _MEDIA_TYPE.match(content_type)
    name = found[1].lower() if found else None
    return None if name in _UNKNOWN_TYPES else name


def is_html(headers: Mapping[str, str]) -> bool:
    """Whether the body is HTML or XHTML. One with no content type may be, so it counts too."""
    name = media_type(headers)
    return name is None or name in _HTML_TYPES


def is_plain_text(headers: Mapping[str, str]) -> bool:
    """Whether the body is text without tags, such as JSON or CSV, in which a `<` stands for itself."""
    name = media_type(headers) or ""
    is_text = name.startswith("text/") or name.endswith(("json", "javascript", "yaml"))
    return is_text and not name.endswith(("html", "xml"))


def looks_like_html(body: bytes) -> bool:
    """Whether a body that came with no content type starts as HTML does."""
    return _HTML_START.match(body, 0, _SNIFFED_BYTES) is not None


def may_be_pdf(headers: Mapping[str, str], url: str) -> bool:
    """Whether the headers announce a PDF, or a download whose name ends in `.pdf`."""
    name = media_type(headers)
    names = f"{url};{headers.get('Content-Disposition', '')}"
    return name in _PDF_TYPES or (name in _DOWNLOAD_TYPES and _PDF_NAME.search(names) is not None)


def looks_like_pdf(body: bytes) -> bool:
    return body.startswith(b"%PDF-")
