"""What can be read from a response's body: its text, selectors, links, metadata and content."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Literal

from turbohtml import Document
from urllib3 import HTTPHeaderDict
from w3lib.encoding import html_encoding, html_to_unicode

from ...settings.errors import BadInput
from ..urls.resolve import resolve
from .content.metadata import read_metadata
from .content.rendering import parse_page, render
from .directives import read_directives
from .html import Scan, base_url, scan
from .json_text import replace_lone_surrogates
from .media import is_html, is_plain_text, looks_like_pdf, media_type

if TYPE_CHECKING:
    from parsel import Selector, SelectorList


class ParsedPage:
    """A body, with the URL and the headers that it came with. Each part is parsed when it is first asked for."""

    def __init__(self, url: str, headers: Mapping[str, str] | None, body: bytes) -> None:
        if not isinstance(body, bytes):
            raise BadInput(f"a response's body is bytes, not {type(body).__name__}")
        self.url = url
        self.headers = headers if isinstance(headers, HTTPHeaderDict) else HTTPHeaderDict(headers or {})
        self.body = body
        # Before Python 3.12, cached_property has one lock for all instances, so threads would parse in turn.
        self._encoding: str | None = None
        self._text: str | None = None
        self._selector: Selector | None = None
        self._scanned: Scan | None = None
        self._base: str | None = None
        self._metadata: dict[str, Any] | None = None
        self._document: ParsedPage | None = None

    @property
    def content_type(self) -> str | None:
        """The media type in lower case, such as `text/html`, or None if the server named none."""
        return media_type(self.headers)

    @property
    def encoding(self) -> str:
        """The name of the codec that `text` is decoded with."""
        if self._encoding is None:
            self._encoding = html_encoding(self.headers.get("Content-Type"), self._decodable, url=self.url)
        return self._encoding

    @property
    def text(self) -> str:
        """The body, decoded as a browser would."""
        if self._text is None:
            self._encoding, self._text = html_to_unicode(
                self.headers.get("Content-Type"), self._decodable, url=self.url
            )
        return self._text

    @property
    def _decodable(self) -> bytes:
        # w3lib's search for a charset panics on a body that ends like this (frostwork 0.2.2).
        return self.body + b" " if self.body[-5:].lower() == b"<meta" else self.body

    @property
    def scanned(self) -> Scan:
        """The page's title, links and meta tags, for the crawler's own use."""
        return scanned_from(self, None)

    @property
    def title(self) -> str | None:
        return self.scanned.title

    @property
    def links(self) -> list[str]:
        """The page's links as absolute URLs, each once and without its fragment."""
        return list(self.scanned.links)

    @property
    def metadata(self) -> dict[str, Any]:
        """What the page says about itself, as `--extract metadata` stores it."""
        if self._metadata is None:
            page, scanned = self._document or self, self.scanned
            tree = _tree_of(page) if is_html(page.headers) else parse_page("", False)
            noindex = read_directives(scanned.meta_tags).noindex
            self._metadata = read_metadata(tree, scanned.base, noindex, self.headers.get("Content-Language"))
        return self._metadata

    def content(self, format: Literal["text", "markdown"] = "text", main: bool = False) -> str:
        """The page as plain text or as Markdown. With `main`, without its menus, footers and hidden parts."""
        if format not in ("text", "markdown"):
            raise BadInput(f"format is 'text' or 'markdown', not {format!r:.80}")
        if looks_like_pdf(self.body) and not self._document:
            raise BadInput(f"{self.url} is a PDF, which is read only in a crawl with --documents")
        return rendered(self, [format], main)[format]

    @property
    def selector(self) -> Selector:
        """The body as a parsel selector: of JSON or XML if the content type says so, and otherwise of HTML."""
        if self._selector is None:
            from .selectors import selector_for

            page = self._document or self
            self._selector = selector_for(page.text, page.content_type, self.url)
        return self._selector

    def css(self, query: str) -> SelectorList[Selector]:
        return self.selector.css(query)

    def xpath(
        self, query: str, namespaces: Mapping[str, str] | None = None, **variables: Any
    ) -> SelectorList[Selector]:
        return self.selector.xpath(query, namespaces, **variables)

    def json(self) -> Any:
        """The body as JSON. Raises `ValueError` if it is not."""
        try:
            text = self.body.decode(json.detect_encoding(self.body))
        except UnicodeDecodeError:
            text = self.text
        return json.loads(replace_lone_surrogates(text))

    def urljoin(self, href: str) -> str:
        """The absolute URL of a link on this page. One that is no http(s) URL, such as `mailto:`, is left as it is."""
        if not isinstance(href, str):
            raise BadInput(f"a link is a string, such as css('a::attr(href)').get(), not {href!r:.80}")
        if self._base is None:
            self._base = self._scanned.base if self._scanned else base_url(self)
        url = resolve(href, self._base, self.encoding)
        return href if url is None else url + "".join(href.strip().partition("#")[1:])


def scanned_from(response: ParsedPage, tree: Document | None) -> Scan:
    """Returns a response's `scanned`, and spares parsing the page for that if the caller has its tree."""
    if response._scanned is None:
        response._scanned = scan(response, tree)
    return response._scanned


def set_document(response: ParsedPage, html: str) -> None:
    """Has the response's selectors, links, metadata and content come from this HTML, which was made of its body."""
    page = ParsedPage(response.url, response.headers.copy(), html.encode())
    page.headers["Content-Type"] = "text/html; charset=utf-8"
    response._document, response._scanned, response._metadata, response._selector = page, page.scanned, None, None


def is_document(response: ParsedPage) -> bool:
    return response._document is not None


def rendered(response: ParsedPage, formats: Collection[str], main: bool) -> dict[str, str]:
    """Returns the page in those of the formats that are `text` or `markdown`. A document is all main content."""
    if is_plain_text((page := response._document or response).headers):
        return {name: page.text for name in formats if name in ("text", "markdown")}
    return render(_tree_of(page), formats, response.scanned.base, main and not is_document(response))


def _tree_of(response: ParsedPage) -> Document:
    return parse_page(response.text, response.content_type == "application/xhtml+xml")
