"""The renderer's end of a page's requests. It uses DevTools, as Playwright's routes do not see redirects."""

import asyncio
import contextlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from .channel import Message

QUIET_SECONDS = 0.25
_SETTLE_SECONDS = 10
_MOST_REQUESTS = 500
# None of these changes the DOM.
_NOT_FETCHED = ("Media", "Ping", "Prefetch", "CSPViolationReport", "EventSource")
_ONLY_SEEN = ("Image", "Font")


class Network:
    """Passes a page's requests to the worker, and knows when they have ended."""

    def __init__(self, page: Page, session: CDPSession, job: Message, send: Callable[[Message], None]) -> None:
        self._page = page
        self._session = session
        self._job = job
        self._send = send
        self._ignored = _NOT_FETCHED if job["screenshot"] else _NOT_FETCHED + _ONLY_SEEN
        self._main_frame: str | None = None
        self._awaited: dict[int, asyncio.Future[Message]] = {}
        self._settling: asyncio.Timeout | None = None
        self._allowance = _MOST_REQUESTS
        self.requests = 0
        self.location: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Where the page has gone by itself."""
        self._is_acted_on = False

    async def start(self) -> None:
        self._session.on("Fetch.requestPaused", self._intercept)
        await self._session.send("Fetch.enable")

    def begin_action(self) -> None:
        """From now on the tab follows the page to other documents. The page may make as many requests again."""
        self._is_acted_on, self._allowance = True, self.requests + _MOST_REQUESTS

    def deliver(self, message: Message) -> None:
        """Takes the answer to a request, or the news that the gate has `held` one for so many seconds."""
        if "held" not in message:
            self._awaited.pop(message["id"]).set_result(message)
            return
        self._job["ends"] += message["held"]
        if self._settling and not self._settling.expired() and (when := self._settling.when()):
            self._settling.reschedule(when + message["held"])

    async def settle(self, since: int = 0) -> None:
        """Waits until the page is loaded and makes no request. Its first `since` requests may go on."""
        left = self._job["ends"] - asyncio.get_running_loop().time()
        # A page that polls never falls quiet, and is taken as it stands.
        with contextlib.suppress(TimeoutError):
            try:
                async with asyncio.timeout(min(_SETTLE_SECONDS, 0.75 * left)) as self._settling:
                    await self._fall_quiet(since)
            finally:
                self._settling = None

    async def _fall_quiet(self, since: int) -> None:
        while True:
            await self._page.wait_for_load_state("load", timeout=0)
            busy, before = max(self._awaited, default=0) > since, self.requests
            await asyncio.sleep(QUIET_SECONDS)
            # A script that is still running has yet to make its requests.
            await self._page.wait_for_function("true", timeout=0)
            if not busy and self.requests == before:
                return

    async def _intercept(self, event: dict[str, Any]) -> None:
        with contextlib.suppress(Error):
            answer = await self._answer(event)
            if "status" not in answer:
                await self._session.send(
                    "Fetch.failRequest", {"requestId": event["requestId"], "errorReason": "Aborted"}
                )
                return
            fields = b"\0".join(f"{name}: {value}".encode("latin-1") for name, value in answer["headers"])
            reply = {
                "requestId": event["requestId"],
                "responseCode": answer["status"],
                # Chromium refuses a status that it has no phrase for.
                "responsePhrase": "Fetched",
                "binaryResponseHeaders": b64encode(fields).decode(),
                "body": b64encode(answer["body"]).decode(),
            }
            await self._session.send("Fetch.fulfillRequest", reply)

    async def _answer(self, event: dict[str, Any]) -> Message:
        request, kind = event["request"], event["resourceType"]
        if kind == "Document" and self._main_frame is None:
            self._main_frame = event["frameId"]
            return dict(self._job.pop("document"))
        if kind == "Document" and event["frameId"] == self._main_frame:
            if self._is_acted_on:
                return await self._ask(request, "Page")
            # A redirect cannot carry a form, so the page stays where it is.
            if request["method"] == "GET" and not self.location.done():
                self.location.set_result(request["url"] + request.get("urlFragment", ""))
            return {}
        # The favicon's type is Other, which a worker's script has too.
        is_icon = kind == "Other" and request["headers"].get("Accept", "").startswith("image/")
        if is_icon or kind in self._ignored or self.requests >= self._allowance:
            return {}
        return await self._ask(request, kind)

    async def _ask(self, request: dict[str, Any], kind: str) -> Message:
        self.requests += 1
        answer: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._awaited[self.requests] = answer
        body = b"".join(b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
        asked = {name: request[name] for name in ("url", "method", "headers")}
        self._send(asked | {"id": self.requests, "kind": kind, "body": body or None})
        return await answer
