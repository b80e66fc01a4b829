"""Adds the user agent, and the headers and logins that only some hosts may see."""

from ...settings.secrets import fill
from ...settings.spec import Spec
from ..frontier.grants import LookUp
from ..frontier.view import OriginHeaders
from ..request import Request
from ..response import Response
from ..urls.resolve import split
from .chain import Send


class CrawlHeaders:
    """Gives a request those of the crawl's headers that it does not set itself."""

    def __init__(self, spec: Spec, grant: LookUp) -> None:
        self._headers = OriginHeaders(spec, grant, fill)

    def __call__(self, request: Request, send: Send, spider: object) -> Response:
        for name, value in self._headers.of(split(request.url)[0]):
            if name not in request.headers:
                request.headers[name] = value
        return send(request)
