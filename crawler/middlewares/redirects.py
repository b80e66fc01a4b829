"""Where a redirect leads, and what it makes of a request."""

import re

from ..request import Request, copy_of
from ..response import Response
from ..urls.resolve import host_port, location, split

REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Services call their credentials what they like, as in X-Api-Key or Private-Token. Host would name the wrong server.
_FOR_ONE_ORIGIN = re.compile(r"auth|cookie|token|key|secret|session|passw|credential|signature|[cx]srf|jwt|^host$")


def redirect_target(response: Response) -> str | None:
    """Returns the URL that a response redirects to, or None if it is no redirect to an http or https URL."""
    written = response.headers.getlist("Location") if response.status in REDIRECTS else []
    return location(written[0], response.url) if written else None


def redirected(request: Request, status: int, url: str) -> Request:
    """Returns the request that a browser would make next. Credentials do not go to another origin."""
    after = copy_of(request)
    after.url, after.cookies = url, {}  # its cookies are in the jar by now
    if (status == 303 and request.method != "HEAD") or (status in (301, 302) and request.method == "POST"):
        after.method, after.body = "GET", None
    was, now = split(request.url)[0], split(url)[0]
    is_upgrade = host_port(was)[1] == 80 and host_port(now) == (host_port(was)[0], 443)
    for name in map(str.lower, list(after.headers)):
        is_about_lost_body = name.startswith("content-") and after.body is None
        if is_about_lost_body or (was != now and not is_upgrade and _FOR_ONE_ORIGIN.search(name)):
            del after.headers[name]
    return after
