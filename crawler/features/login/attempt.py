"""One login, from the page with the form to a page that shows it has worked.

Its requests are made by one slot and never queued, so no password is stored, and no other feature sees them.
"""

from collections import deque
from collections.abc import Iterator

from ....settings.errors import BadInput, Error
from ....settings.spec import Spec
from ...fetching.protocol import FetchError
from ...fetching.registry import BROWSERS
from ...frontier.jars import DraftJars
from ...middlewares.redirects import redirect_target, redirected
from ...middlewares.retries import TRANSIENT_REASONS, is_transient
from ...request import Request
from ...response import Response
from ...urls.domains import domain_of
from ...urls.resolve import host_of, resolve, without_login
from ...urls.seed import parse_seed
from ..points import SideRequests
from .signs import asks_for_password, is_marked, is_markup, page_of, sign_of

MAX_REQUESTS = 50
_GATEWAY_TROUBLE = (502, 503, 504)
"""After any other answer to a form, the site may have counted a wrong password."""
_COMPLAINT = "[role=alert], [class*=error], [id*=error], [class*=invalid], .alert, .flash"


class LoginFailed(Error):
    """The login did not work. It `is_transient` if the site was in trouble, and has not refused us."""

    def __init__(self, message: str, is_transient: bool = False) -> None:
        super().__init__(message)
        self.is_transient = is_transient


class Attempt:
    """After `run`, `jars` have the session, and `witness` is a page that shows it, if one can be asked for again."""

    def __init__(self, spec: Spec, side: SideRequests) -> None:
        assert spec.login
        self._login = spec.login
        self._has_browser = spec.fetcher in BROWSERS
        self._side = side
        self._visited: list[str] = []
        self.jars = DraftJars(side.jars)
        self.login_pages: list[str] = []
        self.witness: str | None = None

    def run(self, wanted: str | None) -> None:
        """Logs in, or raises LoginFailed. `wanted` is a page that waits, for a login that ends on none."""
        login, url = self._login, without_login(parse_seed(self._login.url))[0]
        page = self._fetch(Request(url))
        self.login_pages = list(dict.fromkeys(self._visited))
        if is_marked(login, page):
            if asks_for_password(page) and not self._side.jars.latest(domain_of(host_of(page.url)), ""):
                raise LoginFailed(f"logged_in is {login.logged_in!r}, which the page with the form has too")
            if not asks_for_password(page):  # the jar's session is good
                self.login_pages, self.witness = self.login_pages[:-1], page.url
                return
        if page.status >= 400 and not asks_for_password(page):
            raise LoginFailed(f"{page_of(page.url)} answered {page.status}")
        last = self._run_callbacks(page) if login.callback else self._send_form(page)
        self._confirm(last, [each for each in (wanted, url) if each])

    def _fetch(self, request: Request, is_secret: bool = False) -> Response:
        """Sends a request and follows its redirects. If it `is_secret`, it is the one that may hold the password."""
        while True:
            if len(self._visited) >= MAX_REQUESTS:
                raise LoginFailed(
                    f"it took more than {MAX_REQUESTS} requests, and the last was for {self._visited[-1]}"
                )
            self._visited.append(place := page_of(request.url))
            try:
                response = self._side.send(request, self.jars)
            except FetchError as error:
                hint = "; --allow-network lets a crawl reach it" * (error.reason == "private-address")
                said = str(error).replace(request.url, place)
                raise LoginFailed(f"{place}: {said}{hint}", error.reason in TRANSIENT_REASONS) from None
            if is_transient(response.status):
                may_retry = not is_secret or response.status in _GATEWAY_TROUBLE
                raise LoginFailed(f"{place} answered {response.status}", may_retry)
            if (target := redirect_target(response)) is None:
                is_repeatable = request.method == "GET" and not is_secret and is_marked(self._login, response)
                self.witness = response.url if is_repeatable else None
                return response
            request = redirected(request, response.status, without_login(target)[0])
            is_secret = is_secret and request.body is not None

    def _send_form(self, page: Response) -> Response:
        from .filling import login_request

        return self._fetch(login_request(self._login, page, self._has_browser), is_secret=True)

    def _run_callbacks(self, page: Response) -> Response:
        """Sends what the spider yields, in order, and returns the last response. Each may name a further callback."""
        pending, last = deque(self._requests_from(self._login.callback or "", page)), page
        if not pending:
            raise LoginFailed(f"the callback {self._login.callback!r} yielded no request")
        while pending:
            last = self._fetch(request := pending.popleft(), is_secret=True)
            if request.callback:
                pending.extend(self._requests_from(request.callback, last))
        return last

    def _requests_from(self, callback: str, response: Response) -> Iterator[Request]:
        for request in self._side.call_spider(callback, response):
            if (url := resolve(request.url, response.url)) is None:
                raise BadInput(f"the callback {callback!r} yielded a request that is for no http or https URL")
            request.url = url
            yield request

    def _confirm(self, last: Response, others: list[str]) -> None:
        """Raises unless the last answer, or else one of the `others`, shows a session."""
        login = self._login
        if is_marked(login, last):
            return
        is_answer_to_form = last.request.method != "GET"
        if asks_for_password(last) or (last.status >= 400 and is_answer_to_form):
            what = "it showed the form again" if asks_for_password(last) else f"it answered {last.status}"
            raise LoginFailed(f"the site refused it: {what}{_complaint(last)}. Check the password and other fields")
        for url in others:
            response = self._fetch(Request(url))
            if sign_of(login, response, self.login_pages) == "logged-in":
                return
            if url != others[-1] and response.status == 200 and not is_markup(response) and response.url == url:
                return  # it is data, which can have no mark
        raise LoginFailed(
            f"afterwards neither {page_of(last.url)} nor {page_of(others[0])} has {login.logged_in!r}"
            f"{_complaint(last)}. Check the password, and logged_in"
        )


def _complaint(response: Response) -> str:
    """Quotes what the page says went wrong, as the end of a sentence."""
    from ...extraction.queries import text_of

    notes = (text_of(each.root) for each in response.css(_COMPLAINT)) if is_markup(response) else ()
    said = next((note for note in notes if 0 < len(note) <= 300), None)
    return f", and says {said!r}" if said else ""
