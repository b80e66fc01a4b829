"""Says what a libcurl error means for a crawl, and whether the proxy or the site is at fault."""

import re

import pycurl

from ....settings.secrets import redact
from ..endpoints import Proxy, Route
from ..failures import SiteForbidden
from ..protocol import FetchError
from .connection import Connection, Result

# pycurl has no names for these.
_E_HTTP2_STREAM, _E_PROXY = 92, 97
_REASONS = {
    pycurl.E_COULDNT_RESOLVE_HOST: "dns",
    pycurl.E_OPERATION_TIMEDOUT: "timeout",
    **dict.fromkeys((pycurl.E_COULDNT_CONNECT, pycurl.E_GOT_NOTHING, pycurl.E_PARTIAL_FILE), "connection"),
    **dict.fromkeys((pycurl.E_RECV_ERROR, pycurl.E_SEND_ERROR, pycurl.E_HTTP2, _E_HTTP2_STREAM), "connection"),
    **dict.fromkeys((pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CONNECT_ERROR), "tls"),
    **dict.fromkeys((pycurl.E_SSL_CACERT_BADFILE, pycurl.E_SSL_CERTPROBLEM), "tls"),
}
# The CURLproxycode of each SOCKS reply that is about the site: its name or its kind of address will not do, or it
# refuses, is unreachable or fails in some other way.
_SITE_DOWN_SOCKS_CODES = (9, 17, 19, 20, 21, 22, 24, 26)
_NOT_ALLOWED_SOCKS_CODE = 23
# With these, a proxy refuses its user rather than the site: it wants a payment or a login, or is overloaded.
_USER_REFUSED = (401, 402, 407, 408, 429)
_NOT_TLS = re.compile(r"wrong.version.number|packet.length.too.long", re.IGNORECASE)


def explain(result: Result, connection: Connection, route: Route) -> FetchError:
    reason, message = _REASONS.get(result.code, "bad-response"), redact(result.message).partition("\n")[0]
    try_http = f"try http://{route.origin.authority}"
    if route.proxy and (error := _behind_proxy(route.proxy, connection, result.code, reason, message)):
        return error
    if not route.proxy and reason == "timeout" and connection.getinfo(pycurl.NUM_CONNECTS) and not is_sent(connection):
        message += f": the TLS handshake did not end; if the server has no TLS, {try_http}"
    if result.code == pycurl.E_PEER_FAILED_VERIFICATION:
        if "local issuer" in message:
            message = "the server leaves out an intermediate certificate, or its authority is unknown (see --ca-bundle)"
        message = f"bad certificate: {message}; --insecure accepts any"
    elif result.code == pycurl.E_SSL_CONNECT_ERROR:
        if _NOT_TLS.search(message):
            message = f"the server does not speak TLS; {try_http}"
        elif re.search(r"reset|eof|SYSCALL|closed", message):
            return FetchError("connection", f"the server hung up on the TLS handshake; if it has no TLS, {try_http}")
        elif not route.insecure:
            message += "; --insecure accepts old TLS versions and ciphers"
    elif result.code == pycurl.E_RECV_ERROR and "alert" in message.lower():
        # Under TLS 1.3 a server refuses a client's certificate only after the handshake.
        reason = "tls"
    return FetchError(reason, message)


def _behind_proxy(proxy: Proxy, connection: Connection, code: int, reason: str, message: str) -> FetchError | None:
    """Returns the error if it was the proxy that failed, or that reported the site's failure."""
    tunnel, socks = connection.getinfo(pycurl.HTTP_CONNECTCODE), connection.getinfo(pycurl.PROXY_ERROR)
    if tunnel >= 500 or tunnel == 404 or socks in _SITE_DOWN_SOCKS_CODES:
        return FetchError("connection", f"the proxy cannot reach the server: {message}")
    if (tunnel >= 300 and tunnel not in _USER_REFUSED) or socks == _NOT_ALLOWED_SOCKS_CODE:
        return SiteForbidden("proxy", str(proxy.error(message)))
    if (
        tunnel >= 300
        or code in (_E_PROXY, pycurl.E_COULDNT_CONNECT)
        or (reason == "timeout" and not connection.getinfo(pycurl.NUM_CONNECTS) and not is_sent(connection))
        or (not tunnel and proxy.speaks_http and (reason == "tls" or "CONNECT" in message))
    ):
        return proxy.error(message)
    return None


def is_sent(connection: Connection) -> bool:
    """Whether the connection has been made and the request has left."""
    return bool(connection.getinfo(pycurl.PRETRANSFER_TIME))
