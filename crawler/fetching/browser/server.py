"""The renderer's process: one Chromium, and a tab for each socket that arrives on standard input."""

import asyncio
import contextlib
import socket
import sys

from playwright.async_api import Browser, BrowserType, Error, async_playwright

from .process import READY
from .tab import draw

_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # Frames stay in their page's process, where its interception sees their requests.
    "--disable-site-isolation-trials",
    "--js-flags=--max-old-space-size=512",
    # What interception misses, such as WebSockets and pre-connections, meets a proxy whose name cannot be found.
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # WebRTC's UDP would pass by a proxy. Chromium and its headless shell each read one of these.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)


async def serve(control: socket.socket, chromium: str) -> None:
    async with async_playwright() as playwright:
        try:
            browser = await _launch(playwright.chromium, chromium)
        except Error as error:
            control.sendall(error.message.partition("\n")[0].encode())
            return
        with contextlib.suppress(OSError, Error):
            await _take_tabs(control, browser)
        await browser.close()


async def _launch(launcher: BrowserType, chromium: str) -> Browser:
    try:
        return await launcher.launch(executable_path=chromium, args=_FLAGS, chromium_sandbox=True)
    except Error:
        # Chromium has no sandbox for root, or in a container that forbids user namespaces.
        return await launcher.launch(executable_path=chromium, args=_FLAGS, chromium_sandbox=False)


async def _take_tabs(control: socket.socket, browser: Browser) -> None:
    session = await browser.new_browser_cdp_session()
    control.sendall(READY)
    tabs: set[asyncio.Task[None]] = set()
    while descriptors := (await asyncio.to_thread(socket.recv_fds, control, 1, 1))[1]:
        await session.send("Browser.getVersion")
        tab = asyncio.create_task(draw(browser, socket.socket(fileno=descriptors[0])))
        tabs.add(tab)
        tab.add_done_callback(tabs.discard)
        control.sendall(READY)


if __name__ == "__main__":
    with socket.socket(fileno=sys.stdin.fileno()) as standard_input:
        # Under gevent the worker made it non-blocking.
        standard_input.setblocking(True)
        asyncio.run(serve(standard_input, sys.argv[1]))
