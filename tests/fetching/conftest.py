import contextlib
import socket
import ssl

import pytest
import trustme

from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.fetching.protocol import FetcherSetup
from celeriac.crawler.fetching.registry import make_fetcher
from tests.fetching.calls import LOOPBACK
from tests.support.proxies import ProxyServer
from tests.support.wires import Wire


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The only names that resolve: each to a list of addresses, or to a function that returns one."""
    known, real = {}, socket.getaddrinfo

    def look_up(host, port, family=0, type=0, proto=0, flags=0):
        found = known.get(host, [host])
        return [
            entry
            for address in (found() if callable(found) else found)
            for entry in real(address, port, family, type, proto, socket.AI_NUMERICHOST)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return known


@pytest.fixture
def closing():
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def kind():
    return "http"


@pytest.fixture
def make(kind, closing):
    return lambda guard=None, **setup: closing(make_fetcher(kind, FetcherSetup(guard or Guard(LOOPBACK), **setup)))


@pytest.fixture
def fetcher(make):
    return make()


@pytest.fixture
def wire(closing):
    return lambda script: closing(Wire(script))


@pytest.fixture
def proxy(closing):
    return lambda *sites, **options: closing(ProxyServer(*sites, **options))


@pytest.fixture
def dead_port(closing):
    """A port of ours on which nothing listens."""
    sock = closing(socket.socket())
    sock.bind(("127.0.0.1", 0))
    return sock.getsockname()[1]


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def bundle(authority):
    with authority.cert_pem.tempfile() as path:
        yield path


@pytest.fixture
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "site.test").configure_cert(context)
    return context
