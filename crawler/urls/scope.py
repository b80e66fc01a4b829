"""Which URLs belong to a crawl."""

from collections.abc import Callable

from ...settings.spec import Spec
from ..common.patterns import PatternTimeout
from .canonical import normalize_escapes
from .domains import domain_of
from .resolve import host_port, split
from .url_patterns import UrlPatterns

_UNDECIDED_KEPT = 10_000


def _spellings(rest: str) -> set[str]:
    """Returns a URL's path in its canonical spelling, and as it is written, which is all that older grants have."""
    path = rest.partition("?")[0]
    return {path, "/".join(map(normalize_escapes, path.split("/")))} if "%" in path else {path}


class Scope:
    """A URL is in scope if a seed has granted its host, its domain or a folder above it. `look_up` finds a grant."""

    def __init__(self, spec: Spec, look_up: Callable[[str], str | None]) -> None:
        self._kind = spec.scope
        self._look_up = look_up
        self._include = UrlPatterns(spec.include)
        self._exclude = UrlPatterns(spec.exclude)
        self.undecided: dict[str, str] = {}
        """Recent URLs that are left out because a pattern took too long over them, each with the message."""
        self.by_origin = spec.scope != "prefix" and not (spec.include or spec.exclude)
        """Whether all URLs of one origin get the same answer."""

    def _site(self, origin: str) -> str:
        host = host_port(origin)[0].rstrip(".")
        return f"in {domain_of(host) if self._kind == 'domain' else host}"

    def grants_of_seed(self, url: str) -> list[str]:
        origin, rest = split(url)
        site = self._site(origin)
        paths = _spellings(rest) if self._kind == "prefix" else ()
        return [site, *(f"{site}{path.rpartition('/')[0]}/" for path in paths)]

    def has_site(self, origin: str) -> bool:
        """Whether any URL of the origin could be in scope."""
        return self._kind == "any" or self._look_up(self._site(origin)) is not None

    def excludes(self, url: str) -> bool:
        return self._matches(self._exclude, url) is not False

    def _matches(self, patterns: UrlPatterns, url: str) -> bool | None:
        """Returns None if there is no telling in time."""
        if url in self.undecided:
            return None
        try:
            return patterns.match(url)
        except PatternTimeout as error:
            if len(self.undecided) >= _UNDECIDED_KEPT:
                self.undecided.clear()
            self.undecided[url] = str(error)
            return None

    def holds(self, url: str) -> bool:
        origin, rest = split(url)
        if not self.has_site(origin) or self.excludes(url):
            return False
        if self._include and not self._matches(self._include, url):
            return False
        return self._kind != "prefix" or any(self._has_folder(origin, path) for path in _spellings(rest))

    def _has_folder(self, origin: str, path: str) -> bool:
        folder = self._site(origin)
        return any(self._look_up(folder := f"{folder}{name}/") is not None for name in path.split("/"))
