"""Real HTTP servers on loopback that remember what they were asked."""

import contextlib
import itertools
import os
import socket
import socketserver
import threading
import time
from dataclasses import dataclass, field
from http.client import parse_headers

# On Linux all of 127/8 is loopback, and each address is a domain of its own to the crawler.
addresses = (f"127.{1 + os.getpid() % 200}.{n // 200}.{n % 200 + 1}" for n in itertools.count())


@dataclass
class Answer:
    """`body` is text, bytes, or an iterator of bytes that is streamed until the connection closes."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    kind: str | None = "text/html; charset=utf-8"
    after: float = 0


@dataclass
class Visit:
    method: str
    path: str
    headers: object
    body: bytes
    at: float
    client_port: int
    status: int = 0


def html(title, *links, extra="", after=0):
    anchors = "".join(f'<a href="{link}">{n}</a>' for n, link in enumerate(links))
    return Answer(f"<!doctype html><title>{title}</title>{extra}{anchors}", after=after)


def moved(to, status=302, headers=None):
    return Answer(status=status, headers={"Location": to, **(headers or {})})


def plain(body):
    return Answer(body, kind="text/plain")


def in_turn(*answers):
    """Gives each answer once, then the last for ever."""
    turns = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda visit: next(turns)


def pages(count, after=0, width=10):
    """A site of `count` pages in which each has `width` children and a link home."""
    paths = ["/", *(f"/n/{n}" for n in range(1, count))]
    return {
        path: html(f"N{n}", "/", *paths[n * width + 1 : (n + 1) * width + 1], after=after)
        for n, path in enumerate(paths)
    }


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError, ValueError):
            while (line := self.rfile.readline()) and self.exchange(line, time.monotonic()):
                pass

    def exchange(self, line, arrived):
        method, path, _ = line.decode("latin-1").split()
        headers = parse_headers(self.rfile)
        sent = self.rfile.read(int(headers.get("Content-Length", 0)))
        answer = self.server.respond(Visit(method, path, headers, sent, arrived, self.client_address[1]))
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        whole = isinstance(body, bytes)
        fields = {"Content-Type": answer.kind, **({"Content-Length": len(body)} if whole else {"Connection": "close"})}
        head = f"HTTP/1.1 {answer.status} Status\r\n"
        for name, values in (fields | answer.headers).items():
            for value in values if isinstance(values, list) else [values]:
                head += "" if value is None else f"{name}: {value}\r\n"
        self.wfile.write(f"{head}\r\n".encode("latin-1") + (body if whole and method != "HEAD" else b""))
        for chunk in () if whole else body:
            self.wfile.write(chunk)
        return whole


class Site(socketserver.ThreadingTCPServer):
    """`routes` maps a path to an Answer or to a function of the Visit; `otherwise` answers the rest."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, routes=None, host=None, tls=None):
        self.host = host or next(addresses)
        self.address_family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        super().__init__((self.host, 0), _Connection)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        name = f"[{self.host}]" if ":" in self.host else self.host
        self.origin = f"{'https' if tls else 'http'}://{name}:{self.port}"
        self.url = self.origin + "/"
        self.routes = dict(routes or {})
        self.otherwise = Answer("no such page", 404)
        self.everything = []
        self.busy = self.busiest = 0
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def visits(self):
        """All requests but those for robots.txt."""
        return [visit for visit in self.everything if visit.path != "/robots.txt"]

    @property
    def paths(self):
        return [visit.path for visit in self.visits]

    def respond(self, visit):
        with self._lock:
            self.everything.append(visit)
            self.busy += 1
            self.busiest = max(self.busiest, self.busy)
        route = self.routes.get(visit.path, Answer(status=404) if visit.path == "/robots.txt" else self.otherwise)
        answer = route(visit) if callable(route) else route
        visit.status = answer.status
        time.sleep(answer.after)
        with self._lock:
            self.busy -= 1
        return answer

    def close(self):
        self.shutdown()
        self.server_close()
