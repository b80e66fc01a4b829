"""The response that a spider's callback receives: where it came from, and the requests that lead on from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

from urllib3 import HTTPHeaderDict

from ..settings.errors import BadInput
from .parsing.page import ParsedPage, is_document, rendered, scanned_from, set_document
from .request import Callback, FileRequest, Form, Request, RequestOptions
from .urls.routes import route_in, without_route

if TYPE_CHECKING:
    from parsel import Selector

__all__ = ["Response", "give_jar", "is_document", "rendered", "scanned_from", "set_document"]


class Response(ParsedPage):
    """A server's answer. `parent` is the page that linked to it, and `redirected_from` the URL first asked for."""

    def __init__(
        self,
        request: Request,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        body: bytes = b"",
    ) -> None:
        super().__init__(request.url, headers, body)
        self.request = request
        self.status = status
        self.depth = 0
        self.parent: str | None = None
        self.redirected_from: str | None = None
        self.fetched_at: str | None = None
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
        url = self._url_of(href)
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

    def download(self, href: str | Selector, *, meta: Mapping[str, Any] | None = None) -> Request:
        """A request to save a link's file in the crawl's `files`, from any host. `meta` comes back in its item."""
        return FileRequest(self._url_of(href), meta=meta, jar=self.request.jar)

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

    def _url_of(self, href: str | Selector) -> str:
        if (link := _link_of(href)) is None and href is not None:
            raise BadInput(f"{href!r:.80} has no href or src")
        return self.urljoin(link)

    def __repr__(self) -> str:
        return f"<Response {self.status} {self.url}>"


def _link_of(link: str | Selector) -> str | None:
    """Returns what a selector leads to. Anything else is left for `urljoin` to judge."""
    if isinstance(link, list):
        raise BadInput("this takes one link, not a list; loop over them, or use follow_all")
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
