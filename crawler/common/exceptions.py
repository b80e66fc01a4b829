"""Works out whose fault an exception is, and describes it: in one line, and with its traceback."""

import inspect
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

from ...settings.errors import Error, Unavailable
from ...settings.secrets import redact
from .log import log
from .outages import is_database_error
from .runners import Abandoned

TRACEBACKS_OF_A_KIND = 3
OUR_BUG = "a bug in celeriac, please report it: "
_MAX_MESSAGE = 600
_MAX_TRACEBACK = 20_000
_KINDS_COUNTED = 10_000
_CLIENT_LIBRARIES = ("redis", "kombu", "amqp")

_Function = TypeVar("_Function", bound=Callable[..., Any])
_callers: set[CodeType] = set()
_kinds_seen: Counter[tuple[str, type, str]] = Counter()


class ScriptError(Error):
    """One of the Lua scripts has failed in Redis."""


def calls_user_code(function: _Function) -> _Function:
    """Marks a function whose calls out of celeriac go to a user's hook, so that what they raise is the user's."""
    _callers.add(function.__code__)
    return function


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_foreign(frame: FrameType) -> bool:
    return _package(frame) != "celeriac" and _package(frame) not in sys.stdlib_module_names


def _is_installed(frame: FrameType) -> bool:
    path = Path(frame.f_code.co_filename)
    # Compiled libraries name their sources by relative paths.
    is_generated = str(path).startswith("<") or path.suffix in (".pyx", ".pxi")
    return is_generated or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def is_our_bug(error: BaseException) -> bool:
    """Tells whether celeriac failed by itself: it did not raise the error on purpose, and no user's code ran."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_on_purpose = isinstance(error, Error) and not isinstance(error, ScriptError)
    if is_on_purpose or any(_is_foreign(frame) and not _is_installed(frame) for frame in frames):
        return False
    # A spider may be installed among the libraries. A hook with the wrong signature fails before it has a frame.
    return not any(
        caller and caller.f_code in _callers and (called is None or _package(called) != "celeriac")
        for caller, called in pairwise([*frames, None])
    )


def is_page_error(error: BaseException) -> bool:
    """Tells whether an exception costs only the current page. Even one from `sys.exit()` in a spider does."""
    if isinstance(error, SystemExit):
        # A prefork child is ended by a SystemExit with a negative code, raised from its signal handler.
        return not (isinstance(error.code, int) and error.code < 0)
    return not isinstance(error, KeyboardInterrupt | Unavailable | Abandoned) and type(error).__name__ != "GreenletExit"


def _place(filename: str, line: int | None, function: str | None = None) -> str:
    return f" ({Path(filename).name}, line {line}{f', in {function}' if function else ''})"


def _where(error: BaseException) -> str:
    """Names the innermost line of the user's own code."""
    frames = list(traceback.walk_tb(error.__traceback__))
    foreign = [each for each in frames if _is_foreign(each[0])]
    # For a spider that is installed among the libraries, its package is the one that we called.
    own = [each for each in foreign if not _is_installed(each[0])] or [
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
    """Returns one line, without secrets, that says what the error is and where it was raised."""
    if isinstance(error, SyntaxError) and error.filename and error.filename.endswith(".py"):
        return f"{type(error).__name__}: {error.msg}{_place(error.filename, error.lineno)}"
    what = " ".join(redact(_message(error)).split())
    return (what if len(what) <= _MAX_MESSAGE else what[:_MAX_MESSAGE] + "...") + _where(error)


def traceback_of(error: BaseException) -> str:
    """Returns the traceback without secrets, and with nothing in it that could act on a terminal."""
    text = redact("".join(traceback.format_exception(error)))[:_MAX_TRACEBACK].rstrip()
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def traceback_if_new(crawl_id: str, error: BaseException) -> str | None:
    """Returns the traceback for the first few errors of one type, line and crawl in this process."""
    if len(_kinds_seen) > _KINDS_COUNTED:
        _kinds_seen.clear()
    _kinds_seen[kind := (crawl_id, type(error), _where(error))] += 1
    return traceback_of(error) if _kinds_seen[kind] <= TRACEBACKS_OF_A_KIND else None


def diagnose(error: BaseException, crawl_id: str = "") -> tuple[str, str | None]:
    """Returns the message to log for an error and, if some code is at fault, the traceback of the first few."""
    if is_our_bug(error):
        library = type(error).__module__.partition(".")[0]
        if isinstance(error, OSError) or is_database_error(error) or library in _CLIENT_LIBRARIES:
            return describe(error), None  # a server or the system is in trouble
        return OUR_BUG + describe(error), traceback_if_new(crawl_id, error)
    is_plain = isinstance(error, Unavailable) or (isinstance(error, Error) and not _where(error))
    return describe(error), None if is_plain else traceback_if_new(crawl_id, error)


def log_error(action: str, level: int, error: BaseException, **fields: object) -> None:
    """Logs an error that no page answers for."""
    said, trace = diagnose(error)
    log(action, level, trace, **fields, error=said)


def defined_at(hook: Callable[..., Any]) -> str:
    """Names the line where a hook is defined, for a message about what it returned."""
    code = getattr(inspect.unwrap(hook), "__code__", None) or getattr(type(hook).__call__, "__code__", None)
    return _place(code.co_filename, code.co_firstlineno, code.co_name) if code else ""
