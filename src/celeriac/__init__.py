"""A distributed web crawler made of Celery tasks.

Each name is imported when it is first used, so importing the package costs nothing and touches nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from celeriac import pipelines, signals, testing
    from celeriac.client import Client, connect, local
    from celeriac.crawler.crawl import Crawl
    from celeriac.crawler.fetching.limiter import LimitedAdapter, Limiter
    from celeriac.crawler.fetching.protocol import Fetcher, FetchError, FetcherSetup, Terms
    from celeriac.crawler.fetching.registry import register_fetcher
    from celeriac.crawler.frontier.listings import Failure
    from celeriac.crawler.reports.status import Status
    from celeriac.crawler.reports.telemetry import LogObserver, Snapshot
    from celeriac.crawler.request import Request
    from celeriac.crawler.response import Response
    from celeriac.crawler.sinks.protocol import Sink
    from celeriac.crawler.sinks.registry import register_sink
    from celeriac.crawler.spider import Retry, Spider
    from celeriac.settings import VERSION as __version__
    from celeriac.settings.errors import BadInput, Error, NotFound, RateLimited, Timeout, Trimmed, Unavailable
    from celeriac.tasks.shared import app

__all__ = [
    "BadInput",
    "Client",
    "Crawl",
    "Error",
    "Failure",
    "FetchError",
    "Fetcher",
    "FetcherSetup",
    "LimitedAdapter",
    "Limiter",
    "LogObserver",
    "NotFound",
    "RateLimited",
    "Request",
    "Response",
    "Retry",
    "Sink",
    "Snapshot",
    "Spider",
    "Status",
    "Terms",
    "Timeout",
    "Trimmed",
    "Unavailable",
    "__version__",
    "app",
    "connect",
    "local",
    "pipelines",
    "register_fetcher",
    "register_sink",
    "signals",
    "testing",
]

_HOMES = {
    "client": "Client connect local",
    "crawler.crawl": "Crawl",
    "crawler.fetching.limiter": "LimitedAdapter Limiter",
    "crawler.fetching.protocol": "Fetcher FetchError FetcherSetup Terms",
    "crawler.fetching.registry": "register_fetcher",
    "crawler.frontier.listings": "Failure",
    "crawler.reports.status": "Status",
    "crawler.reports.telemetry": "LogObserver Snapshot",
    "crawler.request": "Request",
    "crawler.response": "Response",
    "crawler.sinks.protocol": "Sink",
    "crawler.sinks.registry": "register_sink",
    "crawler.spider": "Retry Spider",
    "settings.errors": "BadInput Error NotFound RateLimited Timeout Trimmed Unavailable",
    "tasks.shared": "app",
}


def _find(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'celeriac' has no attribute {name!r}")
    if name == "__version__":
        return import_module("celeriac.settings").VERSION
    home = next((home for home, names in _HOMES.items() if name in names.split()), None)
    found = getattr(import_module(f"celeriac.{home}"), name) if home else import_module(f"celeriac.{name}")
    return globals().setdefault(name, found)


# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:
    __getattr__ = _find


def __dir__() -> list[str]:
    return list(__all__)
