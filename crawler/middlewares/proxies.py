"""Chooses a request's proxy: its own, or one of its domain's, or one of the crawl's."""

import itertools
import random
import time
import zlib

from ...settings.secrets import fill
from ...settings.spec import Spec
from ..fetching.failures import SiteForbidden
from ..fetching.protocol import FetchError
from ..frontier.options import domain_options
from ..request import Request
from ..response import Response
from ..urls.domains import domain_of
from ..urls.resolve import host_of, split
from .chain import Send

_DOUBTFUL_REASONS, _DOUBTFUL_STATUSES = ("connection", "timeout"), (502, 503, 504)
"""A proxy that hangs up, stays silent or answers with one of these cannot be told from a site that does."""
_MOST_DOUBTS = 10_000


class ProxyDown(FetchError):
    """One of the crawl's proxies could not be used. It `is_last` if all that could stand in for it have failed too."""

    def __init__(self, message: str, is_last: bool) -> None:
        super().__init__("proxy", message)
        self.is_last = is_last


class Proxies:
    """Several take turns. A named jar keeps one, since a site may tie a session to an address.

    One that fails is left out, and gets a single request in each `breaker_cooldown` until it works again. If the
    site may be at fault instead, the proxy is left out only for that site.
    """

    def __init__(self, spec: Spec) -> None:
        self._usual = list(map(fill, spec.proxy))
        self._by_domain = {name: list(map(fill, own.proxy)) for name, own in domain_options(spec).items() if own.proxy}
        self._cooldown = spec.breaker_cooldown
        self._turns = itertools.count(random.randrange(1 << 16))  # or all processes would begin with the same one
        self._down: dict[str, float] = {}
        """When each proxy that has failed is to be tried again."""
        self._doubts: dict[tuple[str, str], float] = {}
        """The same, for a proxy and the origin for which it may have failed."""

    def __call__(self, request: Request, send: Send, spider: object) -> Response:
        proxies = self._usual
        if self._by_domain:
            proxies = self._by_domain.get(domain_of(host_of(request.url)), proxies)
        if request.proxy or not proxies:
            request.proxy = request.proxy and fill(request.proxy)
            return send(request)
        origin, now = split(request.url)[0], time.monotonic()
        trusted = [each for each in proxies if max(self._doubts.get((each, origin), 0), self._down.get(each, 0)) <= now]
        request.proxy = proxy = self._choose(proxies if request.jar else trusted or proxies, request.jar)
        try:
            response = send(request)
        except FetchError as error:
            if error.reason in _DOUBTFUL_REASONS or isinstance(error, SiteForbidden):
                self._doubt(proxy, origin)
            if error.reason != "proxy" or isinstance(error, SiteForbidden):
                raise
            self._down[proxy] = time.monotonic() + self._cooldown
            raise ProxyDown(str(error), is_last=all(each in self._down for each in proxies)) from error
        self._down.pop(proxy, None)
        if response.status in _DOUBTFUL_STATUSES:
            self._doubt(proxy, origin)
        return response

    def _doubt(self, proxy: str, origin: str) -> None:
        if len(self._doubts) >= _MOST_DOUBTS:
            self._doubts = {}
        self._doubts[proxy, origin] = time.monotonic() + self._cooldown

    def _choose(self, proxies: list[str], jar: str | None) -> str:
        turn = zlib.crc32(jar.encode()) if jar else next(self._turns)
        proxy, down, now = proxies[turn % len(proxies)], self._down.copy(), time.monotonic()
        if down.get(proxy, now) > now:
            working = [each for each in proxies if each not in down]
            proxy = working[turn % len(working)] if working else min(proxies, key=down.__getitem__)
        if proxy in down:
            self._down[proxy] = now + self._cooldown
        return proxy
