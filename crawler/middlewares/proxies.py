"""Chooses a request's proxy: its own, or one of its domain's, or one of the crawl's."""

import itertools
import zlib

from celeriac.crawler.frontier.options import domain_options
from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.crawler.spider import Send, Spider
from celeriac.crawler.urls.domains import domain_of
from celeriac.crawler.urls.resolve import host_port, split
from celeriac.settings.secrets import fill
from celeriac.settings.spec import Spec


class Proxies:
    """Several take turns. A named jar keeps one, since a site may tie a session to an address."""

    def __init__(self, spec: Spec) -> None:
        self._usual = list(map(fill, spec.proxy))
        self._by_domain = {name: list(map(fill, own.proxy)) for name, own in domain_options(spec).items() if own.proxy}
        self._turns = itertools.count()

    def __call__(self, request: Request, send: Send, spider: Spider) -> Response:
        proxies = self._usual
        if self._by_domain:
            proxies = self._by_domain.get(domain_of(host_port(split(request.url)[0])[0]), proxies)
        if request.proxy:
            request.proxy = fill(request.proxy)
        elif proxies:
            turn = zlib.crc32(request.jar.encode()) if request.jar else next(self._turns)
            request.proxy = proxies[turn % len(proxies)]
        return send(request)
