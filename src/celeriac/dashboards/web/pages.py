"""The Crawls page's two documents. Their scripts get all else from the API."""

import asyncio
from pathlib import Path

from tornado.routing import URLSpec
from tornado.web import HTTPError, StaticFileHandler, authenticated, url

from ...crawler.control.catalogue import find
from ...settings.errors import Error, NotFound
from .base import Handler

_ASSETS = str(Path(__file__).with_name("assets"))


class _Page(Handler):
    def asset(self, name: str) -> str:
        version = StaticFileHandler.get_version({"static_path": _ASSETS}, name)
        return f"{self.reverse_url('crawls-asset', name)}?v={version}"


class ListPage(_Page):
    @authenticated
    def get(self) -> None:
        self.render("crawls.html", read_only=self.application.options.read_only)


class CrawlPage(_Page):
    @authenticated
    async def get(self, name_or_id: str) -> None:
        try:
            crawl = await asyncio.to_thread(find, self.board.redis, name_or_id)
        except Error as error:
            raise HTTPError(404 if isinstance(error, NotFound) else 503, "%s", str(error)) from None
        self.render("crawl.html", crawl=crawl, read_only=self.application.options.read_only)


def page_urls() -> list[URLSpec]:
    return [
        url("/crawls", ListPage, name="crawls"),
        url("/crawls/assets/(.+)", StaticFileHandler, {"path": _ASSETS}, name="crawls-asset"),
        url("/crawls/([^/]+)", CrawlPage),
    ]
