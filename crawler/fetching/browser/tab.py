"""Draws one page, in a browser context of its own."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, Error, Page

from .actions import Actor
from .channel import PIECE, Message, pack, unpacker
from .network import Network

_FLATTEN = Path(__file__).with_name("flatten.js").read_text()
_WIDTH, _HEIGHT, _LONGEST_SCREENSHOT = 1280, 720, 16_000
_LOAD_IMAGES = "document.querySelectorAll('img[loading=lazy]').forEach(each => each.loading = 'eager')"


async def draw(browser: Browser, sock: socket.socket) -> None:
    """Draws the page that arrives on `sock`, until the worker has the result or gives up, and closes the socket."""
    reader, writer = await asyncio.open_connection(sock=sock)

    def send(message: Message) -> None:
        writer.write(pack(message))

    with contextlib.closing(writer), contextlib.suppress(OSError, Error, StopAsyncIteration):
        messages = _messages(reader)
        job = await anext(messages)
        job["ends"] = asyncio.get_running_loop().time() + job["seconds"]
        async with await browser.new_context(
            user_agent=job["user_agent"],
            viewport={"width": _WIDTH, "height": _HEIGHT},
            service_workers="block",
            accept_downloads=False,
        ) as context:
            page = await context.new_page()
            network = Network(page, await context.new_cdp_session(page), job, send)
            drawing = asyncio.create_task(Tab(page, network, job, send).run(writer.close))
            try:
                async for message in messages:
                    network.deliver(message)
            finally:
                drawing.cancel()


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[Message]:
    messages = unpacker()
    while data := await reader.read(PIECE):
        messages.feed(data)
        for message in messages:
            yield message


class Tab:
    def __init__(self, page: Page, network: Network, job: Message, send: Callable[[Message], None]) -> None:
        self._page = page
        self._network = network
        self._job = job
        self._send = send

    async def run(self, hang_up: Callable[[], None]) -> None:
        """Sends the page's outcome, with the cookies that the browser had before and after."""
        try:
            before = await self._set_cookies()
            outcome = await self._draw_or_leave()
            self._send(outcome | {"cookies": (before, await self._page.context.cookies())})
        except Error as error:
            if self._page.is_closed():
                # Chromium died, which is not the page's fault. The worker takes silence as a failure to try again.
                hang_up()
            else:
                self._send({"error": error.message.partition("\n")[0][:200]})

    async def _set_cookies(self) -> object:
        context, cookies = self._page.context, self._job["cookies"]
        if not cookies:
            return []
        try:
            await context.add_cookies(cookies)
        except Error:
            for cookie in cookies:  # one that Chromium refuses must not keep the others out
                with contextlib.suppress(Error):
                    await context.add_cookies([cookie])
        return await context.cookies()

    async def _draw_or_leave(self) -> Message:
        drawing, location = asyncio.create_task(self._draw()), self._network.location
        either: list[asyncio.Future[Any]] = [drawing, location]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not drawing.cancel():
                drawing.exception()  # or asyncio would log the error of a page that has left
        return {"location": location.result()} if location.done() else drawing.result()

    async def _draw(self) -> Message:
        await self._network.start()
        await self._page.goto(self._job["url"], wait_until="domcontentloaded", timeout=0)
        await self._network.settle()
        actor = Actor(self._page, self._network)
        for number, action in enumerate(self._job["actions"]):
            self._send({"action": number})
            await actor.perform(action)
        self._send({"action": None})
        screenshot = await self._screenshot() if self._job["screenshot"] else None
        html = await self._page.evaluate(_FLATTEN) or await self._page.content()
        return {"html": html.encode(errors="replace")[: self._job["max_bytes"] + 1], "screenshot": screenshot}

    async def _screenshot(self) -> bytes:
        since = self._network.requests
        await self._page.evaluate(_LOAD_IMAGES)
        await self._network.settle(since)
        return await self._page.screenshot(
            full_page=True, clip={"x": 0, "y": 0, "width": _WIDTH, "height": _LONGEST_SCREENSHOT}, timeout=0
        )
