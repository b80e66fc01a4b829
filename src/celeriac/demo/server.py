"""Serves the shop on loopback."""

import socketserver
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from ..settings.errors import BadInput
from .site import Page, pages

SERVE_PORT = 8765


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Site"

    def do_GET(self) -> None:
        found = self.server.pages.get(self.path)
        page = found or Page("No such page", "text/plain")
        body = page.body.encode()
        tag = f'"{zlib.crc32(body):x}"'
        status = 404 if not found else 301 if page.location else 304 if self.headers["If-None-Match"] == tag else 200
        self.send_response(status)
        headers = {"Content-Type": page.kind, "Content-Length": str(len(body)), "ETag": tag, "Location": page.location}
        for name, value in headers.items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if status == 304 else body)

    def log_message(self, format: str, *args: object) -> None:
        """The crawl says what it fetched."""


class Site(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        origin = f"http://127.0.0.1:{self.server_address[1]}"
        self.url = f"{origin}/"
        self.pages = pages(origin)
        self.thread = threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True)

    def handle_error(self, request: object, client_address: object) -> None:
        """A crawler that hangs up is no error."""


@contextmanager
def serving(port: int) -> Iterator[Site]:
    try:
        site = Site(port)
    except OSError as error:
        raise BadInput(f"cannot serve the demo site on port {port}: {error.strerror}") from None
    with site:
        site.thread.start()
        try:
            yield site
        finally:
            site.shutdown()
