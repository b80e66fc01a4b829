"""The request that a spider yields, and the checks that it can be stored and sent."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict
from urllib.parse import urlencode

import orjson
from urllib3 import HTTPHeaderDict

from ..settings.actions import plain_actions
from ..settings.errors import BadInput
from ..settings.values import header_name, header_value

MAX_PRIORITY = 2**31 - 1
_METHOD = re.compile(r"[A-Z][A-Z-]*")
_COOKIE_NAME, _COOKIE_VALUE = re.compile(r"[!-:<>-~]+"), re.compile(r"[ -:<-~\x80-\xff]*")
MAX_COOKIE_BYTES = 4096

Callback = Callable[..., Any] | str
Form = Mapping[str, Any] | Sequence[tuple[str, Any]]


class RequestOptions(TypedDict, total=False):
    """The keywords of a `Request` that say nothing of its body."""

    method: str | None
    headers: Mapping[str, str] | None
    meta: Mapping[str, Any] | None
    priority: int
    fetcher: str | None
    actions: Sequence[Mapping[str, Any]] | None
    proxy: str | None
    jar: str | None
    unique: bool
    cb_kwargs: Mapping[str, Any] | None
    errback: Callback | None
    cookies: Mapping[str, str] | None


class Request:
    """A URL to fetch, and how.

    `callback` is a method of the spider, or its name. `data` is a form, or the body itself; `json` is sent as JSON.
    With either, the method is POST unless another is named. `meta` must be fit for JSON, and comes back on the
    response. A higher `priority` goes first. `jar` names a cookie jar. `unique=False` fetches a URL that was seen.

    `cb_kwargs` must be fit for JSON too, and are the callback's further arguments. `errback` is the method that gets
    the `Failure` if the request fails for good. `cookies` are put in the jar as the request is sent.
    """

    __slots__ = (
        "actions",
        "body",
        "callback",
        "cb_kwargs",
        "cookies",
        "errback",
        "fetcher",
        "headers",
        "jar",
        "meta",
        "method",
        "priority",
        "proxy",
        "unique",
        "url",
    )

    def __init__(
        self,
        url: str,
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
    ) -> None:
        self.url = url
        self.callback: str | None = None if callback is None else _name_of(callback)
        self.headers = HTTPHeaderDict(headers) if headers else HTTPHeaderDict()
        self.body = self._encode(data, json)
        self.method = str(method or ("GET" if self.body is None else "POST")).upper()
        self.meta = dict(meta) if meta else {}
        self.priority = priority
        self.fetcher = fetcher
        self.actions = actions
        self.proxy = proxy
        self.jar = jar
        self.unique = bool(unique)
        self.cb_kwargs = _copied(cb_kwargs, "cb_kwargs") if cb_kwargs else {}
        self.errback: str | None = None if errback is None else _name_of(errback)
        self.cookies: dict[str, str] = _copied(cookies, "cookies") if cookies else {}
        check(self)

    def _encode(self, data: Form | str | bytes | None, json: Any) -> bytes | None:
        if json is not None:
            if data is not None:
                raise BadInput("a request takes data or json, not both")
            self.headers.setdefault("Content-Type", "application/json")
            return as_json(json, "json", orjson.OPT_NON_STR_KEYS)
        if data is None or isinstance(data, bytes):
            return data
        if isinstance(data, str):
            return data.encode()
        self.headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        return _as_form(data)

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"


class FileRequest(Request):
    """A request for a file to save in the crawl's `files`, as `Response.download` makes it."""

    __slots__ = ()


def copy_of(request: Request) -> Request:
    """Returns a request that can be given other fields and headers. It is several times as fast as `copy.copy`."""
    twin = Request.__new__(type(request))
    for name in Request.__slots__:
        setattr(twin, name, getattr(request, name))
    twin.headers = request.headers.copy()
    return twin


def _name_of(callback: Callback) -> str:
    name: str = getattr(callback, "__name__", str(callback))
    if inspect.ismethod(callback) and getattr(callback.__self__, name, None) != callback:
        # A decorator may have left it another name than the one that the class knows it by.
        members = (member for kind in type(callback.__self__).__mro__ for member in vars(kind).items())
        return next((key for key, value in members if value is callback.__func__), name)
    return name


