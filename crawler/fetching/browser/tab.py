"""Draws one page, in a browser context of its own."""

import asyncio
import contextlib
import socket
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from typing import Any

from playwright.async_api import Browser, CDPSession, Error, Page

from .channel import PIECE, Message, pack, unpacker

_QUIET_SECONDS = 0.25
_SETTLE_SECONDS = 10
_MOST_REQUESTS = 500
# None of these changes the DOM.
_NOT_FETCHED = ("Image", "Media", "Font", "Ping", "Prefetch", "CSPViolationReport", "EventSource")


async def draw(browser: Browser, sock: socket.socket) -> None:
    """Draws the page that arrives on `sock`, until the worker has the result or gives up, and closes the socket."""
    reader, writer = await asyncio.open_connection(sock=sock)
    with contextlib.closing(writer), contextlib.suppress(OSError, Error, StopAsyncIteration):
        messages = _messages(reader)
        job = await anext(messages)
        async with await browser.new_context(
            user_agent=job["user_agent"], service_workers="block", accept_downloads=False
        ) as context:
            page = await context.new_page()
            tab = Tab(page, await context.new_cdp_session(page), job, writer)
            drawing = asyncio.create_task(tab.draw())
            try:
                async for answer in messages:
                    tab.deliver(answer)
            finally:
                drawing.cancel()


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[Message]:
    messages = unpacker()
    while data := await reader.read(PIECE):
        messages.feed(data)
        for message in messages:
            yield message


class Tab:
    """Passes a page's requests to the worker. It uses DevTools, as Playwright's routes do not see redirects."""

    def __init__(self, page: Page, session: CDPSession, job: Message, writer: asyncio.StreamWriter) -> None:
        self._page = page
        self._session = session
        self._job = job
        self._writer = writer
        self._main_frame: str | None = None
        self._leaving = False
        self._requests = 0
        self._awaited: dict[str, asyncio.Future[Message]] = {}

    async def draw(self) -> None:
        settle_by = asyncio.get_running_loop().time() + self._job["seconds"] * 0.75
        try:
            self._session.on("Fetch.requestPaused", self._intercept)
            await self._session.send("Fetch.enable")
            await self._page.goto(self._job["url"], wait_until="domcontentloaded", timeout=0)
            # A page that polls never falls quiet, and is taken as it stands.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(settle_by), asyncio.timeout(_SETTLE_SECONDS):
                    await self._settle()
            html = (await self._page.content()).encode(errors="replace")
            outcome: Message = {"html": html[: self._job["max_bytes"] + 1]}
        except Error as error:
            if self._page.is_closed():
                # Chromium died, which is not the page's fault. The worker takes silence as a failure to try again.
                self._writer.close()
                return
            outcome = {"error": error.message.partition("\n")[0][:200]}
        if not self._leaving:
            self._writer.write(pack(outcome))

    def deliver(self, answer: Message) -> None:
        self._awaited.pop(answer["id"]).set_result(answer)

    async def _settle(self) -> None:
        await self._page.wait_for_load_state("load", timeout=0)
        while True:
            busy, before = bool(self._awaited), self._requests
            await asyncio.sleep(_QUIET_SECONDS)
            # A script that is still running has yet to make its requests.
            await self._page.title()
            if not busy and self._requests == before:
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
        request = event["request"]
        if event["resourceType"] == "Document":
            if self._main_frame is None:
                self._main_frame = event["frameId"]
                return dict(self._job.pop("document"))
            if event["frameId"] == self._main_frame:
                # A redirect cannot carry a form, so the page stays where it is.
                if request["method"] == "GET":
                    await self._leave(request["url"])
                return {}
        # The favicon's type is Other, which a worker's script has too.
        is_icon = event["resourceType"] == "Other" and request["headers"].get("Accept", "").startswith("image/")
        if is_icon or event["resourceType"] in _NOT_FETCHED or self._requests >= _MOST_REQUESTS:
            return {}
        self._requests += 1
        answer: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._awaited[event["requestId"]] = answer
        body = b"".join(b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
        asked = {name: request[name] for name in ("url", "method", "headers")}
        self._writer.write(pack(asked | {"id": event["requestId"], "body": body or None}))
        return await answer

    async def _leave(self, url: str) -> None:
        self._leaving = True
        # Many pages set a cookie by script and then reload.
        cookies = [
            f"{cookie['name']}={cookie['value']}; Path={cookie['path']}"
            + (f"; Domain={cookie['domain']}" if cookie["domain"].startswith(".") else "")
            + ("; Secure" if cookie["secure"] else "")
            for cookie in await self._page.context.cookies(self._job["url"])
        ]
        self._writer.write(pack({"location": url, "cookies": cookies}))
