import io
import queue

import pytest

from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.fetching.protocol import FetcherSetup
from celeriac.crawler.fetching.registry import make_fetcher
from celeriac.crawler.request import Request
from tests.fetching.calls import LOOPBACK, get, refusal


@pytest.fixture
def kind():
    return "impersonate"


def cipher_suites(client_hello):
    hello = io.BytesIO(client_hello)
    # The record's and the handshake's headers, the version and the random bytes.
    hello.seek(5 + 4 + 2 + 32)
    hello.read(hello.read(1)[0])
    return [hello.read(2) for _ in range(int.from_bytes(hello.read(2)) // 2)]


def is_grease(suite):
    """Chrome offers one meaningless suite (RFC 8701), and OpenSSL none."""
    return suite[0] == suite[1] and suite[0] & 15 == 10


def test_its_client_hello_is_chromes(fetcher, wire, closing):
    hellos = queue.SimpleQueue()
    url = f"https://127.0.0.1:{wire(lambda sock: hellos.put(sock.recv(1 << 16))).port}/"
    refusal(closing(make_fetcher("http", FetcherSetup(Guard(LOOPBACK)))), url)
    refusal(fetcher, url)
    default, chrome = cipher_suites(hellos.get()), cipher_suites(hellos.get())
    assert not any(map(is_grease, default))
    assert is_grease(chrome[0])
    assert chrome[1:] != default


def test_it_agrees_on_http2_where_the_default_does_not(make, wire, tls, bundle, closing):
    agreed = queue.SimpleQueue()
    tls.set_alpn_protocols(["h2", "http/1.1"])

    def shake_hands(sock):
        with tls.wrap_socket(sock, server_side=True) as secured:
            agreed.put(secured.selected_alpn_protocol())
            secured.recv(1 << 16)

    url = f"https://127.0.0.1:{wire(shake_hands).port}/"
    refusal(closing(make_fetcher("http", FetcherSetup(Guard(LOOPBACK), bundle))), url)
    assert agreed.get() == "http/1.1"
    refusal(make(ca_bundle=bundle), url)
    assert agreed.get() == "h2"


def test_chromes_agent_takes_the_place_of_the_default(fetcher, site):
    web = site()
    get(fetcher, Request(web.url, headers={"User-Agent": "celeriac/1.0"}))
    assert "Chrome/" in web.visits[0].headers["User-Agent"]
