"""WARC 1.1 records. Each is a gzip member of its own, so an archive can be cut after any of them."""

import re
from collections.abc import Iterable, Sequence
from http.client import responses
from io import BytesIO
from string import punctuation
from urllib.parse import quote

from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from ...settings import VERSION
from ...settings.secrets import redact
from .protocol import Exchange

Headers = list[tuple[str, str]]

_CREDENTIAL = re.compile(r"auth(?!ority)|cookie|token|secret|passw|session|credential|signature|key$", re.IGNORECASE)
_HOST = re.compile(r"://([^/?]*)/?")
# These describe the bytes on the wire, and the archive holds the decoded ones.
_FRAMING = {"content-encoding", "transfer-encoding", "content-length"}


def info_record(name: str) -> bytes:
    out = BytesIO()
    writer = WARCWriter(out, warc_version="1.1")
    fields = {"software": f"celeriac/{VERSION}", "format": "WARC File Format 1.1"}
    writer.write_record(writer.create_warcinfo_record(name if name.isprintable() else None, fields))
    return out.getvalue()


def exchange_records(exchanges: Sequence[Exchange]) -> bytes:
    out = BytesIO()
    writer = WARCWriter(out, warc_version="1.1")
    for exchange in exchanges:
        url = _public_url(exchange.url)
        writer.write_request_response_pair(_request(writer, url, exchange), _response(writer, url, exchange))
    return out.getvalue()


class _Head(StatusAndHeaders):  # type: ignore[misc]
    """Keeps the bytes that were sent. warcio would percent-encode all but ASCII, and raise on such a name."""

    def to_ascii_bytes(self, filter_func: object = None) -> bytes:
        lines = [f"{self.protocol} {self.statusline}", *(f"{name}: {value}" for name, value in self.headers)]
        return b"".join(_wire(line) + b"\r\n" for line in lines) + b"\r\n"


def _wire(line: str) -> bytes:
    line = re.sub(r"[\r\n]+[ \t]*", " ", line)
    # http.client reads headers as Latin-1, but a browser hands over text.
    return line.encode("latin-1" if max(line) <= "\xff" else "utf-8", errors="replace")


def _public_url(url: str) -> str:
    url = re.sub(r"^(\w+://)[^/?#]*@", r"\1", url).partition("#")[0]
    return quote(url, safe=punctuation)


def _request(writer: WARCWriter, url: str, exchange: Exchange) -> ArcWarcRecord:
    host, path = _HOST.split(url, maxsplit=1)[1:]
    headers = [(name, redact(value)) for name, value in exchange.request_headers if not _CREDENTIAL.search(name)]
    if "host" not in {name.lower() for name, _ in headers}:
        headers.insert(0, ("Host", host))
    body = exchange.request_body or b""
    head = _Head(f"{exchange.method} /{path} HTTP/1.1", headers, is_http_request=True)
    return writer.create_warc_record(url, "request", BytesIO(body), len(body), http_headers=head)


def _response(writer: WARCWriter, url: str, exchange: Exchange) -> ArcWarcRecord:
    fields = {"WARC-Date": exchange.fetched_at}
    body = exchange.body or b""
    if exchange.method == "HEAD" or exchange.status in (204, 304):
        headers = exchange.headers
    else:
        headers = _reframed(exchange.headers, len(body))
        if exchange.body is None:
            fields["WARC-Truncated"] = "unspecified"
    head = _Head(f"{exchange.status} {responses.get(exchange.status, 'Unknown')}", headers, protocol="HTTP/1.1")
    return writer.create_warc_record(
        url, "response", BytesIO(body), len(body), warc_headers_dict=fields, http_headers=head
    )


def _reframed(headers: Iterable[tuple[str, str]], length: int) -> Headers:
    """Returns the headers for the decoded body. Those that no longer hold get the prefix that Common Crawl uses."""
    kept = [
        (f"X-Crawler-{name}" if name.lower() in _FRAMING else name, value)
        for name, value in headers
        if (name.lower(), value) != ("content-length", str(length))
    ]
    return [*kept, ("Content-Length", str(length))]
