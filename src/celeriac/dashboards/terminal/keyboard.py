"""Keys as they are pressed."""

import os
import re
import select
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

_KEY = re.compile(r"\x1b[\[O][0-9;]*.|.", re.DOTALL)
_ARROWS = {"\x1b[A": "up", "\x1bOA": "up", "\x1b[B": "down", "\x1bOB": "down"}


def _pressed(descriptor: int, timeout: float) -> list[str]:
    if not select.select([descriptor], [], [], timeout)[0]:
        return []
    # Nothing to read, though it is ready, means that the terminal has gone.
    typed = os.read(descriptor, 1024).decode(errors="replace") or "q"
    return [_ARROWS.get(key, key) for key in _KEY.findall(typed)]


@contextmanager
def keyboard(descriptor: int) -> Iterator[Callable[[float], list[str]]]:
    """Gives a function that waits so many seconds for keys. Ctrl-C still interrupts."""
    before = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor)
    try:
        yield partial(_pressed, descriptor)
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, before)
