"""Turns a route and a request into libcurl's options."""

import re
from collections.abc import Mapping
from pathlib import Path

import pycurl
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from ..codings import ACCEPTED
from ..deadline import Deadline
from ..endpoints import Route, join
from ..failures import unsendable
from ..headers import TOKEN, header_line
from ..resolver import Resolver
from .connection import Options

# pycurl has no name for it.
_SUPPRESS_CONNECT_HEADERS = 265
_TARGET = re.compile(r"[!-~]+")
# The body is always sent whole, so any other word on its length would put the connection out of step.
_FRAMING = ("content-length", "transfer-encoding")


def route_options(route: Route, resolver: Resolver, deadline: Deadline) -> Options:
    """The options of a new connection. They name the addresses that the guard allows, so libcurl looks up none."""
    origin, proxy = route.origin, route.proxy
    options: Options = {
        pycurl.URL: origin.url,
        pycurl.NOSIGNAL: 1,
        pycurl.BUFFERSIZE: 1 << 16,
        pycurl.ACCEPT_ENCODING: ACCEPTED,
        pycurl.HTTP_CONTENT_DECODING: 0,
        # Empty, so that neither is read from the environment.
        pycurl.PROXY: "",
        pycurl.NOPROXY: "",
        **_tls_options(route),
    }
    if origin.login:
        options[pycurl.USERNAME], options[pycurl.PASSWORD] = origin.login
    if proxy is None:
        return options | {pycurl.RESOLVE: [_pin("*", origin.port, resolver.allowed(origin, deadline))]}
    pins = []
    if proxy.resolves_names:
        resolver.check_written(origin)
    else:
        # SOCKS4 has no IPv6, and many SOCKS5 proxies lack it too.
        address = min(resolver.allowed(origin, deadline), key=lambda address: ":" in address)
        pins.append(_pin("*", origin.port, [address]))
    pins.append(_pin(proxy.host, proxy.port, resolver.proxy_addresses(proxy, deadline)))
    if proxy.user or proxy.password:
        options[pycurl.PROXYUSERNAME], options[pycurl.PROXYPASSWORD] = proxy.user, proxy.password
    address = f"{proxy.scheme}://{join(proxy.host, proxy.port)}"
    return options | {pycurl.PROXY: address, pycurl.RESOLVE: pins, _SUPPRESS_CONNECT_HEADERS: 1}


def request_options(
    route: Route, method: str, target: str, headers: Mapping[str, str | bytes], body: bytes | None
) -> Options:
    """The options of one request. `target` is its path and query, which are sent exactly as they are."""
    if not (TOKEN.fullmatch(method) and _TARGET.fullmatch(target)):
        raise unsendable()
    if route.proxy and route.proxy.speaks_http and not route.origin.secure:
        target = route.origin.url + target
    lines = [header_line(name, value) for name, value in headers.items() if name.lower() not in _FRAMING]
    options: Options = {pycurl.HTTPGET: 1, pycurl.CUSTOMREQUEST: method, pycurl.REQUEST_TARGET: target}
    if method == "HEAD":
        options[pycurl.NOBODY] = 1
    elif body is not None or method in ("POST", "PUT", "PATCH"):
        options |= {pycurl.POSTFIELDS: body or b"", pycurl.POSTFIELDSIZE: len(body or b"")}
        # A name without a value keeps libcurl from adding its own.
        lines += [f"{name}:".encode() for name in ("Content-Type", "Expect") if name not in headers]
    options[pycurl.HTTPHEADER] = lines
    return options


def _pin(host: str, port: int, addresses: list[str]) -> str:
    """An entry for libcurl's DNS cache. The host `*` holds however libcurl spells the site's name."""
    return f"{join(host, port)}:" + ",".join(f"[{address}]" if ":" in address else address for address in addresses)


def _tls_options(route: Route) -> Options:
    bundle = DEFAULT_CA_BUNDLE_PATH if isinstance(route.verify, bool) else str(route.verify)
    file, folder = (None, bundle) if Path(bundle).is_dir() else (bundle, None)
    options: Options = {pycurl.CAINFO: file, pycurl.PROXY_CAINFO: file}
    options |= {pycurl.CAPATH: folder, pycurl.PROXY_CAPATH: folder}
    if route.insecure or not route.verify:
        options |= {pycurl.SSL_VERIFYPEER: 0, pycurl.SSL_VERIFYHOST: 0}
    if not route.verify:
        options |= {pycurl.PROXY_SSL_VERIFYPEER: 0, pycurl.PROXY_SSL_VERIFYHOST: 0}
    if route.insecure:
        options[pycurl.SSLVERSION] = pycurl.SSLVERSION_TLSv1_0
    if route.cert:
        certificate, key = route.cert if isinstance(route.cert, tuple) else (route.cert, None)
        options |= {pycurl.SSLCERT: str(certificate), pycurl.SSLKEY: str(key or certificate)}
    return options
