"""Sends and keeps cookies, in jars that the fleet shares, and shows them to the spider."""

from collections.abc import Callable, Iterator, MutableMapping
from functools import partial

from ..fetching.cookies import assignments, cookie_changes, cookie_header, cookie_values
from ..fetching.headers import merge_cookies
from ..frontier.jars import Jars, LocalJars, merged
from ..request import Request, check_cookie
from ..response import Response, give_jar
from .chain import Send


class Cookies:
    """Adds the jar's cookies to one request, and puts those of its response in the jar if `may_keep` allows that.

    The jars of `domain` must be read at `version` or later.
    """

    def __init__(
        self, jars: Jars | LocalJars, domain: str, version: int, may_keep: Callable[[], bool] | None = None
    ) -> None:
        self._jars = jars
        self._domain = domain
        self._may_keep = may_keep
        self.version = version

    def __call__(self, request: Request, send: Send, spider: object) -> Response:
        name = request.jar or ""
        jar = self._jars.read(self._domain, name, self.version)
        if request.cookies:
            given = assignments(jar, request.url, request.cookies)
            self._change(name, jar, given)
            jar = merged(jar, given)
        if header := cookie_header(jar, request.url):
            request.headers["Cookie"] = merge_cookies(header, request.headers.get("Cookie", ""))
        response = send(request)
        if values := response.headers.getlist("Set-Cookie"):
            self._change(name, jar, cookie_changes(request.url, values))
        attach_jar(response, self._jars, self._domain)
        return response

    def _change(self, name: str, jar: dict[str, str], changes: dict[str, str | None]) -> None:
        changes = {key: new for key, new in changes.items() if jar.get(key) != new}
        if changes and (self._may_keep is None or self._may_keep()):
            self.version = self._jars.change(self._domain, name, changes)


def attach_jar(response: Response, jars: Jars | LocalJars, domain: str) -> None:
    """Makes the response's `cookies` a view of its request's jar."""
    give_jar(response, partial(JarView, jars, domain))


class JarView(MutableMapping[str, str]):
    """The cookies that a jar has for a response's URL. It reads the jar once, and writes each change through."""

    def __init__(self, jars: Jars | LocalJars, domain: str, response: Response) -> None:
        self._change = partial(jars.change, domain, name := response.request.jar or "")
        self._url = response.url
        # Other responses may have set the same names since, and the spider means those of this one.
        own = cookie_changes(response.url, response.headers.getlist("Set-Cookie"))
        self._jar = merged(jars.latest(domain, name), own)

    def _values(self) -> dict[str, str]:
        return cookie_values(self._jar, self._url)

    def _assign(self, name: str, value: str | None) -> None:
        self._change(changes := assignments(self._jar, self._url, {name: value}))
        self._jar = merged(self._jar, changes)

    def __getitem__(self, name: str) -> str:
        return self._values()[name]

    def __setitem__(self, name: str, value: str) -> None:
        check_cookie(name, value)
        self._assign(name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._assign(name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __repr__(self) -> str:
        return repr(self._values())
