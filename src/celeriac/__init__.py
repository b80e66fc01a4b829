"""A distributed web crawler made of Celery tasks.

Each name is imported when it is first used, so importing the package costs nothing and touches nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import pipelines, signals, testing
    from .celery_task import crawl_task
    from .client import Client, connect, local
    from .crawler.control.crawl import Crawl
    from .crawler.control.items import Items
    from .crawler.control.schedules import Schedule
    from .crawler.features.warnings import CrawlWarning
    from .crawler.fetching.guard import Guard
    from .crawler.fetching.limiter import LimitedAdapter, Limiter
    from .crawler.fetching.protocol import Fetcher, FetchError, FetcherSetup, Terms
    from .crawler.fetching.registry import register_fetcher
    from .crawler.frontier.explanation import Explanation
    from .crawler.frontier.failures import Failure
    from .crawler.frontier.workers import Fleet
    from .crawler.middlewares.chain import Send
    from .crawler.middlewares.retries import Retry
    from .crawler.reports.domains import DomainStatus
    from .crawler.reports.status import Status
    from .crawler.reports.telemetry import LogObserver, Snapshot
    from .crawler.request import Request
    from .crawler.response import Response
    from .crawler.sinks.protocol import Sink
    from .crawler.sinks.registry import register_sink
    from .crawler.spider import Spider
    from .crawler.spiders.pipelines import DropItem
    from .settings import VERSION as __version__
    from .settings.errors import BadInput, Error, NotFound, RateLimited, Timeout, Trimmed, Unavailable
    from .tasks.shared import app

__all__ = [
    "BadInput",
    "Client",
    "Crawl",
    "CrawlWarning",
    "DomainStatus",
    "DropItem",
    "Error",
    "Explanation",
    "Failure",
    "FetchError",
    "Fetcher",
    "FetcherSetup",
    "Fleet",
    "Guard",
    "Items",
    "LimitedAdapter",
    "Limiter",
    "LogObserver",
    "NotFound",
    "RateLimited",
    "Request",
    "Response",
    "Retry",
    "Schedule",
    "Send",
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
    "crawl_task",
    "local",
    "pipelines",
    "register_fetcher",
    "register_sink",
    "signals",
    "testing",
]

_HOMES = {
    "celery_task": "crawl_task",
    "client": "Client connect local",
    "crawler.control.crawl": "Crawl",
    "crawler.control.items": "Items",
    "crawler.control.schedules": "Schedule",
    "crawler.fetching.guard": "Guard",
    "crawler.features.warnings": "CrawlWarning",
    "crawler.fetching.limiter": "LimitedAdapter Limiter",
    "crawler.fetching.protocol": "Fetcher FetchError FetcherSetup Terms",
    "crawler.fetching.registry": "register_fetcher",
    "crawler.frontier.explanation": "Explanation",
    "crawler.frontier.failures": "Failure",
    "crawler.frontier.workers": "Fleet",
    "crawler.middlewares.chain": "Send",
    "crawler.middlewares.retries": "Retry",
    "crawler.reports.domains": "DomainStatus",
    "crawler.reports.status": "Status",
    "crawler.reports.telemetry": "LogObserver Snapshot",
    "crawler.request": "Request",
    "crawler.response": "Response",
    "crawler.sinks.protocol": "Sink",
    "crawler.sinks.registry": "register_sink",
    "crawler.spider": "Spider",
    "crawler.spiders.pipelines": "DropItem",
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
