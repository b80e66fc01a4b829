"""Exceptions from a user's code: what each costs, and one line on what it was and where."""

import sysconfig
import traceback
from pathlib import Path

from celeriac.settings.errors import Error, Unavailable

_OUTAGES = {"ConnectionError", "OperationalError", "InterfaceError"}


def _is_users(filename: str) -> bool:
    ours = Path(__file__).parent.parent
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(ours), "<")
    return not filename.startswith(libraries)


def describe(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename and _is_users(error.filename):
        return f"{type(error).__name__}: {error.msg} ({Path(error.filename).name}, line {error.lineno})"
    what = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    # A spider from an installed package is among the libraries, where the innermost frame is the best guess.
    where = [frame for frame in frames if _is_users(frame.filename)] or ([] if isinstance(error, Error) else frames)
    if where:
        what += f" ({Path(where[-1].filename).name}, line {where[-1].lineno}, in {where[-1].name})"
    return " ".join(what.split())


def is_pages_fault(error: BaseException) -> bool:
    """Whether an exception costs only the page in hand. One that is no Exception may, as from `sys.exit()`."""
    if isinstance(error, SystemExit):
        # A prefork child is ended by a SystemExit with a negative code, raised from its signal handler.
        return not (isinstance(error.code, int) and error.code < 0)
    return not isinstance(error, KeyboardInterrupt | Unavailable) and type(error).__name__ != "GreenletExit"


def is_outage(error: BaseException) -> bool:
    """Whether waiting may mend it. The names are those of Python, requests, every database driver and Django."""
    names = {kind.__name__ for kind in type(error).__mro__}
    return isinstance(error, Unavailable | TimeoutError) or bool(names & _OUTAGES)
