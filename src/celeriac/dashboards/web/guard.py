"""Keeps other sites' pages away from Flower, which checks for none of this unless it has a login."""

import base64
from contextlib import suppress

from tornado.httputil import HTTPServerRequest
from tornado.web import RequestHandler

from .options import is_loopback


def refusal(request: HTTPServerRequest, only_local_names: bool) -> str | None:
    # A site can point its own name at 127.0.0.1, and the browser then takes Flower for part of that site.
    if only_local_names and not is_loopback(request.host_name):
        return "With no login, Flower answers only as localhost or a loopback address. Start it with --basic-auth."
    if request.method not in ("GET", "HEAD", "OPTIONS") and is_foreign(request):
        return "The request came from another site. Behind a proxy, pass the Host header on."
    return None


def is_foreign(request: HTTPServerRequest) -> bool:
    """Tells whether a browser says that another site's page caused the request."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site:
        return site not in ("same-origin", "none")
    return origin is not None and origin.partition("://")[2] != request.host


def drop_unreadable_login(request: HTTPServerRequest) -> None:
    """Removes a basic login that is not ASCII. It cannot be right, and Flower's comparison would raise on it."""
    with suppress(ValueError):
        _, login = request.headers.get("Authorization", "").split()
        if not base64.b64decode(login.encode()).decode().isascii():
            del request.headers["Authorization"]


class Refuse(RequestHandler):
    def initialize(self, why: str) -> None:
        self._why = why

    def check_xsrf_cookie(self) -> None:
        """It would refuse first, and not say why."""

    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish({"error": self._why} if "/api/" in self.request.path else self._why)
