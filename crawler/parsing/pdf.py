"""Has a PDF read by a process of its own, so that one which crashes or hangs PDFium costs nothing but its page."""

import math
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from ...settings.errors import Error, missing_extra

MAX_MEMORY = 1 << 30
# -P keeps this folder off the program's path, where `html.py` would hide Python's own.
_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("pdf_reader.py")))
_WAIT_FACTOR = 10
"""The limit is on CPU time, so that a busy machine fails no document. The clock allows this many times as much."""


class UnreadableDocument(Error):
    """A document is broken, encrypted, or beyond a limit. `reason` is that of its page's failure."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def require_pdf_extra() -> None:
    if not find_spec("pypdfium2"):
        raise missing_extra("--documents", "pdf")


def pdf_as_html(body: bytes, seconds: float, max_characters: int) -> str:
    """Returns an HTML page with the PDF's title, properties, headings, paragraphs and links."""
    limits = math.ceil(seconds), math.ceil(seconds) * _WAIT_FACTOR, MAX_MEMORY, max_characters
    done = subprocess.run([*_COMMAND, *map(str, limits)], input=body, capture_output=True, start_new_session=True)
    if done.returncode == 0:
        return done.stdout.decode()
    if -done.returncode in (signal.SIGPROF, signal.SIGALRM):
        raise UnreadableDocument("timeout", f"the PDF was not read within {seconds:g} s; see --timeout")
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    reason, _, message = last_words.partition(": ")
    if reason in ("bad-response", "too-large"):
        raise UnreadableDocument(reason, message)
    how = last_words or f"status {done.returncode}"
    raise UnreadableDocument("bad-response", f"the PDF crashed its reader, or needs over 1 GiB of memory ({how:.200})")
