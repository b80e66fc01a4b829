"""The Crawls page: two documents, and the JSON that keeps them current. That JSON is theirs alone, and no API."""

import asyncio
import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flower.views import BaseHandler
from tornado.routing import URLSpec
from tornado.web import HTTPError, RequestHandler, StaticFileHandler, authenticated, url

from ...crawler.control.catalogue import find
from ...settings.errors import BadInput, Error, NotFound
from ..board import Board
from ..domains import ORDERS, page_of

_ASSETS = str(Path(__file__).with_name("assets"))
_DOMAINS = 25
_DECISIONS = 6
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def _http_status(error: Error) -> int:
    return 404 if isinstance(error, NotFound) else 400 if isinstance(error, BadInput) else 503


class _Handler(BaseHandler):  # type: ignore[misc]
    @property
    def board(self) -> Board:
        board: Board = self.application.board
        return board

    def set_default_headers(self) -> None:
        """Flower's would let any site read these, under FLOWER_UNAUTHENTICATED_API."""
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")

    def check_xsrf_cookie(self) -> None:
        """Flower's asks for the token only under OAuth."""
        RequestHandler.check_xsrf_cookie(self)

    def word(self, name: str, default: str = "") -> str:
        return str(self.get_argument(name, default, escape=False))

    def asset(self, name: str) -> str:
        version = StaticFileHandler.get_version({"static_path": _ASSETS}, name)
        return f"{self.reverse_url('crawls-asset', name)}?v={version}"

    async def answer(self, read: Callable[[], dict[str, Any]]) -> None:
        try:
            body = await asyncio.to_thread(read)
        except Error as error:
            self.set_status(_http_status(error))
            body = {"error": str(error)}
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(body, default=dataclasses.asdict))


class ListPage(_Handler):
    @authenticated
    def get(self) -> None:
        self.render("crawls.html")


class CrawlPage(_Handler):
    @authenticated
    async def get(self, name_or_id: str) -> None:
        try:
            crawl = await asyncio.to_thread(find, self.board.redis, name_or_id)
        except Error as error:
            raise HTTPError(_http_status(error), "%s", str(error)) from None
        self.render("crawl.html", crawl=crawl, read_only=self.application.options.read_only)


class ListData(_Handler):
    @authenticated
    async def get(self) -> None:
        await self.answer(
            lambda: self.board.crawls(self.word("containing"))._asdict() | {"workers": self.board.fleet.get().workers}
        )


class CrawlData(_Handler):
    @authenticated
    async def get(self, crawl_id: str, part: str) -> None:
        read = {"status": self._status, "domains": self._domains, "explain": self._explain}[part]
        await self.answer(lambda: read(crawl_id))

    def _status(self, crawl_id: str) -> dict[str, Any]:
        watch, fleet = self.board.watch(crawl_id), self.board.fleet.get()
        snapshot, history = watch.hub.latest(), watch.hub.history()
        return {
            "status": snapshot.status,
            "rate": snapshot.rate,
            "history": [(round(each.at - history[-1].at, 1), round(each.rate, 2), each.queued) for each in history],
            "items": watch.items.get(),
            "failures": watch.failures.get(),
            "workers": fleet.workers,
            "decisions": fleet.decisions[::-1][:_DECISIONS],
        }

    def _domains(self, crawl_id: str) -> dict[str, Any]:
        if (order := self.word("order", "activity")) not in ORDERS:
            raise BadInput(f"domains cannot be ordered by {order!r}")
        return page_of(self.board.watch(crawl_id).domains.get(), _DOMAINS, order, self.word("containing"))._asdict()

    def _explain(self, crawl_id: str) -> dict[str, Any]:
        return dataclasses.asdict(find(self.board.redis, crawl_id).explain(self.word("url")))


class CrawlCommand(_Handler):
    @authenticated
    async def post(self, crawl_id: str, verb: str) -> None:
        if self.application.options.read_only:
            raise HTTPError(403, "Flower is read-only")
        await self.answer(lambda: self._obey(crawl_id, verb))

    def _obey(self, crawl_id: str, verb: str) -> dict[str, Any]:
        crawl = find(self.board.redis, crawl_id)
        queued = crawl.retry(self.word("reason") or None) if verb == "retry" else getattr(crawl, verb)()
        snapshot = self.board.watch(crawl.id).refresh()
        return {"status": snapshot.status, "queued": queued}


def routes() -> list[URLSpec]:
    return [
        url("/crawls", ListPage, name="crawls"),
        url("/crawls/assets/(.+)", StaticFileHandler, {"path": _ASSETS}, name="crawls-asset"),
        url("/crawls/data/", ListData),
        url("/crawls/data/([0-9a-zA-Z]+)/(status|domains|explain)", CrawlData),
        url("/crawls/data/([0-9a-zA-Z]+)/(pause|resume|stop|retry)", CrawlCommand),
        url("/crawls/([^/]+)", CrawlPage),
    ]
