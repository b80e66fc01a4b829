"""Hash routes: fragments such as `#/a` and `#!/a`, by which a page's script shows another page."""

from ada_url import join_url

from .resolve import resolve

_MARKS = ("/", "!/")


def route_in(href: str) -> str:
    """Returns a link's route with its `#`, escaped as a browser does, or nothing. `#/` is the page itself."""
    fragment = href.strip().partition("#")[2]
    if not fragment.startswith(_MARKS) or fragment in _MARKS:
        return ""
    return join_url("about:blank", "#" + fragment.encode(errors="replace").decode()).removeprefix("about:blank")


def without_route(url: str) -> str:
    return url.partition("#")[0]


def resolve_with_route(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Works like `resolve`, but keeps a fragment that is a route."""
    url = resolve(href, base, encoding)
    return url and url + route_in(href)
