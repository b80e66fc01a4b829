"""Asking a proxy for a connection to a server."""

import socket
from http.client import HTTPException
from typing import Any, cast

import socks

from .deadline import Deadline
from .endpoints import Origin, Proxy, join
from .failures import one_line
from .protocol import FetchError
from .reply import Reply
from .stream import Stream

# With these answers the proxy works and the server does not, which must count against the server.
SERVER_DOWN_STATUSES = (502, 503, 504)
_SERVER_DOWN_SOCKS_CODES = ("0x03", "0x04", "0x05", "0x06", "0x5b")


def http_tunnel(stream: Stream, proxy: Proxy, origin: Origin) -> None:
    target = join(origin.host, origin.port)
    fields = "".join(f"{name}: {value}\r\n" for name, value in {"Host": target, **proxy.headers}.items())
    try:
        stream.sendall(f"CONNECT {target} HTTP/1.1\r\n{fields}\r\n".encode())
        with Reply(cast(socket.socket, stream), method="CONNECT") as reply:
            reply.begin()
    except (OSError, HTTPException) as error:
        raise proxy.error(one_line(error)) from error
    if reply.status in SERVER_DOWN_STATUSES:
        raise FetchError("connection", f"the proxy cannot reach {target}: status {reply.status}")
    if reply.status >= 300:
        raise proxy.error(f"it refused a tunnel with status {reply.status}")


class _SocksSocket(socks.socksocket):  # type: ignore[misc]
    deadline: Deadline

    def recv_into(self, *args: Any) -> int:
        self.settimeout(self.deadline.left())
        try:
            return cast(int, super().recv_into(*args))
        except TimeoutError:
            raise self.deadline.error() from None


def socks_tunnel(proxy: Proxy, address: str, target: tuple[str, int], deadline: Deadline, wait: float) -> socket.socket:
    """Raises OSError if the proxy does not answer at `address` within `wait` seconds."""
    with _SocksSocket(socket.AF_INET6 if ":" in address else socket.AF_INET) as sock:
        sock.deadline = deadline
        kind = socks.SOCKS5 if proxy.scheme.startswith("socks5") else socks.SOCKS4
        sock.set_proxy(kind, address, proxy.port, True, proxy.user, proxy.password)
        sock.settimeout(wait)
        try:
            sock.connect(target)
        except socks.ProxyError as error:
            cause = error.socket_err or error
            if str(cause).startswith(_SERVER_DOWN_SOCKS_CODES):
                raise FetchError("connection", f"the proxy cannot reach {join(*target)}: {cause}") from error
            raise cause from None
        return socket.socket(fileno=sock.detach())
