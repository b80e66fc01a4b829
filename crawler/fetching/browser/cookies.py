"""Carries cookies from the crawl's jar into the browser, and what the page has changed back again."""

import time
from collections.abc import Iterator, Mapping

from ...response import Response
from ..cookies import cookie_changes, cookies_in
from ..endpoints import locate
from .channel import Message


def for_browser(jar: Mapping[str, str]) -> list[Message]:
    """Returns a jar's cookies in Playwright's form."""
    cookies = []
    for cookie in cookies_in(jar):
        # A jar holds a server's bytes as Latin-1, and Chromium takes text.
        name, equals, value = cookie.pair.encode("latin-1", "replace").decode(errors="replace").partition("=")
        place = {"domain": "." * (not cookie.host_only) + cookie.domain, "path": cookie.path, "secure": cookie.secure}
        if equals and (cookie.expires is None or cookie.expires > time.time()):
            cookies.append({"name": name, "value": value, "expires": cookie.expires or -1, **place})
    return cookies


def changed_cookies(source: Response, before: list[Message], after: list[Message]) -> Iterator[str]:
    """Yields a Set-Cookie header for each cookie that the browser has set or lost, beyond those of the document."""
    url, host = source.url, locate(source.url)[0].host
    served = cookie_changes(url, source.headers.getlist("Set-Cookie"))
    pairs = {cookie.pair for cookie in cookies_in({key: cookie for key, cookie in served.items() if cookie})}
    old, new = ({_key(each): each for each in some if _is_for(host, each)} for some in (before, after))
    for key, cookie in new.items():
        if _pair(cookie) not in pairs if key in served else key not in old or _pair(cookie) != _pair(old[key]):
            life = "" if cookie["expires"] < 0 else f"; Max-Age={max(1, round(cookie['expires'] - time.time()))}"
            yield _header(cookie) + life
    for key in old.keys() - new.keys() - served.keys():
        yield _header(old[key] | {"value": ""}) + "; Max-Age=0"


def _is_for(host: str, cookie: Message) -> bool:
    """A response can set no other cookie, so one for a sibling host alone is lost."""
    domain: str = cookie["domain"]
    return f".{host}".endswith(domain) if domain.startswith(".") else host == domain.strip("[]")


def _key(cookie: Message) -> str:
    return f"{cookie['domain']};{cookie['path']};{cookie['name']}"


def _pair(cookie: Message) -> str:
    return f"{cookie['name']}={cookie['value']}".encode(errors="replace").decode("latin-1")


def _header(cookie: Message) -> str:
    domain = f"; Domain={cookie['domain']}" if cookie["domain"].startswith(".") else ""
    return f"{_pair(cookie)}; Path={cookie['path']}{domain}" + ("; Secure" if cookie["secure"] else "")
