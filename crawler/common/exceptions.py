"""Exceptions from a user's code: what each costs, and one line on what it was and where."""

import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

from ...settings.errors import Error, Unavailable
from ...settings.secrets import redact

_MAX_MESSAGE = 600


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_installed(filename: str) -> bool:
    return filename.startswith("<") or not {"site-packages", "dist-packages"}.isdisjoint(Path(filename).parts)


def _place(filename: str, line: int | None, function: str | None = None) -> str:
    return f" ({Path(filename).name}, line {line}{f', in {function}' if function else ''})"


def _where(error: BaseException) -> str:
    """The innermost line of the user's own code."""
    frames = list(traceback.walk_tb(error.__traceback__))
    foreign = [each for each in frames if _package(each[0]) not in {"celeriac", *sys.stdlib_module_names}]
    # A spider may be installed among the libraries. Its package is then the one that we called.
    own = [each for each in foreign if not _is_installed(each[0].f_code.co_filename)] or [
        each for each in foreign if _package(each[0]) == _package(foreign[0][0])
    ]
    for frame, line in (own or ([] if isinstance(error, Error) else frames))[-1:]:
        return _place(frame.f_code.co_filename, line, frame.f_code.co_name)
    return ""


def _message(error: BaseException) -> str:
    try:
        said = str(error)
    except Exception:
        said = ""
    return said if isinstance(error, Error) else f"{type(error).__name__}: {said}".removesuffix(": ")


def describe(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename and error.filename.endswith(".py"):
        return f"{type(error).__name__}: {error.msg}{_place(error.filename, error.lineno)}"
    what = " ".join(redact(_message(error)).split())
    return (what if len(what) <= _MAX_MESSAGE else what[:_MAX_MESSAGE] + "...") + _where(error)


def defined_at(hook: Callable[..., Any]) -> str:
    """The end of a message about what a hook returned, when no traceback can show a line of it."""
    code = getattr(inspect.unwrap(hook), "__code__", None) or getattr(type(hook).__call__, "__code__", None)
    return _place(code.co_filename, code.co_firstlineno, code.co_name) if code else ""


def is_page_error(error: BaseException) -> bool:
    """Whether an exception costs only the page in hand. One that is no Exception may, as from `sys.exit()`."""
    if isinstance(error, SystemExit):
        # A prefork child is ended by a SystemExit with a negative code, raised from its signal handler.
        return not (isinstance(error.code, int) and error.code < 0)
    return not isinstance(error, KeyboardInterrupt | Unavailable) and type(error).__name__ != "GreenletExit"
