"""What follows from a crawl's options and seeds, for whoever must judge a URL as the crawl does."""

from collections.abc import Callable

from ...settings.spec import Spec
from ..fetching.guard import Guard
from ..urls.domains import domain_of
from ..urls.resolve import host_port, resolve
from ..urls.routes import resolve_with_route
from ..urls.scope import Scope
from .grants import ANY_LOGIN, LookUp, headers_grant, login_grant, trust_grant
from .options import domain_options
from .robots import BodyOf, RobotsCache
from .seen import SeenKeys


class OriginHeaders:
    """Tells which of the crawl's headers an origin may see. Each value goes through `prepare` once."""

    def __init__(self, spec: Spec, grant: LookUp, prepare: Callable[[str], str] = str) -> None:
        def prepared(headers: dict[str, str]) -> list[tuple[str, str]]:
            return [(name, prepare(value)) for name, value in headers.items()]

        self._grant = grant
        self._agent = prepared({"User-Agent": spec.user_agent})
        self._for_seeds = prepared(spec.header)
        self._by_domain = {name: prepared(own.header) for name, own in domain_options(spec).items() if own.header}

    def of(self, origin: str) -> list[tuple[str, str]]:
        """Returns the domain's headers, then the crawl's, a seed's login and the user agent. The first one wins."""
        host = host_port(origin)[0]
        headers = list(self._by_domain.get(domain_of(host), ())) if self._by_domain else []
        if self._for_seeds and self._grant(headers_grant(host)) is not None:
            headers += self._for_seeds
        if self._grant(ANY_LOGIN) is not None and (login := self._grant(login_grant(origin))):
            headers.append(("Authorization", login))
        return headers + self._agent

    def agent_for(self, origin: str) -> str:
        return next(value for name, value in self.of(origin) if name.lower() == "user-agent")


class CrawlView:
    """A crawl's options, with its scope, its address guard, its robots.txt files and the keys of its seen set."""

    parses_by_default = True
    """Whether the crawl follows a page's links by itself, and has no spider whose own `parse` chooses them."""

    def __init__(self, spec: Spec, grant: LookUp, robots_body: BodyOf) -> None:
        self.spec = spec
        self.grant = grant
        self.levelled = spec.max_depth is not None
        """Whether URLs are fetched level by level, as an exact `max_depth` needs."""
        self.resolve = resolve_with_route if spec.hash_routes else resolve
        """Makes a link absolute. Its fragment is dropped, unless that is a route and the crawl follows those."""
        self.seen = SeenKeys(spec)
        self.scope = Scope(spec, grant)
        self.guard = Guard(spec.allow_network, lambda host, port: grant(trust_grant(host, port)) is not None)
        self.agent_for = OriginHeaders(spec, grant).agent_for
        self.robots = RobotsCache(robots_body, self.agent_for, spec.delay)
