"""Keeps other sites' pages away from Flower, which checks for none of this unless it has a login."""

from urllib.parse import urlsplit

from tornado.httputil import HTTPServerRequest
from tornado.web import RequestHandler

from .options import is_loopback


def refusal(request: HTTPServerRequest, only_local_names: bool) -> str | None:
    # A site can point its own name at 127.0.0.1, and the browser then takes Flower for part of that site.
    if only_local_names and not is_loopback(request.host_name):
        return "With no login, Flower answers only as localhost or a loopback address. Start it with --basic-auth."
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return None
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_foreign = site != "same-origin" if site else origin is not None and urlsplit(origin).netloc != request.host
    return "The request came from another site. Behind a proxy, pass the Host header on." if is_foreign else None


class Refuse(RequestHandler):
    def initialize(self, why: str) -> None:
        self._why = why

    def check_xsrf_cookie(self) -> None:
        """It would refuse first, and not say why."""

    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self._why)
