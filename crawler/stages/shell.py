"""`celeriac shell`: fetches one page after another as `try` does, and hands each over whatever its status and type."""

from collections.abc import Callable

from ...settings.errors import BadInput
from ...settings.spec import Spec
from ..frontier.grants import trust_grant
from ..middlewares.cookies import attach_jar
from ..request import Request, check, copy_of
from ..response import Response
from ..spider import Spider
from ..urls.resolve import host_port, split, without_login
from ..urls.seed import parse_seed
from .trial import Trial, TrialFailed, why_not


class ShellSession(Trial):
    """Makes the requests of one shell, which share their cookies and connections."""

    def __init__(self, spec: Spec, kind: type[Spider], warn: Callable[[str], None]) -> None:
        super().__init__(spec)
        self._warn = warn
        self.set_spider(type(kind.__name__, (kind,), {"check_headers": lambda *_: True}))
        self.response: Response | None = None
        """The response to the last request."""

    def fetch(self, wanted: str | Request) -> Response:
        """Fetches a URL, a link of the last page or a request, and follows its redirects."""
        request = copy_of(wanted) if isinstance(wanted, Request) else Request(wanted)
        check(request)
        written = request.url if self.response else parse_seed(request.url)
        if (url := self.resolve(self.response.urljoin(written) if self.response else written)) is None:
            raise BadInput(f"{written!r:.80} is no http or https URL")
        # The first URL is the seed, whose host gets the crawl's headers. Any that is written out may be private.
        if not self.response:
            self.open(url)
        elif isinstance(wanted, str) and self.resolve(wanted):
            self.links.grant(trust_grant(*host_port(split(url)[0])))
        request.url, request.callback = without_login(url)[0], None
        page = self.visit(request, parses=False)
        if page.ending != "body":
            if page.fetched.packed_body is None:
                raise TrialFailed(f"{request.url}: {why_not(page)}")
            self._warn(f"a crawl would not parse {page.response.url}: {why_not(page)}")
        self.response = page.response
        attach_jar(self.response, self.jars, page.fetched.domain)
        return self.response
