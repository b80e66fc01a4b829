"""The loop of `celeriac top`: read, draw, and wait half a second for a key."""

import sys
import time
from collections.abc import Callable

from rich.console import Console, RenderableType
from rich.layout import Layout
from rich.live import Live
from rich.text import Text

from ...crawler.control.catalogue import find
from ...crawler.frontier.client import RedisClient
from ...crawler.reports.telemetry import INTERVAL, LogObserver
from ...settings.errors import Error
from ..board import Board
from .keyboard import keyboard
from .screen import draw, plain

_KEYS = {"↑↓": "choose", "p": "pause", "r": "resume", "q": "quit"}
_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1}


class Top:
    """With `only`, a crawl's id, it shows no other."""

    def __init__(self, redis: RedisClient, only: str = "") -> None:
        self._board = Board(redis)
        self._only = only
        self._ids: list[str] = []
        self._chosen = ""
        self._body: RenderableType = ""

    def run(self, console: Console, goes_on: Callable[[], bool]) -> None:
        live = Live(console=console, screen=True, auto_refresh=False)
        with keyboard(sys.stdin.fileno()) as pressed, live:
            keys: list[str] = []
            while goes_on() and "q" not in keys:
                live.update(self._frame(keys, *console.size), refresh=True)
                keys = pressed(INTERVAL)

    def _obey(self, key: str) -> None:
        if not self._chosen:
            return
        if key in _MOVES:
            self._chosen = self._ids[min(max(0, self._ids.index(self._chosen) + _MOVES[key]), len(self._ids) - 1)]
        elif key in ("p", "r"):
            crawl = find(self._board.redis, self._chosen)
            crawl.pause() if key == "p" else crawl.resume()
            self._board.watch(crawl.id).refresh()

    def _read(self, width: int, height: int) -> RenderableType:
        self._board.sample()
        listing = self._board.crawls(self._only)
        self._ids = [snapshot.status.id for snapshot in listing.crawls]
        if self._chosen not in self._ids:
            self._chosen = next(iter(self._ids), "")
        at, watch = (self._ids.index(self._chosen), self._board.watch(self._chosen)) if self._chosen else (0, None)
        return draw(listing, at, watch, self._board.fleet.get(), width, height)

    def _frame(self, keys: list[str], width: int, height: int) -> Layout:
        try:
            for key in keys:
                self._obey(key)
            self._body = self._read(width, height - 1)
            footer = Text("  ").join(Text.assemble((f" {key} ", "reverse"), f" {does}") for key, does in _KEYS.items())
        except Error as error:
            footer = plain(error, "bold red")
        frame = Layout()
        frame.split_column(Layout(self._body), Layout(footer, size=1))
        return frame


def log_progress(redis: RedisClient, goes_on: Callable[[], bool]) -> None:
    """For where there is no terminal. It tells of each crawl that it sees live, until that has stopped."""
    board = Board(redis)
    observers: dict[str, LogObserver] = {}
    while goes_on():
        board.sample()
        known, observers = observers, {}
        for snapshot in board.crawls().crawls:
            status = snapshot.status
            if status.state != "stopped" or status.id in known:
                observers[status.id] = known.get(status.id) or LogObserver()
                observers[status.id](snapshot)
        time.sleep(INTERVAL)
