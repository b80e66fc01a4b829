"""The class that users extend. A crawl with no spider runs this one as it is."""

import logging
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from celeriac.crawler.frontier.listings import Failure
from celeriac.crawler.parsing.records import Records
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.crawler.sinks.protocol import Item
from celeriac.settings.errors import Error
from celeriac.settings.spec import Spec

if TYPE_CHECKING:
    import requests

    from celeriac.crawler.crawl import Crawl

Send = Callable[[Request], Response]
Middleware = Callable[[Request, Send, Any], Response]
Pipeline = Callable[[Item, Any], Any]


class Retry(Error):
    """Raise it in a callback or a middleware to ask for the page again, `after` seconds or the usual back-off.

    It uses up one of the crawl's retries.
    """

    def __init__(self, after: float | None = None) -> None:
        super().__init__("asked for the page again, with no retry left")
        self.after = None if after is None else max(0.0, float(after))


class Spider:
    """Override the hooks that you need.

    Each worker process makes its own instance for a crawl, and calls it from several threads. A hook may run again
    after a crash. What the whole crawl must share goes in `state`.
    """

    name: ClassVar[str] = ""
    seeds: Sequence[str] = ()
    """Used when the crawl is started with none. In `open`, the crawl's seeds."""
    options: ClassVar[Mapping[str, Any]] = {}
    """Defaults for the crawl's options."""
    middlewares: Sequence[Middleware] = ()
    """Each is `(request, send, spider) -> response`; the first is the outermost."""
    pipelines: Sequence[Pipeline] = ()
    """Each is `(item, spider) -> item`, and drops the item by returning None."""

    crawl: "Crawl"
    """The running crawl, to `stop()` it or `add()` to it."""

    def __init__(self, args: Mapping[str, Any] | None = None) -> None:
        if args is not None:
            self.args = args

    # A worker sets the next four before it calls __init__. These defaults serve a spider in a unit test.
    @cached_property
    def args(self) -> Mapping[str, Any]:
        """The crawl's arguments."""
        return {}

    @cached_property
    def state(self) -> MutableMapping[str, Any]:
        """A small mapping of JSON values that all workers share."""
        return {}

    @cached_property
    def _records(self) -> Records:
        return Records(Spec.check(self.options))

    @cached_property
    def _claim(self) -> Callable[[str], bool]:
        claims: dict[str, object] = {}
        return lambda key: claims.setdefault(key, mine := object()) is mine

    @cached_property
    def logger(self) -> logging.Logger:
        return logging.getLogger(f"celeriac.spider.{self.name or 'default'}")

    def first_time(self, key: str) -> bool:
        """For pipelines: whether this item is the first of the whole crawl to have `key`."""
        return self._claim(key)

    def open(self) -> Iterable[Request | str | Any] | None:
        """Yields the first requests or URLs. Runs once a crawl."""
        return self.seeds

    def parse(self, response: Response) -> Iterable[Any] | None:  # type: ignore[return]
        """Yields items and requests. When it is overridden, only what it yields is followed."""
        if self._records.may_follow(response):
            yield from map(response.follow, self.find_links(response) or ())
        yield from self.extract(response) or ()

    def extract(self, response: Response) -> Iterable[Any] | None:
        """Yields the page's items: by default its record, or what the rules make of it."""
        return self._records.of(response)

    def find_links(self, response: Response) -> Iterable[str] | None:
        """Returns the links to follow, relative or absolute."""
        return self._records.links_of(response)

    def check_url(self, url: str) -> bool:
        """Returns whether to queue a URL that is in scope."""
        return True

    def check_headers(self, url: str, status: int, headers: Mapping[str, str]) -> bool:
        """Returns whether to read the body. An error status that it refuses is retried, or is a failure."""
        return status == 200 and self._records.can_read(headers)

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


def overrides(spider: Spider, hook: str) -> bool:
    return getattr(type(spider), hook) is not getattr(Spider, hook)
