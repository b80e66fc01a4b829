"""Checks the targets that are files, local or remote, and touches none of them."""

import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ...settings.errors import BadInput, missing_extra, near_miss
from ...settings.secrets import redact
from .formats import FORMATS, Parquet, format_of
from .journal import is_stream

STDOUT = "-"
TABLE_PARAMETERS = ("table", "collection")
"""What people add to a database's URL when they mean `--table`."""

# fsspec chains file systems as in simplecache::s3://bucket/key.
_SCHEME = re.compile(r"(?:\w+::)*([a-z][\w+.-]*)://", re.IGNORECASE)


def scheme_of(target: str) -> str:
    """Returns a URL's scheme in lower case, or an empty string for a path."""
    match = _SCHEME.match(target)
    return match[1].lower() if match else ""


def file_systems() -> set[str]:
    import fsspec

    return {*fsspec.available_protocols(), *fsspec.registry}


def check_local(target: str) -> str:
    if target in (STDOUT, "/dev/stdout"):
        return STDOUT
    path = check_path(target)
    if not is_stream(path):
        _check_format(target)
    return str(path)


def check_remote(target: str) -> str:
    import fsspec

    _check_format(target)
    systems, _, rest = target.partition("://")
    for system in systems.lower().split("::"):
        try:
            fsspec.get_filesystem_class(system)
        except (ImportError, ValueError) as error:
            raise BadInput(redact(f"cannot write to {target}: {error}")) from None
    return f"{systems.lower()}://{rest}"


def check_path(text: str) -> Path:
    """Returns the absolute path, or raises BadInput if no file can be written there."""
    if "\0" in text or text.endswith("/"):
        raise BadInput(redact(f"cannot write to {text!r}: that is no name for a file; give one such as items.jsonl"))
    try:
        path = Path(text).expanduser().absolute()
        problem = _problem_with(path)
    except (OSError, RuntimeError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    if problem:
        raise BadInput(redact(f"cannot write to {text!r}: {problem}"))
    # A pipe's folder may be /dev/fd, which resolves to a path that names this process.
    return path if is_stream(path) else path.parent.resolve() / path.name


def _problem_with(path: Path) -> str | None:
    # From Python 3.14 on, the tests below hide every error, such as that of a name that is too long.
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    if path.is_dir():
        return "it is a folder; name a file in it, such as items.jsonl"
    if path.exists() and not os.access(path, os.W_OK):
        return "the file is not writable"
    if is_stream(path):
        return None
    folder = path.resolve().parent
    if not folder.is_dir():
        return f"there is no folder {folder}; create it first"
    if not os.access(folder, os.W_OK | os.X_OK):
        return f"the folder {folder} is not writable"
    return None


def _check_format(target: str) -> None:
    form = format_of(target)
    if form is None:
        path = Path(target)
        suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
        hint = near_miss(suffix, FORMATS)
        if suffix.lower() in (".db", ".sqlite", ".sqlite3") and not scheme_of(target):
            hint = f"; did you mean 'sqlite:///{target}'?"
        raise BadInput(redact(f"{target} must end in one of {', '.join(FORMATS)}, or be a database URL{hint}"))
    if form is Parquet and not find_spec("pyarrow"):
        raise missing_extra("Parquet output", "parquet")
