"""A socket on which nothing outlasts the deadline of the request that is using it."""

import io
import socket
import ssl
from typing import Any, cast

from urllib3.util.ssltransport import SSLTransport
from urllib3.util.wait import wait_for_read

from .deadline import Deadline

_BUFFER = 1 << 16
# Setting a socket's time-out is a system call. Waiting in steps needs one only in a request's last second.
_STEP_SECONDS = 1.0


class TimedSocket:
    def __init__(self, sock: socket.socket, deadline: Deadline) -> None:
        self.sock = sock
        self.deadline = deadline

    def recv_into(self, buffer: Any) -> int:
        while True:
            self._arm()
            try:
                return self.sock.recv_into(buffer)
            except TimeoutError:
                continue

    def recv(self, size: int) -> bytes:
        buffer = bytearray(size)
        return bytes(memoryview(buffer)[: self.recv_into(buffer)])

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._arm()
            try:
                rest = rest[self.sock.send(rest) :]
            except TimeoutError:
                continue

    def _arm(self) -> None:
        wait = min(self.deadline.left(), _STEP_SECONDS)
        if wait != self.sock.gettimeout():
            self.sock.settimeout(wait)


class _Reader(io.RawIOBase):
    def __init__(self, source: TimedSocket | SSLTransport) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return cast(int, self._source.recv_into(buffer))


class Stream:
    """A connection's bytes, through any layers of TLS."""

    def __init__(self, sock: socket.socket, deadline: Deadline) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._bottom = TimedSocket(sock, deadline)
        self._top: TimedSocket | SSLTransport = self._bottom

    def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        # Unlike an SSLSocket, this reads through the deadline on gevent too, and nests inside a proxy's TLS.
        self._top = SSLTransport(cast(socket.socket, self._top), context, host.rstrip("."))

    def limit(self, deadline: Deadline) -> None:
        self._bottom.deadline = deadline

    def is_quiet(self) -> bool:
        """False once the server has closed an idle stream, or spoken out of turn."""
        return not wait_for_read(self._bottom.sock, timeout=0)

    def sendall(self, data: bytes) -> None:
        self._top.sendall(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self._top), _BUFFER)

    def close(self) -> None:
        self._bottom.sock.close()
