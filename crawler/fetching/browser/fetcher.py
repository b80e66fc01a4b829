"""A fetcher that runs a page's scripts.

Chromium has no network of its own. The http fetcher gets the page and all that the page asks for, so the guard, the
header check, the caps, the proxy and the CA bundle are the same code for both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from urllib3 import HTTPHeaderDict

from ....settings.actions import describe_action
from ....settings.secrets import fill, redact
from ...parsing.media import is_html
from ...request import Request
from ...response import Response
from ..deadline import Deadline
from ..failures import failure, too_large
from ..http import HttpFetcher
from ..protocol import FetchError, FetcherSetup, RenderedResponse, Terms
from .channel import Channel, Message
from .chromium import find_chromium
from .cookies import changed_cookies, for_browser
from .pacing import MustWait
from .process import RendererProcess
from .resources import LedAstray, Resources, as_message
from .shared import SharedFiles


def can_draw(source: Response) -> bool:
    return bool(source.body and source.content_type and is_html(source.headers)) and not 300 <= source.status < 400


def actions_for(request: Request, terms: Terms) -> Sequence[Mapping[str, Any]]:
    return terms.drawing.actions if request.actions is None else request.actions


class BrowserFetcher:
    def __init__(self, setup: FetcherSetup) -> None:
        self._http = HttpFetcher(replace(setup, session=None))
        self._renderer = RendererProcess(find_chromium())
        self._shared = SharedFiles()

    def fetch(self, request: Request, terms: Terms) -> Response:
        deadline = Deadline(terms.timeout)
        source = self._http.fetch(request, terms)
        return self.draw(source, terms, deadline) if can_draw(source) else source

    def draw(self, source: Response, terms: Terms, deadline: Deadline) -> RenderedResponse:
        """Draws a page that has been fetched."""
        try:
            # The time that Chromium takes to start is not the page's.
            left = deadline.left()
            with self._renderer.connect() as sock:
                deadline.extend_to(left)
                channel = Channel(sock, deadline)
                with Resources(self._http, self._shared, source, channel, terms) as resources:
                    outcome = _render(channel, resources, source, terms)
            response = _response(source, resources.document, outcome, terms)
            response.loaded = tuple(resources.loaded)
            return response
        except FetchError as error:
            raise failure(error, source.status) from None
        except MustWait as wait:
            # The crawl then slows down and asks again, as if the page itself had been refused.
            refusal = RenderedResponse(source.request, 429, {"Retry-After": str(wait.seconds)})
            refusal.served = source
            return refusal

    def close(self) -> None:
        self._renderer.close()
        self._http.close()


def _render(channel: Channel, resources: Resources, source: Response, terms: Terms) -> Message:
    # An error page has none of the elements that the actions are about, and its status says more.
    actions, step = actions_for(source.request, terms) if source.status < 400 else (), None
    job = {
        "url": source.url,
        "document": as_message(source),
        "user_agent": source.request.headers.get("User-Agent"),
        "cookies": for_browser(terms.drawing.jar()),
        "actions": [{**each, "value": fill(each.get("value", ""))} for each in actions],
        "screenshot": terms.drawing.screenshot,
        "seconds": channel.deadline.left(),
        "max_bytes": terms.max_bytes,
    }
    try:
        channel.send(job)
        while "url" in (message := channel.receive()) or "action" in message:
            if "url" in message:
                resources.supply(message)
            else:
                step = message["action"]
        if "error" not in message:
            return message
        error = FetchError("bad-response", f"the browser could not draw the page: {message['error']}")
        why = message["error"]
    except LedAstray as astray:
        error, why = FetchError("action", f"an action failed: {astray}"), str(astray)
    except (TimeoutError, FetchError) as trouble:
        if isinstance(trouble, FetchError) and trouble.reason != "timeout":
            raise
        error, why = channel.deadline.error(), f"it had not ended when the page's {terms.timeout:g} s were over"
    except OSError:
        raise FetchError("connection", "the browser died while it drew the page") from None
    if step is not None:
        error = FetchError("action", redact(f"action {step + 1}, {describe_action(actions[step])}, failed: {why}"))
    raise error


def _response(source: Response, document: Response, outcome: Message, terms: Terms) -> RenderedResponse:
    if "location" in outcome:
        response = RenderedResponse(source.request, 302, HTTPHeaderDict({"Location": outcome["location"]}))
    else:
        if len(outcome["html"]) > terms.max_bytes and not terms.truncate:
            raise too_large(terms.max_bytes)
        headers = document.headers.copy()
        for name in ("Content-Length", "Content-Encoding", "Transfer-Encoding", "Set-Cookie"):
            headers.discard(name)
        headers["Content-Type"] = f"{document.content_type or 'text/html'}; charset=utf-8"
        response = RenderedResponse(source.request, document.status, headers, outcome["html"][: terms.max_bytes])
        response.url, response.screenshot = document.url, outcome["screenshot"]
    for cookie in (*source.headers.getlist("Set-Cookie"), *changed_cookies(source, *outcome["cookies"])):
        response.headers.add("Set-Cookie", cookie)
    response.served = document
    return response
