"""Trust stores, each loaded once and only when a connection needs it."""

import ssl
import threading
from pathlib import Path
from typing import NamedTuple

from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.util.ssl_ import create_urllib3_context

from ...settings.errors import BadInput
from .failures import one_line
from .protocol import FetchError


class Trust(NamedTuple):
    """requests' `verify` and `cert`."""

    verify: bool | str
    cert: str | tuple[str, str] | None = None


class Contexts:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._made: dict[Trust, ssl.SSLContext] = {}

    def get(self, trust: Trust) -> ssl.SSLContext:
        with self._lock:
            if trust not in self._made:
                try:
                    self._made[trust] = _context(trust)
                except OSError as error:
                    raise FetchError("tls", f"cannot load the CA bundle or certificate: {one_line(error)}") from error
            return self._made[trust]


def check_ca_bundle(path: str) -> None:
    try:
        _context(Trust(path))
    except FileNotFoundError:
        raise BadInput(f"ca_bundle: there is no file {path}") from None
    except OSError as error:
        raise BadInput(f"ca_bundle: {path} cannot be read as certificates in PEM form: {one_line(error)}") from None


def _context(trust: Trust) -> ssl.SSLContext:
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if trust.verify else ssl.CERT_NONE)
    context.set_alpn_protocols(["http/1.1"])
    if trust.verify:
        redis = Path(DEFAULT_CA_BUNDLE_PATH if trust.verify is True else trust.verify)
        context.load_verify_locations(*((None, redis) if redis.is_dir() else (redis, None)))
    if trust.cert:
        context.load_cert_chain(*(trust.cert if isinstance(trust.cert, tuple) else (trust.cert,)))
    return context
