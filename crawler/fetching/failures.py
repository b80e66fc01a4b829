"""Says in one line, and with one reason, what a library's exception means."""

import ssl
from http.client import HTTPException, IncompleteRead

from ...settings.secrets import redact
from .protocol import FetchError


def failure(error: Exception, status: int | None = None) -> FetchError:
    found = error if isinstance(error, FetchError) else FetchError(*_explain(error))
    found.status = found.status or status
    return found


def one_line(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return redact(text).strip().partition("\n")[0][:200]


def too_large(max_bytes: int) -> FetchError:
    return FetchError("too-large", f"the body is larger than {max_bytes:,} bytes")


def unsendable() -> FetchError:
    return FetchError("bad-response", "the request's method, URL or headers are not fit for HTTP")


def private_address(host: str, address: str | None = None) -> FetchError:
    what = f"{host} is not" if address in (None, host) else f"{host} resolves to {address}, which is not"
    return FetchError("private-address", f"{what} a public address; --allow-network lets a crawl reach it")


def _explain(error: Exception) -> tuple[str, str]:
    match error:
        case ssl.SSLCertVerificationError():
            return "tls", f"bad certificate: {error.verify_message}"
        case ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return "connection", "the server closed the TLS connection"
        case ssl.SSLError():
            return "tls", f"TLS failed: {(getattr(error, 'reason', None) or one_line(error)).lower().replace('_', ' ')}"
        case TimeoutError():
            return "timeout", "the connection timed out"
        case OSError():
            return "connection", one_line(error)
        case IncompleteRead():
            return "connection", "the body was cut short"
        case HTTPException():
            return "bad-response", one_line(error)
    return "bad-response", f"{type(error).__name__}: {one_line(error)}"
