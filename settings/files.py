"""The one place where a file that a user brings becomes text."""

import sys
from pathlib import Path

from .errors import BadInput

# Zip (.xlsx, .ods), the old Office format, gzip and PDF.
_BINARY_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF-")


def file_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, max_bytes: int) -> str:
    """The text of a file, or of standard input for `-`, with `\\n` for every kind of line end."""
    from w3lib.encoding import html_to_unicode

    name = file_name(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(max_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(max_bytes + 1)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise BadInput(f"{name} is larger than the limit of {max_bytes >> 20} MiB")
    _, text = html_to_unicode(None, data)
    if data.startswith(_BINARY_STARTS) or "\0" in text:
        raise BadInput(f"{name} is not a text file; unpack it, or save it as UTF-8 text (from a spreadsheet, as CSV)")
    if not text.strip():
        raise BadInput(f"{name} is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")
