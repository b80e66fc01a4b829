"""Collects what a hook yields, within limits, and checks each thing while the line that yielded it is still known."""

import dataclasses
import inspect
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NoReturn

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ...settings.errors import BadInput
from ..common.exceptions import calls_user_code, defined_at
from ..common.hook_timer import OPENING_FACTOR, end_if_abandoned
from ..fetching.registry import check_fetcher
from ..request import Request, check, fields_of
from ..response import Response
from ..spider import Spider, check_callback
from ..urls.seed import parse_seed

MAX_YIELDS = 100_000
MAX_YIELD_BYTES = 64 << 20


class TooManyOutputs(BadInput):
    """A hook went past a limit, so nothing that it yielded is kept."""


def is_item(value: Any) -> bool:
    return isinstance(value, Mapping | BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return fields_of(value)
    if isinstance(value, Iterator):
        if len(values := list(islice(value, MAX_YIELDS + 1))) > MAX_YIELDS:
            raise TypeError
        return values
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def encode_item(item: Any) -> bytes:
    if not is_item(item):
        raise BadInput(f"{item!r:.60} is no item: an item is a dict, a dataclass or a Pydantic model")
    try:
        return orjson.dumps(item, default=_plain, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError as error:
        raise BadInput(f"an item cannot be stored as JSON: {error}") from None


def _request_size(spider: Spider, request: Request) -> int:
    size = check(request)
    if request.callback:
        check_callback(spider, request.callback)
    if request.errback:
        check_callback(spider, request.errback, "errback")
    if request.fetcher:
        check_fetcher(request.fetcher)
    return size


def _raise_in(outputs: Any, error: BadInput) -> NoReturn:
    """At a generator's `yield`, so that the traceback shows that line. The error stands even if it is caught there."""
    if isinstance(outputs, Generator):
        with suppress(StopIteration):
            outputs.throw(error)
    raise error


class Outputs:
    """Collects a hook's items, requests and URLs.

    For `open`, give the number of the crawl's `seeds`: plain URLs are then taken too, and the limits are higher.
    """

    def __init__(self, spider: Spider, seeds: int | None = None) -> None:
        self._spider = spider
        self._opening = seeds is not None
        self.scale = 1 if seeds is None else OPENING_FACTOR + seeds // MAX_YIELDS + 1
        """How many times the usual limits the hook gets."""
        self._count = self._bytes = 0
        self.items: list[bytes] = []
        self.requests: list[Request] = []
        self.urls: list[str] = []

    @calls_user_code
    def call(self, hook: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        """Takes what a hook returns: many things, one, or None."""
        outputs = hook(*args, **kwargs)
        try:
            self.take(outputs)
        except BadInput as error:
            if not isinstance(outputs, Generator):
                error.args = (f"{error}{defined_at(hook)}",)
            raise

    @calls_user_code
    def take(self, outputs: Any) -> None:
        if inspect.isawaitable(outputs) or inspect.isasyncgen(outputs):
            raise BadInput("a callback cannot be async; the fleet's slots make it concurrent")
        is_one = is_item(outputs) or isinstance(outputs, str | bytes) or not isinstance(outputs, Iterable)
        for output in [outputs] if is_one else outputs:
            try:
                self._add(output)
            except BadInput as error:
                _raise_in(outputs, error)

    @calls_user_code
    def links(self, hook: Callable[[Response], Any], response: Response) -> Iterator[str]:
        """What `find_links` returns, which may be an endless generator too."""
        links = hook(response) or ()
        where = "" if isinstance(links, Generator) else defined_at(hook)
        for count, link in enumerate([links] if isinstance(links, str) else links):
            if count >= MAX_YIELDS:
                _raise_in(links, TooManyOutputs(f"find_links gave more than {MAX_YIELDS:,} links{where}"))
            if isinstance(link, str):
                yield link
            elif link is not None:
                _raise_in(links, BadInput(f"find_links gives links as strings, not {link!r:.60}{where}"))

    def _add(self, output: Any) -> None:
        end_if_abandoned()
        if isinstance(output, Request):
            self._bytes += _request_size(self._spider, output)
            if self._opening:
                output.url = parse_seed(output.url)
            self.requests.append(output)
        elif isinstance(output, str):
            if not self._opening:
                raise BadInput(f"{output!r:.60} is no item or request; to follow a link, yield response.follow(href)")
            self.urls.append(parse_seed(output))
        elif output is not None:
            self.items.append(encode_item(output))
            self._bytes += len(self.items[-1])
        self._count += 1
        if self._count > MAX_YIELDS * self.scale:
            raise TooManyOutputs(f"it yielded more than {MAX_YIELDS * self.scale:,} items and requests at one go")
        if self._bytes > MAX_YIELD_BYTES * self.scale:
            raise TooManyOutputs(f"it yielded more than {MAX_YIELD_BYTES * self.scale >> 20} MiB at one go")
