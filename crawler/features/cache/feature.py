"""Answers a request from the cache if it can, and otherwise keeps the answer, unless that may be different later."""

import hashlib
import re
from collections.abc import Callable
from functools import cached_property

import orjson
from urllib3 import HTTPHeaderDict

from ....settings.secrets import fill
from ....settings.spec import Spec
from ...fetching.cookie_file import cookie_text
from ...fetching.failures import failure, too_large
from ...fetching.protocol import FetchError, RenderedResponse, Terms
from ...frontier.tables import Tables
from ...frontier.view import CrawlView, OriginHeaders
from ...middlewares.redirects import redirect_target
from ...middlewares.retries import is_transient
from ...parsing.main_part import is_login_form
from ...request import Request
from ...response import Response
from ...urls.resolve import host_of, split
from ..base import Feature
from ..blocks.challenges import is_challenge
from ..blocks.feature import REFUSALS
from ..logged_out import names_login
from ..login.signs import asks_for_password
from ..points import FetcherCall, Opening
from .store import Saved, Store

_KINDS = ("page", "sitemap", "robots", "check", "asset", "frame", "probe", "preview")
"""The kinds of entry that are kept. A login must be live, and a download has a folder of its own."""
_TEMPORARY_STATUSES = REFUSALS | {304, 407, 409, 423, 425}
"""Besides the transient ones: a block or a wrong key may be mended, and a 304 answers only the request's validator."""
_PASSWORD = re.compile("pass|pw|secret", re.IGNORECASE)


class Cache(Feature):
    in_trial = True

    @staticmethod
    def is_on(spec: Spec) -> bool:
        return spec.cache is not None

    def __init__(self, crawl: CrawlView, tables: Tables) -> None:
        super().__init__(crawl, tables)
        self._store = Store(crawl.spec.cache or "")
        self._headers = OriginHeaders(crawl.spec, crawl.grant, fill)

    def on_open(self, opening: Opening) -> None:
        self._store.check()

    def around_fetcher(self, call: FetcherCall, send: Callable[[], Response]) -> Response:
        entry, lease, terms = call.entry, call.lease, call.terms
        if terms.stream or not (entry.kind in _KINDS if entry else lease.robots):
            return send()
        place = host_of(call.request.url), self._key(call)
        # A second try means that the first answer would not do, and a probe must reach the site.
        must_ask = (entry and entry.attempts > 1) or lease.probe or lease.tests_hold
        if not must_ask and (saved := self._store.get(*place)):
            call.is_sent = False
            if response := _replay(saved, call.request, terms):
                return response
            call.is_sent = True
        return self._record(call, send, place)

    @cached_property
    def _account(self) -> list[object]:
        """What tells one member from another. A password is left out, so that no file's name can confirm a guess."""
        spec, login = self.crawl.spec, self.crawl.spec.login
        given = {} if not login else spec.arg if login.callback else {k: fill(v) for k, v in login.texts.items()}
        names = sorted((name, value) for name, value in given.items() if not _PASSWORD.search(name))
        return [login and login.url, names, spec.cookies and cookie_text(spec.cookies)]

    def _key(self, call: FetcherCall) -> str:
        request, entry, drawing = call.request, call.entry, call.terms.drawing
        # What middlewares add is left out, since it is mostly about who asks, or when.
        headers = [*self._headers.of(split(request.url)[0]), *(entry.request.headers.items() if entry else ())]
        parts: list[object] = [request.method, request.url, (request.body or b"").hex(), request.jar]
        parts += [
            request.fetcher or self.crawl.spec.fetcher,
            sorted((name.lower(), value) for name, value in headers if _tells_apart(name.lower(), value)),
            drawing.actions if request.actions is None else request.actions,
            drawing.screenshot,
        ]
        if self.crawl.spec.has_session:
            parts.append(self._account)
        if entry and (entry.request.cookies or entry.request.proxy):
            parts += [sorted(entry.request.cookies.items()), entry.request.proxy]
        if entry:
            # One URL may answer differently when a redirect comes back to it, after another form, or when polled.
            parts += [entry.chain.count(entry.request.url), entry.form.hex(), entry.request.unique or entry.depth]
        return hashlib.blake2b(orjson.dumps(parts), digest_size=16).hexdigest()

    def _record(self, call: FetcherCall, send: Callable[[], Response], place: tuple[str, str]) -> Response:
        terms, wants_body, has_session = call.terms, call.terms.wants_body, self.crawl.spec.has_session
        cap = int(terms.max_bytes)  # an option's size is of a class that cannot be stored
        read: list[tuple[int, HTTPHeaderDict]] = []

        def note_answer(status: int, headers: HTTPHeaderDict) -> bool:
            if is_wanted := wants_body(status, headers):
                read.append((status, headers))
            return is_wanted

        terms.wants_body = note_answer
        try:
            response = send()
        except FetchError as error:
            if error.reason == "too-large" and read and read[0][0] == 200:
                self._store.put(*place, Saved(200, _kept_headers(read[0][1], has_session), cut_at=cap))
            raise
        finally:
            terms.wants_body = wants_body
        if not (is_transient(response.status) or (call.entry and _is_temporary(response, has_session))):
            saved = _saved(response, bool(read or response.body), has_session)
            saved.cut_at = cap if terms.truncate and len(response.body) >= cap else None
            self._store.put(*place, saved)
        return response


def _tells_apart(name: str, value: str) -> bool:
    # These change from run to run, and the default user agent with each release.
    return not (name.startswith(("referer", "if-")) or (name == "user-agent" and value.startswith("celeriac/")))


def _is_temporary(response: Response, has_session: bool) -> bool:
    """Tells whether a page's answer may be different later, even though its status is not transient."""
    if response.status in _TEMPORARY_STATUSES or is_challenge(response):
        return True
    if not has_session:
        return False
    target = redirect_target(response)
    return names_login(split(target)[1]) if target else asks_for_password(response) and is_login_form(response.text)


def _kept_headers(headers: HTTPHeaderDict, has_session: bool) -> list[tuple[str, str]]:
    """Leaves a session's cookies out. They are secrets, and replayed they would end a later run's session."""
    return [pair for pair in headers.iteritems() if not (has_session and pair[0].lower() == "set-cookie")]


def _saved(response: Response, has_body: bool, has_session: bool) -> Saved:
    saved = Saved(response.status, _kept_headers(response.headers, has_session), response.body if has_body else None)
    if isinstance(response, RenderedResponse):
        saved.served, saved.screenshot = _saved(response.served, True, has_session), response.screenshot
        saved.url = response.url if response.url != response.request.url else None
    return saved


def _replay(saved: Saved, request: Request, terms: Terms) -> Response | None:
    """Returns what a fetcher would give on these terms, or None if the cache has too little of the body for that."""
    headers, body = HTTPHeaderDict(saved.headers), saved.body
    if not terms.wants_body(saved.status, headers):
        body = b""
    elif saved.cut_at and terms.max_bytes > saved.cut_at:
        return None
    elif not terms.truncate and (saved.cut_at or len(body or b"") > terms.max_bytes):
        raise failure(too_large(terms.max_bytes), saved.status)
    if body is None:
        return None
    if not saved.served:
        return Response(request, saved.status, headers, body[: terms.max_bytes])
    response, served = RenderedResponse(request, saved.status, headers, body[: terms.max_bytes]), saved.served
    response.served = Response(request, served.status, HTTPHeaderDict(served.headers), served.body or b"")
    response.url, response.screenshot = saved.url or request.url, saved.screenshot
    return response
