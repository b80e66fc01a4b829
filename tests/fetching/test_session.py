"""A spider's own requests.Session, under the http fetcher."""

import gzip
import ssl
import tracemalloc

import pytest
import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPDigestAuth

from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.request import Request
from tests.fetching.calls import get, refusal
from tests.support.sites import Answer, in_turn, moved, plain
from tests.support.wires import drip


@pytest.fixture
def session():
    return requests.Session()


@pytest.fixture
def fetcher(make, session):
    return make(session=lambda: session)


def test_auth_headers_and_params_apply_and_the_url_stays(fetcher, session, site):
    session.auth, session.params = ("me", "p@ss"), {"key": "a b", "off": "none"}
    session.headers.update({"User-Agent": "mine", "X-Both": "session"})
    web = site()
    get(fetcher, Request(web.url + "[1]?off=10%", headers={"User-Agent": "celeriac/1", "X-Both": "request"}))
    [visit] = web.visits
    assert visit.path == "/[1]?off=10%&key=a+b"
    sent = [visit.headers[name] for name in ("Authorization", "User-Agent", "X-Both")]
    assert sent == ["Basic bWU6cEBzcw==", "mine", "request"]


def test_the_crawls_cookie_wins_over_the_sessions(fetcher, session, site):
    web = site({"/": Answer(headers={"Set-Cookie": ["a=session", "b=session"]})})
    get(fetcher, web.url)
    get(fetcher, Request(web.url, headers={"Cookie": "a=crawl"}))
    assert web.visits[1].headers["Cookie"] == "a=crawl; b=session"


def test_digest_auth_answers_the_challenge(fetcher, session, site):
    session.auth = HTTPDigestAuth("me", "hush")
    challenge = Answer("who?", 401, {"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
    web = site({"/": in_turn(challenge, plain("welcome"))})
    assert get(fetcher, Request(web.url, data="form")).body == b"welcome"
    assert web.visits[1].headers["Authorization"].startswith('Digest username="me"')
    assert web.visits[1].body == b"form"


def test_a_client_certificate_and_the_sessions_ca(fetcher, session, site, tls, authority, bundle):
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    web = site({"/": plain("known")}, host="127.0.0.1", tls=tls)
    with authority.issue_cert("client.test").private_key_and_cert_chain_pem.tempfile() as path:
        session.verify, session.cert = bundle, path
        assert get(fetcher, web.url).body == b"known"


def test_the_sessions_proxy_is_used(fetcher, session, site, proxy):
    web = site({"/": plain("through")})
    session.proxies = {"http": f"socks5h://{proxy(web).address}"}
    assert get(fetcher, f"http://far.test:{web.port}/").body == b"through"


def test_a_bad_redirect_is_returned(fetcher, site):
    assert get(fetcher, site({"/": moved("http://[bad")}).url).status == 302


def test_the_guard_still_applies(make, wire):
    server = wire(b"")
    assert refusal(make(Guard(), session=requests.Session), server.url).reason == "private-address"
    assert server.connections == 0


def test_the_limits_hold_for_a_hook_that_reads_the_body(fetcher, session, site, wire):
    read = []
    session.hooks["response"].append(lambda response, **_: read.append(response.text))
    web = site({"/": plain("short"), "/bomb": Answer(gzip.compress(bytes(9999)), headers={"Content-Encoding": "gzip"})})
    assert (get(fetcher, web.url).body, read) == (b"short", ["short"])
    assert refusal(fetcher, web.url + "bomb", max_bytes=999).reason == "too-large"
    assert refusal(fetcher, wire(drip(b"HTTP/1.1 200 OK\r\n\r\n", b"x")).url, timeout=0.15).reason == "timeout"


def test_a_body_at_the_cap_stays_within_twice_the_cap(fetcher, wire):
    cap = 4 << 20
    server = wire(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(cap))
    tracemalloc.start()
    try:
        assert len(get(fetcher, server.url, max_bytes=cap).body) == cap
        assert tracemalloc.get_traced_memory()[1] < 2 * cap
    finally:
        tracemalloc.stop()


def test_what_the_hook_raises_is_the_spiders(make, site):
    with pytest.raises(ZeroDivisionError):
        get(make(session=lambda: 1 / 0), site().url)


@pytest.mark.parametrize(("retries", "warnings"), [(0, 0), (3, 1)])
def test_an_adapter_that_would_make_a_difference_is_warned_of(fetcher, session, site, caplog, retries, warnings):
    session.mount("http://", HTTPAdapter(max_retries=retries))
    web = site()
    for _ in range(2):
        get(fetcher, web.url)
    assert caplog.text.count("action=option-unused") == warnings


def test_a_requests_own_agent_wins_over_the_sessions(fetcher, session, site):
    session.headers["User-Agent"], web = "session", site()
    get(fetcher, Request(web.url, headers={"User-Agent": "request"}))
    assert web.visits[0].headers["User-Agent"] == "request"
