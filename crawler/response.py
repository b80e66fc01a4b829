"""The response that a spider's callback receives."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, cast

from turbohtml import Document
from urllib3 import HTTPHeaderDict
from w3lib.encoding import html_encoding, html_to_unicode

from ..settings.errors import BadInput
from .parsing.content.metadata import read_metadata
from .parsing.content.rendering import parse_page, render
from .parsing.directives import read_directives
from .parsing.html import Scan, base_url, scan
from .parsing.json_text import replace_lone_surrogates
from .parsing.media import is_html, looks_like_pdf, media_type
from .request import Callback, FileRequest, Form, Request
from .urls.resolve import resolve
from .urls.routes import route_in, without_route

if TYPE_CHECKING:
    from parsel import Selector, SelectorList


class RequestOptions(TypedDict, total=False):
    """The keywords of a `Request` that say nothing of its body."""

    method: str | None
    headers: Mapping[str, str] | None
    meta: Mapping[str, Any] | None
    priority: int
    fetcher: str | None
    proxy: str | None
    jar: str | None
    unique: bool
    cb_kwargs: Mapping[str, Any] | None
    errback: Callback | None
    cookies: Mapping[str, str] | None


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
        self._metadata: dict[str, Any] | None = None
        self._document: Response | None = None
        self._open_jar: Callable[[Response], MutableMapping[str, str]] = _own_cookies
        self._cookies: MutableMapping[str, str] | None = None

    @property
    def meta(self) -> dict[str, Any]:
        """The `meta` of the request."""
        return self.request.meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        """The `cb_kwargs` of the request."""
        return self.request.cb_kwargs

    @property
    def cookies(self) -> MutableMapping[str, str]:
        """The cookies that the request's jar has for this URL, by name. A change holds at once, for all workers."""
        if self._cookies is None:
            self._cookies = self._open_jar(self)
        return self._cookies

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
        url = resolve(href, self._base, self.encoding)
        return href if url is None else url + "".join(href.strip().partition("#")[1:])

    def follow(
        self,
        href: str | Selector,
        callback: Callback | None = None,
        *,
        method: str | None = None,
        headers: Mapping[str, str] | None = None,
        data: Form | str | bytes | None = None,
        json: Any = None,
        meta: Mapping[str, Any] | None = None,
        priority: int = 0,
        fetcher: str | None = None,
        actions: Sequence[Mapping[str, Any]] | None = None,
        proxy: str | None = None,
        jar: str | None = None,
        unique: bool = True,
        cb_kwargs: Mapping[str, Any] | None = None,
        errback: Callback | None = None,
        cookies: Mapping[str, str] | None = None,
    ) -> Request:
        """A request for a link on this page, in the same cookie jar unless `jar` names another.

        `href` may be a selector: of an attribute, or of an element that has `href` or `src`. A link that is no
        http(s) URL, such as `mailto:`, gives a request that the crawl drops.
        """
        if (link := _link_of(href)) is None and href is not None:
            raise BadInput(f"{href!r:.80} has no href or src to follow")
        url = self.urljoin(cast(str, link))
        return Request(
            without_route(url) + route_in(url),
            callback,
            method=method,
            headers=headers,
            data=data,
            json=json,
            meta=meta,
            priority=priority,
            fetcher=fetcher,
            actions=actions,
            proxy=proxy,
            jar=self.request.jar if jar is None else jar,
            unique=unique,
            cb_kwargs=cb_kwargs,
            errback=errback,
            cookies=cookies,
        )

    def download(self, href: str, *, meta: Mapping[str, Any] | None = None) -> Request:
        """A request to save a link's file in the crawl's `files`, from any host. `meta` comes back in its item."""
        return FileRequest(self.urljoin(href), meta=meta, jar=self.request.jar)

    def follow_all(
        self,
        hrefs: Iterable[str | Selector] | None = None,
        callback: Callback | None = None,
        *,
        css: str | None = None,
        xpath: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> list[Request]:
        """A request for each of `hrefs`, or for each link that `css` or `xpath` selects, as `follow` makes it.

        An element with neither `href` nor `src` is passed over.
        """
        if [hrefs, css, xpath].count(None) != 2 or isinstance(hrefs, str):
            raise BadInput("follow_all takes a list of links, or css=, or xpath=")
        found = hrefs if hrefs is not None else self.css(css) if css is not None else self.xpath(xpath or "")
        return [self.follow(link, callback, **options) for link in map(_link_of, found) if link is not None]

    def submit(
        self,
        fields: Mapping[str, Any] | None = None,
        callback: Callback | None = None,
        *,
        form: str | int | Selector | None = None,
        click: str | bool = True,
        **options: Unpack[RequestOptions],
    ) -> Request:
        """The request that a browser would send for a form on this page, with `fields` filled in.

        `form` is CSS, a number from 0 or a selector; by default it is the first form that has most of the `fields`.
        `click` is CSS for the button to press, True for the first, or False for none.
        """
        from .parsing.forms import find_form
        from .parsing.submission import encode_form

        if not isinstance(fields := {} if fields is None else fields, Mapping):
            raise BadInput(f"a form's fields are a mapping of names to values, not a {type(fields).__name__}")
        found = find_form(self.selector, form, fields)
        button = found.button(self.selector, click, fields)
        sent = encode_form(self, found, button, found.values(fields, button), options.get("method"))
        headers = HTTPHeaderDict(sent.headers)
        headers.update(options.get("headers") or {})
        options["method"], options["headers"] = sent.method, headers
        return self.follow(sent.url, callback, data=sent.body, **options)

    def __repr__(self) -> str:
        return f"<Response {self.status} {self.url}>"


def _link_of(link: str | Selector) -> str | None:
    """Returns what a selector leads to. Anything else is left for `urljoin` to judge."""
    if isinstance(link, list):
        raise BadInput("follow takes one link; for a list of them, use follow_all")
    if isinstance(link, str) or not hasattr(link, "root"):
        return cast(str, link)
    return link.root if isinstance(link.root, str) else link.attrib.get("href", link.attrib.get("src"))


def _own_cookies(response: Response) -> dict[str, str]:
    """Stands in for the jar of a response that no crawl has fetched."""
    pairs = (value.partition(";")[0].partition("=") for value in response.headers.getlist("Set-Cookie"))
    return response.request.cookies | {name.strip(): value.strip() for name, mark, value in pairs if mark}


def give_jar(response: Response, open_jar: Callable[[Response], MutableMapping[str, str]]) -> None:
    """Sets what makes the response's `cookies`, which is called only if the spider asks for them."""
    response._open_jar = open_jar


def scanned_from(response: Response, tree: Document | None) -> Scan:
    """Returns a response's `scanned`, and spares parsing the page for that if the caller has its tree."""
    if response._scanned is None:
        response._scanned = scan(response, tree)
    return response._scanned


def set_document(response: Response, html: str) -> None:
    """Has the response's title, links, metadata and content come from this HTML, which was made of its body."""
    page = Response(response.request, response.status, response.headers.copy(), html.encode())
    page.url, page.headers["Content-Type"] = response.url, "text/html; charset=utf-8"
    response._document, response._scanned, response._metadata = page, page.scanned, None


def is_document(response: Response) -> bool:
    return response._document is not None


def rendered(response: Response, formats: Collection[str], main: bool) -> dict[str, str]:
    """Returns the page in those of the formats that are `text` or `markdown`. A document is all main content."""
    tree = _tree_of(response._document or response)
    return render(tree, formats, response.scanned.base, main and not is_document(response))


def _tree_of(response: Response) -> Document:
    return parse_page(response.text, response.content_type == "application/xhtml+xml")
