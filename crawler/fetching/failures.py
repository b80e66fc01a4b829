"""The errors that every fetcher raises in the same words."""

from ...settings.errors import Error
from ...settings.secrets import redact
from .protocol import FetchError


class SiteForbidden(FetchError):
    """A proxy that works will not connect to this one site."""


class UnexpectedError(FetchError):
    """Wraps an exception that is not the site's doing. It comes from a hook of the spider's session, or from a bug."""

    def __init__(self, error: Exception) -> None:
        super().__init__("internal-error", f"{type(error).__name__}: {one_line(error)}")
        self.error = error


def failure(error: Exception, status: int | None = None) -> FetchError:
    """Returns `error` as a FetchError, with the status of the response if that had come."""
    if isinstance(error, OSError):
        error = FetchError("timeout" if isinstance(error, TimeoutError) else "connection", one_line(error))
    elif not isinstance(error, FetchError):
        error = FetchError("bad-response", one_line(error)) if isinstance(error, Error) else UnexpectedError(error)
    error.status = error.status or status
    return error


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
