"""A fetcher with Chrome's TLS fingerprint, headers and HTTP/2."""

import re
from pathlib import Path
from time import monotonic
from typing import Any, cast

from curl_cffi import Curl, CurlECode, CurlError, CurlInfo, CurlOpt
from curl_cffi.requests.impersonate import DEFAULT_CHROME
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3 import HTTPHeaderDict

from ...settings.secrets import redact
from ..request import Request
from ..response import Response
from .blocking import Blocking
from .codings import ACCEPTED
from .deadline import Deadline
from .dialer import name_for_proxy, proxy_addresses
from .endpoints import Origin, Proxy, join, locate, parse_proxy
from .failures import failure
from .guard import parse_address
from .headers import has_default_agent
from .idle import Idle
from .message import METHODS_WITH_BODY, check_request_line, field_lines
from .protocol import FetchError, FetcherSetup, Terms
from .resolver import Resolver
from .transfer import Transfer
from .tunnels import SERVER_DOWN_STATUSES

_REASONS = {
    CurlECode.COULDNT_RESOLVE_HOST: "dns",
    CurlECode.COULDNT_CONNECT: "connection",
    CurlECode.GOT_NOTHING: "connection",
    CurlECode.PARTIAL_FILE: "connection",
    CurlECode.RECV_ERROR: "connection",
    CurlECode.SEND_ERROR: "connection",
    CurlECode.HTTP2: "connection",
    CurlECode.HTTP2_STREAM: "connection",
    CurlECode.OPERATION_TIMEDOUT: "timeout",
    CurlECode.PEER_FAILED_VERIFICATION: "tls",
    CurlECode.SSL_CACERT_BADFILE: "tls",
    CurlECode.SSL_CONNECT_ERROR: "tls",
}
# CURLPX_REPLY_CONNECTION_REFUSED, _HOST_UNREACHABLE, _NETWORK_UNREACHABLE, _TTL_EXPIRED and CURLPX_REQUEST_FAILED.
_SERVER_DOWN_SOCKS_CODES = (19, 21, 22, 24, 26)
_EMPTY_FIELD = re.compile(rb"^([^:]+): *$")
_WRAPPING = re.compile(r"^.*?curl: \(\d+\) |\.? See https://curl\.se.*$")


class ImpersonateFetcher:
    def __init__(self, setup: FetcherSetup) -> None:
        self._resolver = Resolver(setup.guard)
        self._ca_bundle = setup.ca_bundle or DEFAULT_CA_BUNDLE_PATH
        # A handle holds its connection, and descriptors by which libcurl wakes itself.
        self._idle: Idle[Curl] = Idle(descriptors_each=4)

    def fetch(self, request: Request, terms: Terms) -> Response:
        deadline, blocking = Deadline(terms.timeout), Blocking()
        origin, target = locate(request.url)
        check_request_line(request.method, target)
        proxy = parse_proxy(request.proxy) if request.proxy else None

        def wants_body(status: int, headers: HTTPHeaderDict) -> bool:
            if proxy and status == 407:
                raise proxy.error("it wants a valid login (status 407)")
            return blocking.call_back(lambda: terms.wants_body(status, headers))

        transfer = Transfer(terms, deadline, wants_body, head=request.method == "HEAD")
        options = self._route_options(origin, proxy, deadline) | _request_options(request)
        options |= {
            CurlOpt.HEADERFUNCTION: transfer.on_header,
            CurlOpt.WRITEFUNCTION: transfer.on_data,
            CurlOpt.TIMEOUT_MS: int(deadline.left() * 1000) + 1,
        }
        if origin.secure or not proxy or proxy.is_socks:
            options[CurlOpt.REQUEST_TARGET] = target
        curl = self._idle.take((origin, proxy)) or Curl()
        try:
            _perform(curl, options, transfer, terms, blocking)
            return Response(request, cast(int, transfer.status), transfer.headers, transfer.body())
        except CurlError as error:
            raise failure(_explain(error, curl, proxy, deadline), transfer.status) from None
        except FetchError as error:
            raise failure(error, transfer.status) from None
        finally:
            curl.reset()
            self._idle.put((origin, proxy), curl)

    def close(self) -> None:
        self._idle.close()

    def _route_options(self, origin: Origin, proxy: Proxy | None, deadline: Deadline) -> dict[CurlOpt, Any]:
        is_folder = Path(self._ca_bundle).is_dir()
        options: dict[CurlOpt, Any] = {
            CurlOpt.CAINFO: self._ca_bundle,
            CurlOpt.PROXY_CAINFO: self._ca_bundle,
            # Empty, so that neither is read from the environment.
            CurlOpt.PROXY: "",
            CurlOpt.NOPROXY: "",
        }
        if is_folder:
            options |= dict.fromkeys((CurlOpt.CAINFO, CurlOpt.PROXY_CAINFO), DEFAULT_CA_BUNDLE_PATH)
            options |= dict.fromkeys((CurlOpt.CAPATH, CurlOpt.PROXY_CAPATH), self._ca_bundle)
        if proxy is None:
            # For any name, so that however libcurl spells the host, it reaches only addresses that were checked.
            options[CurlOpt.RESOLVE] = [
                _pin("*", origin.port, self._resolver.allowed(origin.host, origin.port, deadline))
            ]
            return options
        name = name_for_proxy(self._resolver, proxy, origin, deadline)
        pins = [] if name == origin.host else [_pin(origin.host, origin.port, [name])]
        if parse_address(proxy.host) is None:
            pins.append(_pin(proxy.host, proxy.port, proxy_addresses(self._resolver, proxy, deadline)))
        if proxy.user or proxy.password:
            options |= {CurlOpt.PROXYUSERNAME: proxy.user, CurlOpt.PROXYPASSWORD: proxy.password}
        return options | {
            CurlOpt.PROXY: f"{proxy.scheme}://{join(proxy.host, proxy.port)}",
            CurlOpt.RESOLVE: pins,
            CurlOpt.SUPPRESS_CONNECT_HEADERS: 1,
        }


