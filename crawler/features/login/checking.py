"""Notices that a session has ended, and has the pages that were caught fetched again.

A page that looks logged out ends the session. If one looks so just after a login, a page that has worked, the witness,
is asked for: if that still works, the page fails. An answer that is only doubtful goes to the witness at once.
"""

from functools import cached_property

from ...fetching.protocol import FetchError
from ...frontier.jars import DraftJars
from ...middlewares.redirects import redirect_target
from ...middlewares.retries import Retry
from ...request import Request
from ...response import Response
from ..points import Fetch, Page
from .session import NOTE, Session, SessionFeature
from .signs import Sign, is_markup, page_of, sign_of

MAX_CATCHES = 8
"""A page is given up once this many sessions have ended just as it was asked for."""
MAX_USELESS_LOGINS = 5
_CAUGHT = "caught logged out"
"""An entry's note of how often it has been."""
_FAILED = "logged-out"


class SessionCheck(SessionFeature):
    @cached_property
    def _reported(self) -> dict[tuple[str, Sign], int]:
        """By domain and sign, the last session in which this process has reported a page that works."""
        return {}

    def after_response(self, fetch: Fetch) -> None:
        number, response = fetch.result.notes.pop(NOTE, None), fetch.response
        if number is None or response is None or fetch.result.ending == "again":
            return
        sign = sign_of(self._login, response, (), fetch.entry.is_page)
        if fetch.report.unsent:  # it is from the cache, which says nothing of the session and answers no second try
            if sign == "logged-out" and fetch.entry.attempts == 1:
                self._discard(fetch)
                fetch.try_again()
        elif sign in ("logged-in", "works"):
            self._note_success(fetch, number, sign)
        elif sign != "none" or redirect_target(response):
            session = self._sessions.read()
            if (sign := sign_of(self._login, response, session.login_pages, fetch.entry.is_page)) != "none":
                self._judge(fetch, response, session, number, sign)

    def _note_success(self, fetch: Fetch, number: int, sign: Sign) -> None:
        domain, request = fetch.lease.domain, fetch.entry.request
        if not fetch.entry.is_page or self._reported.get((domain, sign)) == number:
            return
        self._reported[domain, sign], witnesses = number, self._sessions.read().witnesses
        # Data may be open to anybody, so it is a witness only where there is no page.
        is_plain = request.method == "GET" and not request.headers and fetch.result.ending == "body"
        if is_plain and (sign == "logged-in" or domain not in witnesses):
            witnesses = witnesses | {domain: request.url}
        self._sessions.change(lambda it: it.number == number, last_useful=number, witnesses=witnesses)

    def _judge(self, fetch: Fetch, response: Response, session: Session, number: int, sign: Sign) -> None:
        catches = fetch.entry.notes.get(_CAUGHT, 0)
        is_login_page = page_of(response.url) in session.login_pages
        is_fresh = catches or session.last_useful < number
        if not session.is_live or session.number != number:
            lasts: bool | None = None
        elif sign == "logged-out" and not (is_fresh or session.has_unmarked_pages or is_login_page):
            lasts = False
        elif witness := session.witnesses.get(fetch.lease.domain):
            lasts = self._ask_witness(fetch, witness, session)
        else:
            lasts = bool(catches)
        if lasts is False:
            self._end(session)
        if not lasts and catches < MAX_CATCHES:
            fetch.entry.notes[_CAUGHT] = catches + 1
            self._discard(fetch)
            fetch.try_again()
        elif lasts and is_login_page and sign == "logged-out":
            self._discard(fetch)
            fetch.result.end("skipped", "login", "it is the login's own page")
        elif sign == "logged-out" or not lasts:
            self._sessions.change(lambda it: lasts and not it.has_unmarked_pages, has_unmarked_pages=True)
            self._discard(fetch)
            fetch.result.end("failed", _FAILED, f"just after a login, {self._describe(response)}")
        else:
            self._sessions.change(lambda it: it.number == number and it.last_useful < number, last_useful=number)

    def _ask_witness(self, fetch: Fetch, url: str, session: Session) -> bool | None:
        """Returns whether the session lasts, or None if there is no telling."""
        side = fetch.side(fetch.report)
        try:
            response = side.send(Request(url), jars := DraftJars(side.jars))
        except (FetchError, Retry):
            return None
        sign = sign_of(self._login, response, session.login_pages)
        if sign == "none":
            return None
        if sign not in ("logged-in", "works"):
            return False
        # A site may give a new cookie with each answer.
        if "Set-Cookie" in response.headers and fetch.keeps_cookies and fetch.keeps_cookies():
            fetch.lease.cookies = jars.publish()[fetch.lease.domain]
        return True

    def _end(self, session: Session) -> None:
        error = None
        if session.number - session.last_useful >= MAX_USELESS_LOGINS:
            error = (
                f"{MAX_USELESS_LOGINS} logins in a row worked, but each session ended before a page was fetched; the "
                "site may tie a session to one address, or let the account be logged in only once"
            )
        self._sessions.change(lambda it: it.is_live and it.number == session.number, is_live=False, error=error)

    def _discard(self, fetch: Fetch) -> None:
        """Keeps the answer from the spider and from an archive, and from being taken for a page that works."""
        fetch.result.packed_body, fetch.result.url, fetch.is_archived, fetch.report.good_path = None, None, False, None

    def _describe(self, response: Response) -> str:
        if target := redirect_target(response):
            return f"it redirects to {page_of(target)}"
        return f"it has no {self._login.logged_in!r}" if is_markup(response) else f"it answers {response.status}"

    def before_parse(self, page: Page) -> None:
        if page.reason == _FAILED:
            page.batch.stats["logins met in a session"] += 1
