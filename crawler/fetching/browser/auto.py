"""A fetcher that gets each page over HTTP, and has the browser draw only those that need it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...parsing.main_part import has_much_text, is_shell
from ...parsing.tags import new_tree
from ...request import Request
from ...response import Response
from ..deadline import Deadline
from ..http import HttpFetcher
from ..protocol import FetcherSetup, Terms
from .fetcher import BrowserFetcher, actions_for, can_draw

_SCRIPT = re.compile(r"<script|<SCRIPT")
_MOUNTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, app-root, [ng-view], [ui-view], router-outlet"
_SIGNS = re.compile(r"id=.?(?:root|app|svelte|__)|app-root|-view|router-|<noscript|document\.write|innerHTML|fetch\(")
_WRITES = re.compile(r"document\.write|\.innerHTML\s*\+?=|fetch\(")
_NOT_CONTENT = "head, nav, header, footer, aside, script, style, noscript, template, svg"
_LITTLE_TEXT, _SOME_TEXT = 200, 1000


class AutoFetcher:
    def __init__(self, setup: FetcherSetup) -> None:
        self._http = HttpFetcher(setup)
        self._browser = BrowserFetcher(setup)

    def fetch(self, request: Request, terms: Terms) -> Response:
        deadline = Deadline(terms.timeout)
        source = self._http.fetch(request, terms)
        if not (can_draw(source) and _needs_browser(source, terms)):
            return source
        response = self._browser.draw(source, terms, deadline)
        # They stand for the shell, so a refresh that sent them would miss what its scripts fill in.
        for name in ("ETag", "Last-Modified"):
            response.headers.discard(name)
        return response

    def close(self) -> None:
        self._browser.close()
        self._http.close()


def _needs_browser(source: Response, terms: Terms) -> bool:
    if terms.drawing.screenshot or source.request.actions or "#" in source.url:
        return True
    actions = actions_for(source.request, terms)
    return is_filled_by_scripts(source.text) or (bool(actions) and has_work_for(actions, source.text))


def is_filled_by_scripts(html: str) -> bool:
    """Tells whether a page is an empty shell, or has little text and a sign that its scripts bring more."""
    if not _SCRIPT.search(html) or has_much_text(html):
        return False
    if is_shell(html):
        return True
    if not _SIGNS.search(html) or (tree := new_tree(html)) is None:
        return False
    writes = any(_WRITES.search(each.text) for each in tree.select("script"))
    pleads = any("javascript" in each.text.lower() for each in tree.select("noscript"))
    has_empty_mount = any(not (each.text.strip() or each.select("a, img")) for each in tree.select(_MOUNTS))
    tree.remove(_NOT_CONTENT)
    letters = sum(len(word) for body in tree.select("body") for word in body.text.split())
    return letters <= _SOME_TEXT if has_empty_mount else letters <= _LITTLE_TEXT and (writes or pleads)


def has_work_for(actions: Sequence[Mapping[str, Any]], html: str) -> bool:
    """Tells whether any of the actions would do something to the page as the server sent it."""
    if (tree := new_tree(html)) is None:
        return True
    return any(
        not tree.select(each["wait_for"]) if "wait_for" in each else "repeat" not in each or tree.select(each["click"])
        for each in actions
    )
