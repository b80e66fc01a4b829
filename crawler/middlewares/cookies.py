"""Sends and keeps cookies, in jars that the fleet shares."""

from ..fetching.cookies import cookie_changes, cookie_header
from ..fetching.headers import merge_cookies
from ..frontier.jars import Jars, LocalJars
from ..request import Request
from ..response import Response
from .chain import Send


class Cookies:
    """For one request to `domain`, whose jars are at `version`."""

    def __init__(self, jars: Jars | LocalJars, domain: str, version: int) -> None:
        self._jars = jars
        self._domain = domain
        self.version = version

    def __call__(self, request: Request, send: Send, spider: object) -> Response:
        name = request.jar or ""
        jar = self._jars.read(self._domain, name, self.version)
        if header := cookie_header(jar, request.url):
            request.headers["Cookie"] = merge_cookies(header, request.headers.get("Cookie", ""))
        response = send(request)
        if values := response.headers.getlist("Set-Cookie"):
            changes = {key: new for key, new in cookie_changes(request.url, values).items() if jar.get(key) != new}
            if changes:
                self.version = self._jars.change(self._domain, name, changes)
        return response
