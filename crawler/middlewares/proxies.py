"""Chooses a request's proxy: its own, or one of its domain's, or one of the crawl's."""

import itertools
import zlib

from ...settings.secrets import fill
from ...settings.spec import Spec
from ..frontier.options import domain_options
from ..request import Request
from ..response import Response
from ..urls.domains import domain_of
from ..urls.resolve import host_of
from .chain import Send


class Proxies:
    """Several take turns. A named jar keeps one, since a site may tie a session to an address."""

    def __init__(self, spec: Spec) -> None:
        self._usual = list(map(fill, spec.proxy))
        self._by_domain = {name: list(map(fill, own.proxy)) for name, own in domain_options(spec).items() if own.proxy}
        self._turns = itertools.count()

    def __call__(self, request: Request, send: Send, spider: object) -> Response:
        proxies = self._usual
        if self._by_domain:
            proxies = self._by_domain.get(domain_of(host_of(request.url)), proxies)
        if request.proxy:
            request.proxy = fill(request.proxy)
        elif proxies:
            turn = zlib.crc32(request.jar.encode()) if request.jar else next(self._turns)
            request.proxy = proxies[turn % len(proxies)]
        return send(request)
