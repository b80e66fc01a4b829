"""Collects what a hook yields, within limits, and checks each thing while the line that yielded it is still known."""

import dataclasses
import re
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from celeriac.crawler.fetching.registry import check_fetcher
from celeriac.crawler.request import Request
from celeriac.crawler.spider import Spider
from celeriac.settings.errors import BadInput, near_miss

MAX_YIELDS = 100_000
MAX_YIELD_BYTES = 64 << 20
MAX_YIELD_SECONDS = 300
_METHOD = re.compile(r"[A-Z][A-Z-]*")


class Endless(BadInput):
    """A hook went past a limit, so nothing that it yielded is kept."""


def is_item(value: Any) -> bool:
    return isinstance(value, Mapping | BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def _plain(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def encode_item(item: Any) -> bytes:
    if not is_item(item):
        raise BadInput(f"{item!r:.60} is no item: an item is a dict, a dataclass or a Pydantic model")
    try:
        return orjson.dumps(item, default=_plain, option=orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise BadInput(f"an item cannot be stored as JSON: {error}") from None


def _request_size(spider: Spider, request: Request) -> int:
    if request.callback and not callable(getattr(spider, request.callback, None)):
        methods = [name for name in dir(spider) if not name.startswith("_")]
        raise BadInput(
            f"the callback {request.callback!r} is no method of the spider{near_miss(request.callback, methods)}"
        )
    if not _METHOD.fullmatch(request.method):
        raise BadInput(f"{request.method!r:.60} is no HTTP method")
    if request.fetcher:
        check_fetcher(request.fetcher)
    texts = [request.jar or "", request.proxy or "", *request.headers.values()]
    if not all(isinstance(text, str) for text in texts):
        raise BadInput("a request's headers, jar and proxy are strings")
    try:
        return len(request.url) + len(request.body or b"") + len(orjson.dumps(request.meta))
    except TypeError as error:
        raise BadInput(f"a request's meta cannot be stored as JSON: {error}") from None


class Yields:
    """With `seeds`, the number that the crawl has, it collects for `open`: URLs count as requests, and more fits."""

    def __init__(self, spider: Spider, seeds: int | None = None) -> None:
        self._spider = spider
        self._opening = seeds is not None
        self._scale = 1 if seeds is None else 10 + seeds // MAX_YIELDS + 1
        self._bytes = 0
        self._deadline = time.monotonic() + MAX_YIELD_SECONDS * self._scale
        self.items: list[bytes] = []
        self.requests: list[Request] = []
        self.urls: list[str] = []

    def take(self, outputs: Any) -> None:
        """Takes what a hook returned: many things, one, or None."""
        if outputs is None:
            return
        for output in [outputs] if is_item(outputs) or isinstance(outputs, Request | str) else outputs:
            try:
                self._add(output)
            except BadInput as error:
                if isinstance(outputs, Generator):
                    outputs.throw(error)  # so that the traceback shows the yield
                raise

    def bounded(self, links: Iterable[str]) -> Iterator[str]:
        """What `find_links` returned, which may be an endless generator too."""
        for count, link in enumerate([links] if isinstance(links, str) else links):
            if count >= MAX_YIELDS:
                raise Endless(f"find_links gave more than {MAX_YIELDS:,} links")
            if link is not None:
                yield link

    def _add(self, output: Any) -> None:
        if isinstance(output, Request):
            self._bytes += _request_size(self._spider, output)
            self.requests.append(output)
        elif isinstance(output, str):
            if not self._opening:
                raise BadInput(f"{output!r:.60} is no item or request; to follow a link, yield response.follow(href)")
            self.urls.append(output)
        elif output is not None:
            self.items.append(encode_item(output))
            self._bytes += len(self.items[-1])
        if len(self.items) + len(self.requests) + len(self.urls) > MAX_YIELDS * self._scale:
            raise Endless(f"it yielded more than {MAX_YIELDS * self._scale:,} items and requests at one go")
        if self._bytes > MAX_YIELD_BYTES * self._scale:
            raise Endless(f"it yielded more than {MAX_YIELD_BYTES * self._scale >> 20} MiB at one go")
        if time.monotonic() > self._deadline:
            raise Endless(f"it was still yielding after {MAX_YIELD_SECONDS * self._scale} seconds")
