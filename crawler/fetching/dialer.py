"""Opens connections, and only to addresses that the guard allows."""

import socket
from collections.abc import Callable
from typing import NamedTuple

from .deadline import Deadline
from .endpoints import Origin, Proxy, join
from .failures import one_line
from .guard import Guard
from .protocol import FetchError
from .resolver import Resolver
from .stream import Stream
from .tls import Contexts, Trust
from .tunnels import http_tunnel, socks_tunnel

_SECONDS_BEFORE_NEXT_ADDRESS = 3.0


class Route(NamedTuple):
    """Requests with the same route can share a connection."""

    origin: Origin
    proxy: Proxy | None
    trust: Trust


class Dialer:
    def __init__(self, guard: Guard) -> None:
        self._resolver = Resolver(guard)
        self._contexts = Contexts()

    def dial(self, route: Route, deadline: Deadline) -> Stream:
        origin, proxy, trust = route
        sock = self._to_proxy(proxy, origin, deadline) if proxy else self._to_server(origin, deadline)
        try:
            stream = Stream(sock, deadline)
            if proxy and proxy.scheme == "https":
                try:
                    stream.start_tls(self._contexts.get(Trust(trust.verify)), proxy.host)
                except OSError as error:
                    raise proxy.error(one_line(error)) from error
            if origin.secure:
                if proxy and not proxy.is_socks:
                    http_tunnel(stream, proxy, origin)
                stream.start_tls(self._contexts.get(trust), origin.host)
        except BaseException:
            sock.close()
            raise
        return stream

    def _to_server(self, origin: Origin, deadline: Deadline) -> socket.socket:
        addresses = self._resolver.allowed(origin.host, origin.port, deadline)
        try:
            return _first(addresses, deadline, lambda address, wait: _connect(address, origin.port, wait))
        except TimeoutError:
            raise deadline.error() from None
        except OSError as error:
            where = join(origin.host, origin.port)
            raise FetchError("connection", f"cannot connect to {where}: {one_line(error)}") from error

    def _to_proxy(self, proxy: Proxy, origin: Origin, deadline: Deadline) -> socket.socket:
        target = name_for_proxy(self._resolver, proxy, origin, deadline), origin.port

        def connect(address: str, wait: float) -> socket.socket:
            if proxy.is_socks:
                return socks_tunnel(proxy, address, target, deadline, wait)
            return _connect(address, proxy.port, wait)

        addresses = proxy_addresses(self._resolver, proxy, deadline)
        try:
            return _first(addresses, deadline, connect)
        except OSError as error:
            raise proxy.error(one_line(error)) from error


def name_for_proxy(resolver: Resolver, proxy: Proxy, origin: Origin, deadline: Deadline) -> str:
    """What the proxy may be asked to connect to: the host, or its checked address if the proxy looks up no names."""
    if proxy.resolves_names:
        resolver.check_written(origin.host, origin.port)
        return origin.host
    # SOCKS4 has no IPv6, and many SOCKS5 proxies lack it too.
    return min(resolver.allowed(origin.host, origin.port, deadline), key=lambda address: ":" in address)


def proxy_addresses(resolver: Resolver, proxy: Proxy, deadline: Deadline) -> list[str]:
    try:
        return resolver.resolve(proxy.host, deadline)
    except FetchError as error:
        raise proxy.error(str(error)) from error


def _first(addresses: list[str], deadline: Deadline, connect: Callable[[str, float], socket.socket]) -> socket.socket:
    for address in addresses[:-1]:
        try:
            return connect(address, min(deadline.left() / 2, _SECONDS_BEFORE_NEXT_ADDRESS))
        except OSError:
            continue
    return connect(addresses[-1], deadline.left())


def _connect(address: str, port: int, wait: float) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.settimeout(wait)
        sock.connect((address, port))
    except BaseException:
        sock.close()
        raise
    return sock
