"""Logs in for `try` and `shell`, which have one slot and no Redis, and so keep their session in memory."""

from collections.abc import Callable

from ....settings.errors import BadInput, Error
from ...fetching.protocol import FetchError
from ...frontier.grants import trust_grant
from ...response import Response
from ...urls.resolve import host_port, split
from ...urls.seed import parse_seed
from ..points import Fetch, FetcherCall, Opening
from .attempt import Attempt, LoginFailed
from .logging_in import failure_message
from .session import SessionFeature
from .signs import page_of, sign_of

_NO_SESSION = "login"
_FRESH = "fresh login"
"""An entry's note that a login was made for it."""


class TrialLogIn(SessionFeature):
    """Logs in for the first request that the cache does not answer, and again when a page shows no session."""

    in_trial = True
    _domains: frozenset[str] | None = None
    """Those that have the session's cookies. It is None while there is no session."""
    _login_pages: tuple[str, ...] = ()

    def on_open(self, opening: Opening) -> None:
        url = parse_seed(self._login.url)
        opening.links.grant(trust_grant(*host_port(split(url)[0])))
        self._login_pages = (page_of(url),)

    def before_request(self, fetch: Fetch) -> None:
        entry, spec = fetch.entry, self.crawl.spec
        if self._domains is not None or (spec.cache and not entry.attempts):
            return
        try:
            (attempt := Attempt(spec, fetch.side(fetch.report))).run(entry.request.url)
        except (LoginFailed, BadInput) as error:
            raise Error(failure_message(self._login, error)) from None
        self._domains, entry.notes[_FRESH] = frozenset(attempt.jars.publish()), True
        self._login_pages += tuple(attempt.login_pages)

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        """Is reached only by a request that the cache has not answered."""
        if call.entry and self._domains is None:
            raise FetchError(_NO_SESSION, "it is not in the cache, and waits for the login")
        return send()

    def after_response(self, fetch: Fetch) -> None:
        response, is_ours = fetch.response, self._domains is None or fetch.lease.domain in self._domains
        if fetch.error and fetch.error.reason == _NO_SESSION:
            fetch.try_again()
        if not (response and is_ours) or fetch.entry.request.jar:
            return
        sign = sign_of(self._login, response, self._login_pages)
        if _FRESH in fetch.entry.notes:
            if sign == "logged-out":
                fetch.result.end("failed", "logged-out", f"just after a login, it has no {self._login.logged_in!r}")
        elif sign == "logged-out" or (sign == "doubtful" and response.status != 404 and not fetch.report.unsent):
            self._domains = None
            fetch.try_again()
