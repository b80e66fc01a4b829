"""The errors of outputs. Each message is one line, and holds no password."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...settings.errors import Error
from ...settings.secrets import redact


class OutputChanged(Error):
    """A file or its spool no longer holds what was written to it, so it must be written from the first item."""


class OutputFailed(Error):
    """A file cannot be written. All that was flushed before is intact."""


def cannot_write(name: str, cause: BaseException) -> str:
    reason = cause.strerror if isinstance(cause, OSError) and cause.strerror else str(cause)
    # Drivers put the statement and its values on the lines after the first.
    line = redact(reason).strip().partition("\n")[0] or type(cause).__name__
    return f"cannot write to {redact(name)}: {line}"


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Raises an OSError as OutputFailed, with `name` in the message."""
    try:
        yield
    except BrokenPipeError:
        # The reader has had enough, as `head` does. That is no failure.
        raise
    except OSError as error:
        raise OutputFailed(cannot_write(name, error)) from error
