"""The class that users extend. A crawl with no spider runs this one as it is."""

import inspect
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

from pydantic import BaseModel

from ..settings.errors import BadInput, near_miss
from ..settings.spec import Spec
from .common.exceptions import calls_user_code
from .extraction.extractor import Extractor
from .frontier.failures import Failure
from .frontier.state import LocalState, State
from .middlewares.chain import Middleware
from .request import Request
from .response import Response
from .sinks.protocol import Item

if TYPE_CHECKING:
    import requests

    from .control.crawl import Crawl

Pipeline = Callable[[Item, Any], Any]

_YIELDING_HOOKS = ("open", "parse", "extract", "find_links", "on_error")
_PLAIN_HOOKS = ("check_url", "check_headers", "session", "store", "close")

names_callback: ContextVar[bool] = ContextVar("names_callback", default=False)
"""Whether the request whose headers are being checked names a callback."""


class _ClassName:
    """The name of a spider that gives none."""

    def __get__(self, spider: object, kind: type) -> str:
        return "" if kind is Spider else kind.__name__


class Spider:
    """Override the hooks that you need.

    Each worker process makes its own instance for a crawl, and calls it from several threads. A hook may run again
    after a crash. What the whole crawl must share goes in `state`.
    """

    name: ClassVar[str] = cast(str, _ClassName())
    """What a crawl calls it by: the name of its class unless given."""
    seeds: Sequence[str] = ()
    """Used when the crawl is started with none. In a running crawl, the seeds that it was opened with."""
    options: ClassVar[Mapping[str, Any]] = {}
    """Defaults for the crawl's options."""
    middlewares: Sequence[Middleware] = ()
    """Each is `(request, send, spider) -> response`; the first is the outermost."""
    pipelines: Sequence[Pipeline] = ()
    """Each is `(item, spider) -> item`, and drops the item by returning None or raising `DropItem`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _check_class(cls)
        if isinstance(seeds := vars(cls).get("seeds"), property) and seeds.fget:
            # A property would hide the seeds that the crawl is started with.
            cls.seeds = cached = cached_property(seeds.fget)  # type: ignore[assignment]
            cached.__set_name__(cls, "seeds")

    def __init__(self, args: Mapping[str, Any] | None = None) -> None:
        if args is not None:
            self.args = {**self.args, **args}

    # A worker sets the next five before it calls __init__. These defaults serve a spider in a unit test.
    @cached_property
    def crawl(self) -> "Crawl":
        """The running crawl, to `stop()` it or `add()` to it."""
        raise AttributeError("self.crawl is there only in a running crawl, not in `celeriac try` or a unit test")

    @cached_property
    def args(self) -> Mapping[str, Any]:
        """The crawl's arguments."""
        return Spec.check(spec_keys(self.options)).arg

    @cached_property
    def state(self) -> State:
        """A small mapping of JSON values that all workers share."""
        return LocalState()

    @cached_property
    def _celeriac_extractor(self) -> Extractor:
        return Extractor(Spec.check(spec_keys(self.options)))

    @cached_property
    def _claim(self) -> Callable[[str], bool]:
        claims: dict[str, object] = {}
        return lambda key: claims.setdefault(key, mine := object()) is mine

    @cached_property
    def logger(self) -> logging.Logger:
        return logging.getLogger(f"celeriac.spider.{self.name or 'default'}")

    def first_time(self, key: str) -> bool:
        """Whether the current item or page is the crawl's first to ask about `key`. A repeat gets the same answer."""
        return self._claim(key)

    def open(self) -> Iterable[Request | str | Any] | None:
        """Yields the first requests or URLs. Runs once a crawl."""
        return self.seeds

    def parse(self, response: Response) -> Iterable[Any] | None:  # type: ignore[return]
        """Yields items and requests. When it is overridden, only what it yields is followed."""
        if self._celeriac_extractor.may_follow(response):
            yield from (response.follow(href) for href in _several(self.find_links(response)) if href is not None)
        yield from _several(self.extract(response))

    def extract(self, response: Response) -> Iterable[Any] | None:
        """Yields the page's items: by default its record, or what the rules make of it."""
        return self._celeriac_extractor.of(response)

    def find_links(self, response: Response) -> Iterable[str] | None:
        """Returns the links to follow, relative or absolute."""
        return self._celeriac_extractor.links_of(response)

    def check_url(self, url: str) -> bool:
        """Returns whether to queue a URL that is in scope."""
        return True

    def check_headers(self, url: str, status: int, headers: Mapping[str, str]) -> bool:
        """Returns whether to read the body. An error status that it refuses is retried, or is a failure.

        An override that has a further parameter called `request` is given the request there.
        """
        if names_callback.get():
            return 200 <= status < 300
        return status == 200 and self._celeriac_extractor.can_read(headers, url)

    def on_error(self, failure: Failure) -> Iterable[Any] | None:
        """Yields items or requests for a URL that failed for good."""
        return None

    def session(self) -> "requests.Session":
        """Returns the session whose login, certificates and headers the `http` fetcher uses."""
        import requests

        return requests.Session()

    def store(self, items: dict[str, Item]) -> None:
        """Saves a batch of items by id. An id is the same when a page is repeated, so upsert on it."""

    def close(self, reason: str) -> None:
        """Cleans up when the crawl stops."""


