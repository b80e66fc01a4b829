"""Puts middlewares around a `send`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...settings.errors import BadInput
from ..common.exceptions import calls_user_code, defined_at
from ..common.hook_timer import timed, untimed
from ..request import Request
from ..response import Response

Send = Callable[[Request], Response]
"""Passes a request on to the next middleware, and in the end to the fetcher."""
Middleware = Callable[[Request, Send, Any], Response]


@calls_user_code
def _step(middleware: Middleware, send: Send, spider: object, request: Request) -> Response:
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


def through(middlewares: Sequence[Middleware], send: Send, spider: object) -> Send:
    """Returns a `send` that goes through the middlewares first. The first of them is the outermost."""
    is_timed = bool(getattr(spider, "middlewares", None))
    if is_timed:
        send = partial(_send_untimed, send)
    for middleware in reversed(middlewares):
        send = partial(_step, middleware, send, spider)
    return partial(timed, send) if is_timed else send


def _send_untimed(send: Send, request: Request) -> Response:
    with untimed():
        return send(request)
