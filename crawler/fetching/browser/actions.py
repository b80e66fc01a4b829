"""Performs a page's actions in the renderer. They have no time limit, since the worker keeps the page's."""

import asyncio
import contextlib

from playwright.async_api import Error, Locator, Page

from .channel import Message
from .network import QUIET_SECONDS, Network

_PATIENCE = round(1.5 / QUIET_SECONDS)
"""How many quiet spells a page gets to react in, since a script may wait for a timer rather than a request."""
_MEASURE = """() => {
    const size = root => [...root.querySelectorAll("*")].reduce(
        (sum, each) => sum + 1 + (each.shadowRoot ? size(each.shadowRoot) : 0), root.textContent?.length ?? 0);
    return `${size(document.documentElement)} ${document.documentElement.scrollHeight}`;
}"""
# Many applications scroll a box of their own, and leave the window still.
_SCROLL = """() => {
    const boxes = [...document.querySelectorAll("body, body *")].filter(
        each => each.scrollHeight > each.clientHeight && /auto|scroll/.test(getComputedStyle(each).overflowY));
    for (const box of [document.scrollingElement, ...boxes])
        box?.scrollTo({top: box.scrollHeight, behavior: "instant"});
    if (document.scrollingElement?.scrollTop === 0) document.dispatchEvent(new Event("scroll", {bubbles: true}));
}"""


class Actor:
    def __init__(self, page: Page, network: Network) -> None:
        self._page = page
        self._network = network
        self._before: tuple[int, str | None] = 0, None
        """The number of the page's requests, and its size, as the last step began."""

    async def perform(self, action: Message) -> None:
        """Returns once the page has reacted."""
        match action:
            case {"wait_for": selector}:
                since = self._network.requests
                await self._page.locator(f"css={selector}").first.wait_for(state="attached", timeout=0)
                await self._network.settle(since)
            case {"click": selector, "repeat": rounds}:
                await self._click_until_gone(self._shown(selector), rounds)
            case {"scroll": rounds}:
                await self._scroll(rounds)
            case _:
                await self._begin()
                await self._perform_once(action)
                await self._network.settle(self._before[0])

    async def _perform_once(self, action: Message) -> None:
        match action:
            case {"click": selector}:
                await self._shown(selector).click(timeout=0)
            case {"fill": selector, "value": value}:
                field = self._shown(selector)
                is_list = await field.evaluate("each => each.localName === 'select'", timeout=0)
                await (field.select_option if is_list else field.fill)(value, timeout=0)
            case {"press": key}:
                await self._page.keyboard.press(key)
            case {"script": code}:
                await self._page.evaluate_handle(code)

    def _shown(self, selector: str) -> Locator:
        return self._page.locator(f"css={selector}").locator("visible=true").first

    async def _click_until_gone(self, button: Locator, rounds: int) -> None:
        button = button.and_(self._page.locator(":not(:disabled, [aria-disabled=true])"))
        for done in range(rounds):
            # A page may take its button away while it loads more.
            for _ in range(_PATIENCE if done else 0):
                if await button.count():
                    break
                await self._network.settle(self._before[0])
            if not await button.count():
                return
            await self._begin()
            await button.click(timeout=0)
            await self._await_change()

    async def _scroll(self, rounds: int) -> None:
        for _ in range(rounds):
            await self._begin()
            await self._page.evaluate(_SCROLL)
            if not await self._await_change():
                return

    async def _begin(self) -> None:
        self._network.begin_action()
        self._before = self._network.requests, await self._size()

    async def _await_change(self) -> bool:
        """Waits until the page has changed and fallen quiet. Returns False if it does not change."""
        since, size = self._before
        for _ in range(_PATIENCE):
            await self._network.settle(since)
            if await self._size() != size:
                return True
        return False

    async def _size(self) -> str | None:
        with contextlib.suppress(Error):
            return str(await self._page.evaluate(_MEASURE))
        await asyncio.sleep(QUIET_SECONDS)  # it is between two documents
        return None
