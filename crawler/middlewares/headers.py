"""The user agent, and the headers and logins that only some hosts may see."""

from collections.abc import Callable

from ...settings.secrets import fill
from ...settings.spec import Spec
from ..frontier.grants import ANY_LOGIN, headers_grant, login_grant
from ..frontier.options import domain_options
from ..request import Request
from ..response import Response
from ..spider import Send, Spider
from ..urls.domains import domain_of
from ..urls.resolve import host_port, split


def agents(spec: Spec, look_up: Callable[[str], str | None]) -> Callable[[str], str]:
    """Tells the User-Agent that an origin is sent, by which its robots.txt is read."""
    by_domain = {name: _agent_in(own.header) for name, own in domain_options(spec).items()}
    for_seeds = _agent_in(spec.header)

    def agent_for(origin: str) -> str:
        host = host_port(origin)[0]
        own = by_domain.get(domain_of(host)) if by_domain else None
        return own or (for_seeds if for_seeds and look_up(headers_grant(host)) is not None else spec.user_agent)

    return agent_for


def _agent_in(headers: dict[str, str]) -> str | None:
    return next((value for name, value in headers.items() if name.lower() == "user-agent"), None)


def _filled(headers: dict[str, str]) -> dict[str, str]:
    return {name: fill(value) for name, value in headers.items()}


class CrawlHeaders:
    """A request's own header wins, then its domain's, then the crawl's."""

    def __init__(self, spec: Spec, look_up: Callable[[str], str | None]) -> None:
        self._look_up = look_up
        self._agent = fill(spec.user_agent)
        self._for_seeds = _filled(spec.header)
        self._by_domain = {name: _filled(own.header) for name, own in domain_options(spec).items() if own.header}

    def __call__(self, request: Request, send: Send, spider: Spider) -> Response:
        origin = split(request.url)[0]
        host = host_port(origin)[0]
        layers = [self._by_domain.get(domain_of(host), {})] if self._by_domain else []
        if self._for_seeds and self._look_up(headers_grant(host)) is not None:
            layers.append(self._for_seeds)
        if self._look_up(ANY_LOGIN) is not None and (login := self._look_up(login_grant(origin))):
            layers.append({"Authorization": login})
        for layer in (*layers, {"User-Agent": self._agent}):
            for name, value in layer.items():
                if name not in request.headers:
                    request.headers[name] = value
        return send(request)
