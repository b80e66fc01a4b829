"""Sets Flower up on the fleet's Celery app, and runs it."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flower import command, urls
from flower.app import Flower
from flower.views.monitor import Healthcheck
from tornado.httputil import HTTPServerRequest
from tornado.options import options as flower_options
from tornado.web import RedirectHandler, url

from ...crawler.reports.telemetry import INTERVAL
from ...settings.errors import BadInput, Error
from ...tasks.app import App
from ..board import Board
from .api.handler import api_urls
from .broker import BrokerView
from .guard import Refuse, drop_unreadable_login, refusal
from .loader import Templates
from .metrics import Metrics
from .old_routes import old_urls
from .options import FlowerOptions, is_loopback
from .pages import page_urls

_MAX_TASKS = 10_000
"""Flower keeps about 3 KB for each, and by itself up to 100,000."""


def _has_login() -> bool:
    return bool(flower_options.basic_auth or flower_options.auth)


def configure(chosen: FlowerOptions) -> None:
    """Flower keeps its options in a global. A `flowerconfig.py` that lies about is the host application's."""
    flower_options.max_tasks = _MAX_TASKS
    for name in filter(command.is_flower_envvar, list(os.environ)):
        if not os.environ[name] or name.removeprefix("FLOWER_").lower() in FlowerOptions.model_fields:
            del os.environ[name]
    try:
        if conf := os.environ.get("FLOWER_CONF"):
            flower_options.parse_config_file(conf, final=False)
        command.apply_env_options()
    except OSError as error:
        raise BadInput(f"FLOWER_CONF: cannot read {conf}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"a FLOWER_ variable is wrong: {error}") from None
    for option, choice in chosen.model_dump(exclude_unset=True).items():
        setattr(flower_options, option, choice.split(",") if option == "basic_auth" else choice)
    if not all(login.isascii() for login in flower_options.basic_auth or ()):
        raise BadInput("FLOWER_CONF: Flower can check only a login that is in ASCII")
    flower_options.address = flower_options.address or chosen.address
    if not is_loopback(flower_options.address) and not _has_login():
        raise BadInput(
            f"on {flower_options.address}, anyone could control the fleet; give --basic-auth or FLOWER_BASIC_AUTH too"
        )
    command.extract_settings()
    command.setup_logging()


class CrawlFlower(Flower):  # type: ignore[misc]
    def __init__(self, app: App) -> None:
        ours = [*api_urls(flower_options.url_prefix), *old_urls(), *page_urls()]
        ours += [url("/metrics", Metrics), url("/broker", BrokerView, name="broker")]
        # Flower has no public way to add a page.
        urls.handlers[:] = [*ours, *(each for each in urls.handlers if getattr(each, "name", None) != "broker")]
        templates = Templates(urls.settings["template_path"])
        super().__init__(capp=app, options=flower_options, template_loader=templates, **urls.settings)
        self.board = Board(app.redis)

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        # A container's health check need not know the URL prefix.
        if request.path == "/healthcheck":
            return self.get_handler_delegate(request, Healthcheck)
        if why := refusal(request, only_local_names=not _has_login() and not self.options.unix_socket):
            return self.get_handler_delegate(request, Refuse, {"why": why})
        crawls = self.reverse_url("crawls")
        if request.path in (crawls.removesuffix("/crawls"), f"{crawls}/"):
            return self.get_handler_delegate(request, RedirectHandler, {"url": crawls, "permanent": False})
        drop_unreadable_login(request)
        return super().find_handler(request, **kwargs)

    def open(self) -> str:
        """Starts to listen, and returns where."""
        options = self.options
        try:
            port = self.start_http_server()
        except OSError as error:
            place = options.unix_socket or f"{options.address}, port {options.port}"
            raise Error(f"cannot listen on {place}: {error.strerror}") from None
        host = f"[{options.address}]" if ":" in options.address else options.address
        path = self.reverse_url("crawls")
        return str(options.unix_socket or f"http{'s' * bool(self.ssl_options)}://{host}:{port}{path}")


def serve(app: App, on_ready: Callable[[str], None], goes_on: Callable[[], bool]) -> None:
    """Until SIGINT or SIGTERM, or until `goes_on` says no."""

    async def run() -> None:
        flower, ending = CrawlFlower(app), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
        on_ready(flower.open())
        flower.events.start()
        flower.update_workers()
        while not ending.is_set() and goes_on():
            # An outage shows on the page, and in `celeriac_up`.
            with suppress(Error):
                await asyncio.to_thread(flower.board.sample)
            await asyncio.sleep(INTERVAL)
        flower.events.stop()

    asyncio.run(run())
