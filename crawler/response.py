"""The response that a spider's callback receives."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from turbohtml import Document
from urllib3 import HTTPHeaderDict
from w3lib.encoding import html_encoding, html_to_unicode

from ..settings.errors import BadInput
from .parsing.html import Scan, base_url, scan
from .parsing.json_text import replace_lone_surrogates
from .parsing.media import media_type
from .request import Callback, FileRequest, Form, Request
from .urls.resolve import resolve

if TYPE_CHECKING:
    from parsel import Selector, SelectorList


class Response:
    """A server's answer. `parent` is the page that linked to it, and `redirected_from` the URL first asked for."""

    def __init__(
        self,
        request: Request,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
    ) -> None:
        if not isinstance(body, bytes):
            raise BadInput(f"a response's body is bytes, not {type(body).__name__}")
        self.request = request
        self.url = request.url
        self.status = status
        self.headers = headers if isinstance(headers, HTTPHeaderDict) else HTTPHeaderDict(headers or {})
        self.body = body
        self.depth = 0
        self.parent: str | None = None
        self.redirected_from: str | None = None
        self.fetched_at: str | None = None
        # Before Python 3.12, cached_property has one lock for all instances, so threads would parse in turn.
        self._encoding: str | None = None
        self._text: str | None = None
        self._selector: Selector | None = None
        self._scanned: Scan | None = None
        self._base: str | None = None

    @property
    def meta(self) -> dict[str, Any]:
        """The `meta` of the request."""
        return self.request.meta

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
    def selector(self) -> Selector:
        """The body as a parsel selector: of JSON or XML if the content type says so, and otherwise of HTML."""
        if self._selector is None:
            from .parsing.selectors import selector_for

            self._selector = selector_for(self.text, self.content_type, self.url)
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
        return resolve(href, self._base, self.encoding) or href

    def follow(
        self,
        href: str,
        callback: Callback | None = None,
        *,
        method: str | None = None,
        headers: Mapping[str, str] | None = None,
        data: Form | str | bytes | None = None,
        json: Any = None,
        meta: Mapping[str, Any] | None = None,
        priority: int = 0,
        fetcher: str | None = None,
        proxy: str | None = None,
        jar: str | None = None,
        unique: bool = True,
    ) -> Request:
        """A request for a link on this page, in the same cookie jar unless `jar` names another.

        A link that is no http(s) URL, such as `mailto:`, gives a request that the crawl drops.
        """
        return Request(
            self.urljoin(href),
            callback,
            method=method,
            headers=headers,
            data=data,
            json=json,
            meta=meta,
            priority=priority,
            fetcher=fetcher,
            proxy=proxy,
            jar=self.request.jar if jar is None else jar,
            unique=unique,
        )

    def download(self, href: str, *, meta: Mapping[str, Any] | None = None) -> Request:
        """A request to save a link's file in the crawl's `files`, from any host. `meta` comes back in its item."""
        return FileRequest(self.urljoin(href), meta=meta, jar=self.request.jar)

    def __repr__(self) -> str:
        return f"<Response {self.status} {self.url}>"


def scanned_from(response: Response, tree: Document | None) -> Scan:
    """Returns a response's `scanned`, and spares parsing the page for that if the caller has its tree."""
    if response._scanned is None:
        response._scanned = scan(response, tree)
    return response._scanned
