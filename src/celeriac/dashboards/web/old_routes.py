"""The routes under /crawls/data/, which the first release's page used. They stay for scripts that call them."""

import asyncio
import dataclasses
import json
from collections.abc import Callable
from typing import Any

from tornado.routing import URLSpec
from tornado.web import HTTPError, RequestHandler, authenticated, url

from ...crawler.control.catalogue import find
from ...crawler.control.crawl import Crawl
from ...settings.errors import BadInput, Error, NotFound
from ..domains import ORDERS, page_of
from .api.dashboard import get_activity
from .base import Handler

_DOMAINS = 25
_DECISIONS = 6


class _Data(Handler):
    def check_xsrf_cookie(self) -> None:
        """Flower's asks for the token only under OAuth."""
        RequestHandler.check_xsrf_cookie(self)

    def word(self, name: str, default: str = "") -> str:
        return str(self.get_argument(name, default, escape=False))

    async def answer(self, read: Callable[[], dict[str, Any]]) -> None:
        try:
            body = await asyncio.to_thread(read)
        except Error as error:
            self.set_status(404 if isinstance(error, NotFound) else 400 if isinstance(error, BadInput) else 503)
            body = {"error": str(error)}
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(body, default=dataclasses.asdict))


class ListData(_Data):
    @authenticated
    async def get(self) -> None:
        await self.answer(
            lambda: self.board.crawls(self.word("containing"))._asdict() | {"workers": self.board.fleet.get().workers}
        )


class CrawlData(_Data):
    @authenticated
    async def get(self, crawl_id: str, part: str) -> None:
        read = {"status": self._status, "domains": self._domains, "explain": self._explain}[part]
        await self.answer(lambda: read(find(self.board.redis, crawl_id)))

    def _status(self, crawl: Crawl) -> dict[str, Any]:
        fleet, failures = self.board.fleet.get(), self.board.watch(crawl.id).failures.get()
        more = {"failures": failures, "workers": fleet.workers, "decisions": fleet.decisions[::-1][:_DECISIONS]}
        return vars(get_activity(self.board, crawl)) | more

    def _domains(self, crawl: Crawl) -> dict[str, Any]:
        if (order := self.word("order", "activity")) not in ORDERS:
            raise BadInput(f"domains cannot be ordered by {order!r}")
        return page_of(self.board.watch(crawl.id).domains.get(), _DOMAINS, order, self.word("containing"))._asdict()

    def _explain(self, crawl: Crawl) -> dict[str, Any]:
        return dataclasses.asdict(crawl.explain(self.word("url")))


class CrawlCommand(_Data):
    @authenticated
    async def post(self, crawl_id: str, verb: str) -> None:
        if self.application.options.read_only:
            raise HTTPError(403, "Flower is read-only")
        await self.answer(lambda: self._obey(crawl_id, verb))

    def _obey(self, crawl_id: str, verb: str) -> dict[str, Any]:
        crawl = find(self.board.redis, crawl_id)
        queued = crawl.retry(self.word("reason") or None) if verb == "retry" else getattr(crawl, verb)()
        return {"status": self.board.watch(crawl.id).refresh().status, "queued": queued}


def old_urls() -> list[URLSpec]:
    return [
        url("/crawls/data/", ListData),
        url("/crawls/data/([0-9a-zA-Z]+)/(status|domains|explain)", CrawlData),
        url("/crawls/data/([0-9a-zA-Z]+)/(pause|resume|stop|retry)", CrawlCommand),
    ]
