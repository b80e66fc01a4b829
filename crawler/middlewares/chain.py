"""Puts middlewares around a `send`."""

from collections.abc import Sequence
from functools import partial

from celeriac.crawler.request import Request
from celeriac.crawler.response import Response
from celeriac.crawler.spider import Middleware, Send, Spider
from celeriac.settings.errors import BadInput


def _step(middleware: Middleware, send: Send, spider: Spider, request: Request) -> Response:
    response = middleware(request, send, spider)
    if not isinstance(response, Response):
        name = getattr(middleware, "__name__", type(middleware).__name__)
        raise BadInput(f"middleware {name} returned {response!r:.60}; it must return send(request), or a Response")
    return response


def through(middlewares: Sequence[Middleware], send: Send, spider: Spider) -> Send:
    """The first is the outermost."""
    for middleware in reversed(middlewares):
        send = partial(_step, middleware, send, spider)
    return send
