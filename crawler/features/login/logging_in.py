"""Keeps a crawl's pages back while it has no session, and has one slot of the fleet log in.

The first page to find no session goes back to the frontier, and puts a hold on its origin (see `holds.lua`). The
frontier then leases only tests of that hold, one at a time. The test that wins the session's lock logs in.

With `--cache`, the first login waits for the first page that the cache lacks, so a second run makes no request.
"""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ....settings.errors import Error
from ....settings.login import Login
from ....settings.secrets import redact
from ...common.exceptions import describe, is_page_error, traceback_if_new
from ...common.log import log
from ...fetching.protocol import FetchError
from ...frontier.entries import Entry
from ...frontier.grants import trust_grant
from ...frontier.leases import Hold
from ...middlewares.retries import Retry, backoff
from ...request import Request
from ...response import Response
from ...urls.domains import domain_of
from ...urls.resolve import host_of, host_port, split
from ...urls.seed import parse_seed
from ..points import Fetch, FetcherCall, Opening
from .attempt import Attempt, LoginFailed
from .logout_links import is_logout_url
from .session import NOTE, Session, SessionFeature
from .signs import page_of

_KIND = _CAUSE = "login"
_CACHE_ONLY = "cache only"
"""An entry's note that there is no session for it, so that only the cache may answer."""
_POLL_MS = 250
_LOCK_MS, _RENEW_SECONDS = 10_000, 2


class LogIn(SessionFeature):
    kinds = (_KIND,)
    must_close = True

    def on_open(self, opening: Opening) -> None:
        if opening.is_trusted:
            opening.links.grant(trust_grant(*host_port(split(parse_seed(self._login.url))[0])))

    def before_request(self, fetch: Fetch) -> None:
        is_test = fetch.entry.kind == _KIND
        if fetch.result.ending and not is_test:
            return
        session = self._sessions.read()
        fetch.entry.notes.pop(_CACHE_ONLY, None)
        if is_test:
            fetch.result.end("done")
            if not (session := self._log_in_if_due(session, fetch)).is_live:
                self._hold(fetch, session, _POLL_MS)
        elif session.number and fetch.lease.domain not in session.cookies:
            return
        elif session.is_live:
            self._send_in(session, fetch)
        elif self.crawl.spec.cache and not (session.number or session.error or fetch.entry.attempts):
            fetch.entry.notes[_CACHE_ONLY], fetch.result.notes[NOTE] = True, 0
        else:
            fetch.result.end("again")
            self._hold(fetch, session, 0)

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        """Is reached only by a request that the cache has not answered."""
        if call.entry and _CACHE_ONLY in call.entry.notes:
            call.is_sent = False
            raise FetchError(_CAUSE, "it is not in the cache, and waits for the login")
        return send()

    def after_response(self, fetch: Fetch) -> None:
        if fetch.error and fetch.error.reason == _CAUSE:
            fetch.try_again()
            self._hold(fetch, self._sessions.read(), 0)

    def _send_in(self, session: Session, fetch: Fetch) -> None:
        def is_current() -> bool:
            latest = self._sessions.read()
            return latest.is_live and latest.number == session.number

        # The lease may be older than the login. And a late answer from an earlier session must not delete this one's.
        fetch.lease.cookies = max(fetch.lease.cookies, session.cookies[fetch.lease.domain])
        if not fetch.entry.request.jar:
            fetch.keeps_cookies, fetch.result.notes[NOTE] = is_current, session.number

    def _hold(self, fetch: Fetch, session: Session, wait: int) -> None:
        entry = fetch.entry
        if entry.kind != _KIND:
            is_plain = entry.is_page and entry.request.method == "GET" and not is_logout_url(entry.request.url)
            entry = Entry(Request(entry.request.url, meta={"is_plain": is_plain}), kind=_KIND)
        fetch.report.hold = Hold(_CAUSE, session.error or "", entry.to_bytes(), session.error is not None, wait)

    def _log_in_if_due(self, session: Session, fetch: Fetch) -> Session:
        if session.is_live or session.error:
            return session
        me, now = secrets.token_hex(8), self._sessions.now()
        session = self._sessions.change(
            lambda it: not (it.is_live or it.error) and it.busy_until <= now, owner=me, busy_until=now + _LOCK_MS
        )
        if session.owner != me:
            return session
        outcome: dict[str, object] = {}
        try:
            with self._keeping_lock(me):
                outcome = self._log_in(session, fetch)
        finally:
            session = self._sessions.change(lambda it: it.owner == me, **{"owner": "", "busy_until": 0} | outcome)
        return session

    def _log_in(self, session: Session, fetch: Fetch) -> dict[str, object]:
        """Makes one attempt, and returns the fields of the session that change."""
        attempt = Attempt(self.crawl.spec, fetch.side(fetch.report))
        request, name = fetch.entry.request, self.tables.crawl_name
        try:
            attempt.run(request.url if request.meta["is_plain"] else None)
        except BaseException as error:
            if not is_page_error(error):
                raise
            said, tries = failure_message(self._login, error), session.tries + 1
            trace = None if isinstance(error, Error) else traceback_if_new(self.tables.crawl_id, error)
            log("login-failed", logging.WARNING, trace, crawl=name, error=said)
            is_transient = isinstance(error, Retry) or (isinstance(error, LoginFailed) and error.is_transient)
            if is_transient and tries <= self.crawl.spec.retries:
                return {"tries": tries, "busy_until": self._sessions.now() + round(backoff(tries) * 1000)}
            return {"error": said}
        log("logged-in", crawl=name, session=session.number + 1)
        return {
            "number": session.number + 1,
            "is_live": True,
            "tries": 0,
            "cookies": session.cookies | attempt.jars.publish(),
            "login_pages": list(dict.fromkeys([*attempt.login_pages, *session.login_pages]))[:20],
            "witnesses": {domain_of(host_of(url)): url for url in filter(None, [attempt.witness])},
        }

    @contextmanager
    def _keeping_lock(self, me: str) -> Iterator[None]:
        """Renews the lock while the login lasts. If this worker dies, another takes over when it has run out."""
        is_over = threading.Event()

        def renew() -> None:
            while not is_over.wait(_RENEW_SECONDS):
                with suppress(Error):
                    self._sessions.change(lambda it: it.owner == me, busy_until=self._sessions.now() + _LOCK_MS)

        threading.Thread(target=renew, name="celeriac-login", daemon=True).start()
        try:
            yield
        finally:
            is_over.set()

    def on_close(self, reason: str) -> None:
        """Lets a crawl that is resumed try again."""
        self._sessions.change(lambda it: it.error or it.tries, error=None, tries=0)


def failure_message(login: Login, error: BaseException) -> str:
    said = f"the login at {page_of(parse_seed(login.url))} failed: {describe(error)}"
    for name in login.written_secrets:
        said = said.replace(login.texts[name], "***")
    return redact(said)
