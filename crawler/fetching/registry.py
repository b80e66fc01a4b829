"""Fetchers by name: the built-in ones, those registered in this process, and those of installed packages."""

from collections.abc import Callable
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from ...settings.errors import BadInput, missing_extra, near_miss
from .browser.chromium import find_chromium
from .protocol import Fetcher, FetcherSetup

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

Factory = Callable[[FetcherSetup], Fetcher]

ENTRY_POINT_GROUP = "celeriac.fetchers"

_BUILT_IN = {
    "http": "celeriac.crawler.fetching.http:HttpFetcher",
    "browser": "celeriac.crawler.fetching.browser.fetcher:BrowserFetcher",
    "impersonate": "celeriac.crawler.fetching.impersonate.fetcher:ImpersonateFetcher",
}
_EXTRA_MODULES = {"browser": "playwright", "impersonate": "curl_cffi"}
_registered: dict[str, Factory] = {}


def register_fetcher(name: str, factory: Factory) -> None:
    """Makes `name` a fetcher in this process. It takes the place of any other of that name."""
    _registered[name] = factory


def check_fetcher(name: str) -> None:
    """Raises BadInput unless the fetcher can be made here. It imports none."""
    if name in _registered:
        return
    if name not in _BUILT_IN and name not in (installed := _installed().names):
        known = sorted({*_BUILT_IN, *_registered, *installed})
        raise BadInput(f"no fetcher is called {name!r}" + (near_miss(name, known) or f"; there are {', '.join(known)}"))
    if name in _EXTRA_MODULES and find_spec(_EXTRA_MODULES[name]) is None:
        raise missing_extra(f"the {name} fetcher", name)
    if name == "browser":
        find_chromium()


def make_fetcher(name: str, setup: FetcherSetup) -> Fetcher:
    check_fetcher(name)
    if name in _registered:
        return _registered[name](setup)
    factory = resolve_name(_BUILT_IN[name]) if name in _BUILT_IN else _installed()[name].load()
    return cast(Factory, factory)(setup)


def _installed() -> "EntryPoints":
    # The import alone takes longer than a crawl with a built-in fetcher should wait.
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
