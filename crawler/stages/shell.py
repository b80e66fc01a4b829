"""`celeriac shell`: fetches one page after another as `try` does, and hands each over whatever its status and type."""

from ...settings.errors import BadInput
from ...settings.spec import Spec
from ..features.points import BatchOutput
from ..frontier.entries import Entry
from ..frontier.grants import trust_grant
from ..request import Request, check
from ..response import Response
from ..spider import Spider
from ..urls.resolve import host_port, split, without_login
from ..urls.seed import parse_seed
from .fetch.download import copy_of
from .links import LinkCollector
from .trial import Trial, TrialFailed, why_not


class ShellSession(Trial):
    """Its requests share their cookies and connections."""

    def __init__(self, spec: Spec, kind: type[Spider]) -> None:
        super().__init__(spec)
        self.set_spider(type(kind.__name__, (kind,), {"check_headers": lambda *_: True}))
        self.response: Response | None = None
        """The last one."""

    def fetch(self, wanted: str | Request) -> Response:
        """Fetches a URL, a link of the last page or a request, and follows its redirects."""
        request = copy_of(wanted) if isinstance(wanted, Request) else Request(wanted)
        check(request)
        written = request.url if self.response else parse_seed(request.url)
        if (url := self.resolve(self.response.urljoin(written) if self.response else written)) is None:
            raise BadInput(f"{written!r:.80} is no http or https URL")
        links = LinkCollector(self, output := BatchOutput())
        # The first URL is the seed, whose host gets the crawl's headers. Any that is written out may be private.
        if not self.response:
            links.grant_seed(url, trusted=True)
        elif isinstance(wanted, str) and self.resolve(wanted):
            links.grant(trust_grant(*host_port(split(url)[0])))
        request.url, request.callback = without_login(url)[0], None
        page = self.visit(Entry(request), links, output, parses=False)
        if page.ending != "body":
            raise TrialFailed(why_not(page))
        self.response = page.response
        return page.response
