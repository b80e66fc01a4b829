"""Puts middlewares around a `send`."""

from collections.abc import Sequence
from functools import partial

from ...settings.errors import BadInput
from ..common.exceptions import defined_at
from ..request import Request
from ..response import Response
from ..spider import Middleware, Send, Spider


def _step(middleware: Middleware, send: Send, spider: Spider, request: Request) -> Response:
    is_used = False

    def send_once(request: Request) -> Response:
        nonlocal is_used
        if is_used:
            raise BadInput("a middleware's send works once; raise celeriac.Retry() to ask for the page again")
        is_used = True
        return send(request)

    response = middleware(request, send_once, spider)
    if not isinstance(response, Response):
        name = getattr(middleware, "__name__", type(middleware).__name__)
        advice = f"it must return send(request), or a Response{defined_at(middleware)}"
        raise BadInput(f"middleware {name} returned {response!r:.60}; {advice}")
    return response


def through(middlewares: Sequence[Middleware], send: Send, spider: Spider) -> Send:
    """The first is the outermost."""
    for middleware in reversed(middlewares):
        send = partial(_step, middleware, send, spider)
    return send