def _pin(host: str, port: int, addresses: list[str]) -> str:
    return f"{host}:{port}:" + ",".join(f"[{address}]" if ":" in address else address for address in addresses)


def _request_options(request: Request) -> dict[CurlOpt, Any]:
    headers = request.headers.copy()
    if has_default_agent(headers):
        headers.discard("User-Agent")
    # "Name;" sends an empty header, and "Name:" keeps libcurl from adding its own.
    lines = [_EMPTY_FIELD.sub(rb"\1;", line) for line in field_lines(headers.itermerged())]
    options: dict[CurlOpt, Any] = {
        CurlOpt.URL: request.url,
        CurlOpt.PATH_AS_IS: 1,
        CurlOpt.NOSIGNAL: 1,
        CurlOpt.ACCEPT_ENCODING: ACCEPTED,
        CurlOpt.HTTP_CONTENT_DECODING: 0,
        CurlOpt.CUSTOMREQUEST: request.method,
        CurlOpt.NOBODY: int(request.method == "HEAD"),
        CurlOpt.HTTPHEADER: lines,
    }
    if request.body is not None or request.method in METHODS_WITH_BODY:
        options |= {CurlOpt.POSTFIELDS: request.body or b"", CurlOpt.POSTFIELDSIZE: len(request.body or b"")}
        lines += [f"{name}:".encode() for name in ("Content-Type", "Expect") if name not in headers]
    return options


def _perform(curl: Curl, options: dict[CurlOpt, Any], transfer: Transfer, terms: Terms, blocking: Blocking) -> None:
    curl.impersonate(DEFAULT_CHROME)
    for option, value in options.items():
        curl.setopt(option, value)
    started = monotonic()
    try:
        blocking.run(curl.perform)
    except CurlError:
        if not transfer.stopped:
            raise
    finally:
        if curl.getinfo(CurlInfo.REQUEST_SIZE):
            terms.sent_at = started + cast(float, curl.getinfo(CurlInfo.PRETRANSFER_TIME))
    if transfer.status is None:
        raise FetchError("connection", "the headers were cut short")


def _explain(error: CurlError, curl: Curl, proxy: Proxy | None, deadline: Deadline) -> FetchError:
    message = redact(_WRAPPING.sub("", str(error).partition("\n")[0]))
    if proxy:
        tunnel = cast(int, curl.getinfo(CurlInfo.HTTP_CONNECTCODE))
        if tunnel in SERVER_DOWN_STATUSES or curl.getinfo(CurlInfo.PROXY_ERROR) in _SERVER_DOWN_SOCKS_CODES:
            return FetchError("connection", f"the proxy cannot reach the server: {message}")
        unreached = error.code == CurlECode.OPERATION_TIMEDOUT and not curl.getinfo(CurlInfo.PRIMARY_IP)
        if tunnel >= 300 or unreached or error.code in (CurlECode.PROXY, CurlECode.COULDNT_CONNECT):
            return proxy.error(message)
    reason = _REASONS.get(CurlECode(error.code), "bad-response")
    return deadline.error() if reason == "timeout" else FetchError(reason, message)
