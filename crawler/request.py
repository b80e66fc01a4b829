"""What a spider asks for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import orjson
from urllib3 import HTTPHeaderDict

from celeriac.settings.errors import BadInput

MAX_PRIORITY = 2**31 - 1

Callback = Callable[..., Any] | str
Form = Mapping[str, Any] | Sequence[tuple[str, Any]]


class Request:
    """A URL to fetch, and how.

    `callback` is a method of the spider, or its name. `data` is a form, or the body itself; `json` is sent as JSON.
    With either, the method is POST unless another is named. `meta` must be fit for JSON, and comes back on the
    response. A higher `priority` goes first. `jar` names a cookie jar. `unique=False` fetches a URL that was seen.
    """

    __slots__ = (
        "body",
        "callback",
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
        proxy: str | None = None,
        jar: str | None = None,
        unique: bool = True,
    ) -> None:
        if not isinstance(url, str):
            raise BadInput(f"a request's URL is a string, not {url!r}")
        if not isinstance(priority, int) or abs(priority) > MAX_PRIORITY:
            raise BadInput(f"a priority is a whole number within ±{MAX_PRIORITY}, not {priority!r}")
        self.url = url
        self.callback: str | None = None if callback is None else getattr(callback, "__name__", str(callback))
        self.headers = HTTPHeaderDict(headers) if headers else HTTPHeaderDict()
        self.body = self._encode(data, json)
        self.method = (method or ("GET" if self.body is None else "POST")).upper()
        self.meta = dict(meta) if meta else {}
        self.priority = priority
        self.fetcher = fetcher
        self.proxy = proxy
        self.jar = jar
        self.unique = unique

    def _encode(self, data: Form | str | bytes | None, json: Any) -> bytes | None:
        if json is not None:
            if data is not None:
                raise BadInput("a request takes data or json, not both")
            self.headers.setdefault("Content-Type", "application/json")
            return orjson.dumps(json)
        if data is None or isinstance(data, bytes):
            return data
        if isinstance(data, str):
            return data.encode()
        self.headers.setdefault("Content-Type", "application/x-www-form-urlencoded")
        return urlencode(data, doseq=True).encode()

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.url}>"