def _copied(values: Mapping[str, Any], what: str) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        raise BadInput(f"a request's {what} are a mapping of names to values, not a {type(values).__name__}")
    return dict(values)


def check_cookie(name: str, value: str) -> None:
    """Refuses a cookie that a browser could not hold, or that would be read as two."""
    if not isinstance(name, str) or not _COOKIE_NAME.fullmatch(name):
        raise BadInput(f"{name!r:.60} is no name of a cookie")
    if not isinstance(value, str) or not _COOKIE_VALUE.fullmatch(value) or len(name + value) > MAX_COOKIE_BYTES:
        rule = f"a string of up to {MAX_COOKIE_BYTES:,} bytes with no semicolon, line break or text outside Latin-1"
        raise BadInput(f"the value of the cookie {name:.60} must be {rule}")


def fields_of(value: Any) -> dict[str, Any]:
    """Returns a dataclass's fields. orjson would leave out those with a leading underscore, such as MongoDB's `_id`."""
    if not dataclasses.is_dataclass(value):
        raise TypeError
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def as_json(value: Any, what: str, option: int = 0) -> bytes:
    try:
        return orjson.dumps(value, default=fields_of, option=option | orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError as error:
        raise BadInput(f"a request's {what} cannot be written as JSON: {error}") from None


def _as_form(data: Form) -> bytes:
    """Encodes a form. As in requests, a field that is None is left out."""
    try:
        pairs = data.items() if isinstance(data, Mapping) else data
        return urlencode([(name, value) for name, value in pairs if value is not None], doseq=True).encode()
    except (TypeError, ValueError):
        raise BadInput(f"a request's data is a mapping, a list of pairs, text or bytes, not {data!r:.60}") from None


def _check_actions(request: Request) -> None:
    """Actions take the place of the crawl's own, and a request that has any goes to the browser."""
    request.actions = plain_actions(request.actions)
    if request.actions:
        request.fetcher = request.fetcher or "browser"
        if request.fetcher not in ("browser", "auto"):
            raise BadInput(f"a request's actions need the browser, not the fetcher {request.fetcher!r:.60}")


def _check_headers(headers: HTTPHeaderDict) -> None:
    if not isinstance(headers, HTTPHeaderDict):
        raise BadInput("a request's headers cannot be replaced; change them in place")
    for name, value in headers.items():
        try:
            if not isinstance(name, str) or not isinstance(value, str):
                raise ValueError(f"it must be a string, not {type(value).__name__}")
            header_name(name)
            header_value(value)
        except ValueError as error:
            raise BadInput(f"the header {name!r:.60}: {error}") from None


def check(request: Request) -> int:
    """Refuses what could not be stored or sent, and returns about how many bytes it takes.

    It runs again when a request is yielded, since the spider may have changed the request after making it.
    """
    if not isinstance(request.url, str):
        raise BadInput(f"a request's URL is a string, not {request.url!r:.60}")
    if not isinstance(request.priority, int) or abs(request.priority) > MAX_PRIORITY:
        raise BadInput(f"a priority is a whole number within ±{MAX_PRIORITY}, not {request.priority!r:.60}")
    if request.method != "GET" and not _METHOD.fullmatch(str(request.method)):
        raise BadInput(f"{request.method!r:.60} is no HTTP method")
    if request.callback is not None:
        request.callback = _name_of(request.callback)
    if request.actions is not None:
        _check_actions(request)
    for text in (request.fetcher, request.proxy, request.jar):
        if text is not None and not isinstance(text, str):
            raise BadInput(f"a request's fetcher, proxy and jar are strings, not {type(text).__name__}")
    if request.body is not None and not isinstance(request.body, bytes):
        raise BadInput(f"a request's body is bytes, not {type(request.body).__name__}")
    if request.headers:
        _check_headers(request.headers)
    size = len(request.url) + len(request.body or b"") + (len(as_json(request.meta, "meta")) if request.meta else 0)
    return size + _check_rare(request) if request.cb_kwargs or request.errback or request.cookies else size


def _check_rare(request: Request) -> int:
    """Does `check` for what few requests have."""
    if request.errback is not None:
        request.errback = _name_of(request.errback)
    for name, value in request.cookies.items():
        check_cookie(name, value)
    return len(as_json(request.cb_kwargs, "cb_kwargs")) + len(as_json(request.cookies, "cookies"))