def overrides(spider: Spider | type[Spider], hook: str) -> bool:
    """Tells whether the spider has a hook of its own under that name."""
    return getattr(spider if isinstance(spider, type) else type(spider), hook) is not getattr(Spider, hook)


@calls_user_code
def initialise(spider: Spider) -> None:
    """Calls `__init__` with those of the crawl's arguments that it names, or with all of them as `args`."""
    offered = {"args": spider.args, **spider.args}
    if type(spider).__init__ is not Spider.__init__:
        parameters = list(inspect.signature(type(spider).__init__).parameters.values())[1:]
        named = [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
        type(spider).__init__(spider, **{name: offered[name] for name in named if name in offered})


def spec_keys(options: Mapping[str, Any]) -> dict[str, Any]:
    """Python says `args` for what the command line and a spec call `arg`."""
    return {"arg" if name == "args" else name: value for name, value in options.items()}


def check_callback(spider: Spider | type[Spider], name: str, role: str = "callback") -> None:
    if not callable(getattr(spider, name, None)):
        methods = [each for each in dir(spider) if not each.startswith("_")]
        raise BadInput(f"the {role} {name!r} is no method of the spider{near_miss(name, methods)}")


def _several(outputs: Any) -> Iterable[Any]:
    """A hook may return one thing, or None, instead of several."""
    if outputs is None:
        return ()
    return [outputs] if isinstance(outputs, str | Mapping | BaseModel) or not isinstance(outputs, Iterable) else outputs


def _is_async(hook: Any) -> bool:
    return inspect.iscoroutinefunction(hook) or inspect.isasyncgenfunction(hook)


def _check_class(kind: type[Spider]) -> None:
    """Refuses what would otherwise fail on every page, or, like a `store` that is never awaited, lose every item."""
    for hook in (*_YIELDING_HOOKS, *_PLAIN_HOOKS):
        if _is_async(getattr(kind, hook)):
            raise BadInput(f"{kind.__name__}.{hook} cannot be async; the fleet's slots make it concurrent")
        if hook in _PLAIN_HOOKS and inspect.isgeneratorfunction(getattr(kind, hook)):
            raise BadInput(f"{kind.__name__}.{hook} cannot yield; only {', '.join(_YIELDING_HOOKS)} and callbacks do")
    for name, shape in (("middlewares", "(request, send, spider)"), ("pipelines", "(item, spider)")):
        steps = getattr(kind, name)
        is_right = isinstance(steps, Sequence) and all(callable(step) and not _is_async(step) for step in steps)
        if not is_right and not isinstance(steps, property | cached_property):
            raise BadInput(f"{kind.__name__}.{name} is a list of plain functions that take {shape}")
    if not isinstance(kind.options, Mapping) or not isinstance(kind.name, str):
        raise BadInput(f"{kind.__name__}.options is a dict, and {kind.__name__}.name a string")
