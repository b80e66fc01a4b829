"""A file on its way from a server to the folder, and what is remembered of it afterwards."""

import hashlib
import mimetypes
from contextlib import suppress
from email.message import Message
from email.utils import collapse_rfc2231_value
from pathlib import PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote, urlsplit

from urllib3 import HTTPHeaderDict

from ...frontier.packing import Record
from ...parsing.media import media_type
from ...sinks.errors import OutputFailed
from ...sinks.folder import Folder, path_for

_VAGUE_TYPES = ("application/octet-stream", "text/plain")
_SCRIPTS = (".php", ".asp", ".aspx", ".ashx", ".jsp", ".cgi", ".cfm", ".do")


class SavedFile(Record):
    """A file in the folder. The later fields let another crawl find out whether it has changed."""

    path: str
    size: int
    sha256: str
    content_type: str | None = None
    source: str = ""
    """Where it came from after any redirects, less the query, which may be a signature."""
    etag: str | None = None
    modified: str | None = None


def path_of(url: str, headers: HTTPHeaderDict, source: str | None = None) -> str:
    """Returns the path of a URL's file. It is named by the server, or else by `source`, where the URL redirected."""
    name = _offered_name(headers) or (unquote(urlsplit(source).path) if source else None)
    path, content_type = path_for(url, name), media_type(headers)
    own = PurePosixPath(path).suffix.lower()
    # An error page or a login form must not pass for the PDF that was asked for.
    is_misnamed = content_type == "text/html" and own not in (".html", ".htm")
    if content_type and content_type not in _VAGUE_TYPES and (is_misnamed or not own[1:].isalnum() or own in _SCRIPTS):
        return path_for(url, name, mimetypes.guess_extension(content_type, strict=False) or "")
    return path


def _offered_name(headers: HTTPHeaderDict) -> str | None:
    (message := Message())["Content-Disposition"] = _as_text(headers.get("Content-Disposition", ""))
    with suppress(ValueError, TypeError, LookupError):  # the library raises each of these for some broken header
        names = [value for key, value in message.get_params([], "Content-Disposition") if key == "filename"]
        # Of two names, the one with a charset is the real one.
        return collapse_rfc2231_value(max(names, key=lambda each: isinstance(each, tuple)))
    return None


def _as_text(header: str) -> str:
    """Headers are read as Latin-1, but servers write names in UTF-8."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header


class Draft:
    """A `BodyStream` that writes to a file with no name yet, and keeps its size and digest."""

    def __init__(self, folder: Folder, url: str) -> None:
        self._folder = folder
        self.keeps_gzip = urlsplit(url).path.lower().endswith((".gz", ".tgz", ".svgz"))
        self.file: BinaryIO | None = None
        self.size = 0
        self.digest = hashlib.sha256()
        self.error: OutputFailed | None = None
        """Why it cannot be written. A fetcher passes that on as if it were the server's fault."""

    def begin(self) -> None:
        self.close()
        self.size, self.digest = 0, hashlib.sha256()

    def write(self, data: bytes) -> None:
        try:
            with self._folder.writing():
                self.file = self.file or self._folder.new_draft()
                self.file.write(data)
        except OutputFailed as error:
            self.error = error
            raise
        self.size += len(data)
        self.digest.update(data)

    def close(self) -> None:
        if self.file:
            with suppress(OSError):  # a full disk fails the last flush too
                self.file.close()
        self.file = None
