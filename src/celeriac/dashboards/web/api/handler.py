"""Turns a request into a call of a route's function, and what that returns or raises into an answer."""

import asyncio
import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import orjson
from tornado.iostream import StreamClosedError
from tornado.routing import URLSpec
from tornado.web import HTTPError, RequestHandler, stream_request_body, url

from ....crawler.control.catalogue import find
from ....settings.errors import BadInput, Error, NotFound, Trimmed, Unavailable
from ....settings.secrets import redact
from ..base import Handler
from ..guard import is_foreign
from . import ROUTES
from .openapi import document
from .route import CsvFile, Route

MAX_BODY_BYTES = 16 << 20

_STATUSES = {BadInput: 400, NotFound: 404, Trimmed: 410, Unavailable: 503}
_PIECE = 1 << 16


def _refusal(status: int, why: str) -> HTTPError:
    return HTTPError(status, "%s", why)


@stream_request_body
class ApiHandler(Handler):
    """Answers one path. It takes the body in pieces, so that no more than the limit is ever kept."""

    def initialize(self, routes: dict[str, Route]) -> None:
        self._routes = routes
        self._body = bytearray()

    def data_received(self, chunk: bytes) -> None:
        # The rest is read and dropped, since a client that is cut off while it sends never sees the answer.
        if len(self._body) <= MAX_BODY_BYTES:
            self._body += chunk

    def check_xsrf_cookie(self) -> None:
        """Does nothing, since `_check_access` does this once the body has come."""

    async def get(self, name: str = "") -> None:
        self._check_access()
        route = self._route()
        try:
            answer = await asyncio.to_thread(self._call, route, name)
        except Error as error:
            status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 409)
            raise _refusal(status, redact(str(error))) from None
        self.set_status(route.status)
        if isinstance(answer, CsvFile):
            await self._send_file(answer)
        else:
            self._send_json(answer)

    post = put = patch = delete = get

    def _check_access(self) -> None:
        options = self.application.options
        if is_foreign(self.request):
            raise _refusal(403, "the request came from another site")
        if not (options.basic_auth or options.auth or self.unauthenticated_api or self._is_from_page()):
            raise _refusal(401, "the API needs a login: start Flower with --basic-auth or FLOWER_BASIC_AUTH")
        if not self.current_user:
            raise HTTPError(401)
        # OAuth's login is a cookie, which a browser sends by itself.
        if self.request.method != "GET" and options.auth and not self._is_from_page():
            raise _refusal(403, "the request lacks the page's token; reload the page")

    def _is_from_page(self) -> bool:
        with suppress(HTTPError):
            RequestHandler.check_xsrf_cookie(self)
            return True
        return False

    def _route(self) -> Route:
        if not self._routes:
            raise _refusal(404, "there is no such route; in a name, write / as %2F")
        if not (route := self._routes.get(self.request.method)):
            raise _refusal(405, f"this route takes {' or '.join(self._routes)}")
        if route.method != "GET" and self.application.options.read_only:
            raise _refusal(403, "Flower is read-only")
        return route

    def _call(self, route: Route, name: str) -> object:
        types = route.types
        query = {key: value for key in self.request.query_arguments if (value := self.get_query_argument(key))}
        body = self._read_body() if route.method != "GET" else {}
        known = {"board": self.board, "name": name, "read_only": self.application.options.read_only}
        for part, values in (("query", query), ("body", body)):
            if part in types:
                known[part] = types[part].check(values)
            elif values:
                raise BadInput(f"this route takes no {part}, but was given {next(iter(values))!r:.80}")
        if "crawl" in types:
            known["crawl"] = find(self.board.redis, name)
        return route.function(**{key: value for key, value in known.items() if key in types})

    def _read_body(self) -> dict[str, Any]:
        if len(self._body) > MAX_BODY_BYTES:
            raise _refusal(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB; send more seeds to /add")
        # Any page can make a browser send a form or plain text, but only Flower's own can send JSON.
        kind = self.request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if kind != "application/json" and (kind or self._body):
            raise _refusal(415, "send the body as JSON, with the header Content-Type: application/json")
        try:
            body = orjson.loads(self._body.decode(json.detect_encoding(self._body)) or "{}")
        except ValueError as error:
            raise BadInput(f"the body is no JSON: {error}") from None
        if not isinstance(body, dict):
            raise BadInput('the body must be a JSON object, such as {"seeds": ["https://example.org/"]}')
        return body

    def _send_json(self, answer: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE))

    async def _send_file(self, answer: CsvFile) -> None:
        with answer.file as file, suppress(StreamClosedError):
            self.set_header("Content-Type", "text/csv; charset=utf-8")
            self.set_header("Content-Length", file.tell())
            self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{quote(answer.name, safe='')}")
            file.seek(0)
            while piece := file.read(_PIECE):
                self.write(piece)
                await self.flush()

    def log_exception(self, kind: Any, error: Any, traceback: Any) -> None:
        """Leaves a refusal to the access log, since the page asks again each second."""
        if not isinstance(error, HTTPError):
            super().log_exception(kind, error, traceback)

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        why = error.get_message() if isinstance(error, HTTPError) else "celeriac failed; Flower's log has the traceback"
        if status_code == 401 and self.application.options.basic_auth:
            self.set_header("WWW-Authenticate", 'Basic realm="flower"')
        if status_code == 405:
            self.set_header("Allow", ", ".join(self._routes))
        self._send_json({"error": why or ("the login is missing or wrong" if status_code == 401 else self._reason)})


def api_urls(url_prefix: str | None) -> list[URLSpec]:
    by_path: dict[str, dict[str, Route]] = {}
    for route in [*ROUTES, Route("GET", "/api/openapi.json", lambda: document(url_prefix), 200)]:
        by_path.setdefault(route.path.replace(".", r"\.").format(name="([^/]+)"), {})[route.method] = route
    by_path["/api/(?:crawls|schedules)/.*"] = {}
    return [url(path, ApiHandler, {"routes": routes}) for path, routes in by_path.items()]
