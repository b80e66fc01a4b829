"""A made-up web on loopback, in a process of its own. It notes when each request arrived, by the kernel's clock."""

import heapq
import itertools
import multiprocessing
import random
import selectors
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

_SO_TIMESTAMPNS = 35
_NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %d\r\n\r\n"


@dataclass(frozen=True)
class Shape:
    domains: int
    pages: int
    """On each domain."""
    latency: float = 0
    size: int = 30_000
    children: int = 10
    """The links on a page that no earlier page had."""
    foreign: int | None = None
    """If set, the sites never end, a page has only its menu and its children, and so many are on other domains."""
    abroad: bool = False
    """Whether a page has only its children, which are those of the next domain. A lost link then loses pages."""


@dataclass
class Traffic:
    arrivals: list[list[float]]
    """For each domain, robots.txt included."""
    pages: int = 0
    peaks: list[tuple[float, int]] = field(default_factory=list)
    """Each new high of the requests in flight, and when it was reached."""

    def gaps(self) -> list[float]:
        return [b - a for times in self.arrivals for a, b in itertools.pairwise(sorted(times))]


def _prose(rng: random.Random, size: int) -> bytes:
    words = ["".join(rng.choices("etaoinshrdlucmfwypvbg", k=rng.randint(2, 9))) for _ in range(2000)]
    text = ""
    while len(text) < size:
        some = [" ".join(rng.choices(words, k=count)) for count in (12, 2, 9, 1, 6)]
        text += '<div class="part"><p>{} <em>{}</em> {} <code>{}</code> {}.</p></div>\n'.format(*some)
    return text.encode()


class _Server:
    def __init__(self, shape: Shape, listeners: list[socket.socket]) -> None:
        self._shape = shape
        self._traffic = Traffic([[] for _ in listeners])
        self._prose = [_prose(random.Random(seed), shape.size - 2500) for seed in range(16)]
        self._menu = self._links(range(25))
        self._origins = [
            b"http://%b:%d" % (host.encode(), port) for host, port in map(socket.socket.getsockname, listeners)
        ]
        self._new_pages, self._chance = itertools.count(25), random.Random(0)
        self._waiting: list[tuple[float, int, socket.socket, bytes]] = []
        self._order = itertools.count()
        self._selector = selectors.DefaultSelector()
        for domain, listener in enumerate(listeners):
            self._selector.register(listener, selectors.EVENT_READ, (self._accept, domain))

    def _links(self, numbers: Iterator[int] | range) -> bytes:
        pages = self._shape.pages
        return b"".join([b'<li><a href="/articles/%d.html">Read on</a></li>' % (n % pages) for n in numbers])

    def _page(self, n: int, domain: int) -> bytes:
        """A menu of 25 links, the children, 10 neighbours, and 5 from anywhere in the site."""
        anywhere = [n * 7919 + step * 104_729 for step in range(1, 6)]
        children = range(self._shape.children * n + 1, self._shape.children * (n + 1) + 1)
        if self._shape.abroad:
            origin, last = self._origins[(domain + 1) % len(self._origins)], self._shape.pages - 1
            body = b"".join(b'<a href="%b/articles/%d.html">On</a>' % (origin, m) for m in children if m <= last)
            return _HEAD % len(body) + body
        if (foreign := self._shape.foreign) is None:
            links = self._links(itertools.chain(children, range(n + 1, n + 11), anywhere))
        else:
            origins = self._chance.choices(self._origins, k=foreign) + [b""] * (self._shape.children - foreign)
            links = b"".join(
                b'<a href="%b/articles/%d.html">On</a>' % pair for pair in zip(origins, self._new_pages, strict=False)
            )
        body = b"<!doctype html><title>Page %d</title><ul>%b</ul>%b<ul>%b</ul>"
        body %= n, self._menu, self._prose[n % 16], links
        return _HEAD % len(body) + body

    def _accept(self, listener: socket.socket, domain: int) -> None:
        link = listener.accept()[0]
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._selector.register(link, selectors.EVENT_READ, (self._read, domain))

    def _read(self, link: socket.socket, domain: int) -> None:
        request, notes = b"", []
        with suppress(OSError):
            request, notes, _, _ = link.recvmsg(65536, 64)
        if not request:
            self._selector.unregister(link)
            link.close()
        elif request.startswith(b"GET "):
            seconds, nanoseconds = struct.unpack("ll", notes[0][2])
            self._traffic.arrivals[domain].append(arrived := seconds + nanoseconds / 1e9)
            path = request.split(b" ", 2)[1]
            is_page = path.startswith(b"/articles/")
            self._traffic.pages += is_page
            answer = self._page(int(path[10:-5]), domain) if is_page else _NOT_FOUND
            heapq.heappush(self._waiting, (arrived + self._shape.latency, next(self._order), link, answer))
            if len(self._waiting) > len(self._traffic.peaks):
                self._traffic.peaks.append((arrived, len(self._waiting)))

    def serve(self, parent: Connection) -> None:
        def report(*_: object) -> None:
            parent.send(self._traffic if parent.recv() == "traffic" else self._traffic.pages)

        self._selector.register(parent, selectors.EVENT_READ, (report, 0))
        while True:
            for key, _ in self._selector.select(self._waiting[0][0] - time.time() if self._waiting else None):
                key.data[0](key.fileobj, key.data[1])
            while self._waiting and self._waiting[0][0] <= time.time():
                _, _, link, answer = heapq.heappop(self._waiting)
                with suppress(OSError):
                    link.sendall(answer)


@dataclass
class Web:
    seeds: list[str]
    _server: Connection

    def traffic(self) -> Traffic:
        self._server.send("traffic")
        return self._server.recv()

    def pages_served(self) -> int:
        self._server.send("pages")
        return self._server.recv()


@contextmanager
def serving(shape: Shape) -> Iterator[Web]:
    """Each loopback address is a domain of its own."""
    hosts = [f"127.77.{n // 250}.{n % 250 + 1}" for n in range(shape.domains)]
    listeners = [socket.create_server((host, 0), backlog=1024) for host in hosts]
    seeds = ["http://{}:{}/articles/0.html".format(*listener.getsockname()) for listener in listeners]
    for listener in listeners:
        listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    near, far = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=lambda: _Server(shape, listeners).serve(far))
    process.start()
    for listener in listeners:
        listener.close()
    try:
        web = Web(seeds, near)
        web.pages_served()
        yield web
    finally:
        process.kill()
        process.join()
