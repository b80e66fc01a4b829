"""Fetchers by name: the built-in ones, those registered in this process, and those of installed packages."""

from collections.abc import Callable
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from ...settings.errors import BadInput, missing_extra, near_miss
from ...settings.spec import Spec
from .browser.chromium import find_chromium
from .protocol import Fetcher, FetcherSetup

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

Factory = Callable[[FetcherSetup], Fetcher]

ENTRY_POINT_GROUP = "celeriac.fetchers"

_BUILT_IN = {
    "http": "celeriac.crawler.fetching.http:HttpFetcher",
    "browser": "celeriac.crawler.fetching.browser.fetcher:BrowserFetcher",
    "auto": "celeriac.crawler.fetching.browser.auto:AutoFetcher",
    "impersonate": "celeriac.crawler.fetching.impersonate.fetcher:ImpersonateFetcher",
}
BROWSERS = ("browser", "auto")
"""The fetchers that may draw a page in Chromium."""
_EXTRAS = {"impersonate": ("impersonate", "curl_cffi")} | dict.fromkeys(BROWSERS, ("browser", "playwright"))
"""The extra that a fetcher needs, and a module by which to know that it is installed."""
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
    if name in _EXTRAS and find_spec(_EXTRAS[name][1]) is None:
        raise missing_extra(f"the {name} fetcher", _EXTRAS[name][0])
    if name in BROWSERS:
        find_chromium()


def check_browser_options(spec: Spec) -> None:
    """Raises BadInput if the crawl has an option that its fetcher would ignore."""
    wanted = {
        "actions": spec.actions,
        "wait_for": spec.wait_for,
        "hash_routes": spec.hash_routes,
        "extract": "screenshot" in spec.extract,
    }
    for name in () if spec.fetcher in BROWSERS else filter(wanted.get, wanted):
        what = "a screenshot" if name == "extract" else "it"
        raise BadInput(f"{name}: {what} needs a browser; add --fetcher browser, or --fetcher auto")
    if wanted["extract"] and not spec.files:
        raise BadInput("extract: a screenshot needs a folder to be saved in; add --files DIR")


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
