"""What holds for every fetcher. No body here is HTML, so no browser starts."""

import gzip
import itertools
import socket
import threading
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import brotli
import pytest

from celeriac.crawler.fetching.codings import zstd
from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.request import Request
from tests.fetching.calls import get, refusal, terms
from tests.support.sites import Answer, addresses, moved, plain
from tests.support.wires import drip

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
TEXT = b"".join(b"line %d\n" % n for n in range(30_000))
PACKERS = {"gzip": gzip.compress, "br": lambda data: brotli.compress(data, quality=1), "zstd": zstd.compress}


@pytest.fixture(params=["http", "impersonate", "browser"])
def kind(request):
    return request.param


@pytest.fixture
def site(site):
    def make(*args, **kwargs):
        web = site(*args, **kwargs)
        web.otherwise = plain("not HTML")
        return web

    return make


def coded(coding, body):
    return OK + f"Content-Encoding: {coding}\r\n\r\n".encode() + body


def framed(coding, body):
    return OK + f"Content-Encoding: {coding}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def unfinished(wbits):
    packer = zlib.compressobj(wbits=wbits)
    return packer.compress(TEXT) + packer.flush(zlib.Z_SYNC_FLUSH)


def test_a_request_arrives_as_given(fetcher, site):
    path = "/a[1]/%7e%2f|?off=10%&q={x}"
    web = site({path: Answer("made", 201, {"Set-Cookie": ["a=1", "b=2"]}, kind="text/plain")})
    limits = terms()
    request = Request(web.origin + path, method="PUT", data=b"\0\xff", headers={"User-Agent": "mine"})
    request.headers["X-Name"] = "東"
    response = fetcher.fetch(request, limits)
    assert (response.status, response.body, response.headers.getlist("set-cookie")) == (201, b"made", ["a=1", "b=2"])
    [visit] = web.visits
    assert (visit.method, visit.body, visit.headers["Content-Type"]) == ("PUT", b"\0\xff", None)
    assert visit.headers.get_all("User-Agent") == ["mine"]
    assert visit.headers["X-Name"].encode("latin-1").decode() == "東"
    assert visit.headers["Accept-Encoding"] == "gzip, deflate, br, zstd"
    assert limits.sent_at is not None


def test_a_login_in_the_url_is_sent_as_basic_auth(fetcher, site):
    web = site()
    get(fetcher, f"http://me:p%40ss@{web.host}:{web.port}/")
    sent = web.visits[0].headers
    assert (sent["Host"], sent["Authorization"]) == (f"{web.host}:{web.port}", "Basic bWU6cEBzcw==")


def test_the_body_decides_its_own_length(fetcher, site):
    web = site()
    get(fetcher, Request(web.url, data="four", headers={"Content-Length": "2", "X-Empty": ""}))
    get(fetcher, Request(web.url, method="POST"))
    assert [(visit.headers["Content-Length"], visit.body) for visit in web.visits] == [("4", b"four"), ("0", b"")]
    assert web.visits[0].headers["X-Empty"] == ""


def test_header_bytes_survive_both_ways(fetcher, wire, site):
    etag = get(fetcher, wire(OK + b"ETag: \xff\xfe\x85\r\n\r\n").url).headers["ETag"]
    web = site()
    get(fetcher, Request(web.url, headers={"If-None-Match": etag}))
    assert web.visits[0].headers["If-None-Match"].encode("latin-1") == b"\xff\xfe\x85"


def test_a_kept_connection_carries_nothing_over(fetcher, site):
    web = site()
    get(fetcher, Request(web.url, data="form", headers={"X-Once": "1"}))
    get(fetcher, Request(web.url, method="HEAD"))
    get(fetcher, Request(web.url, method="PUT", data="longer than before"))
    assert get(fetcher, web.url).body == b"not HTML"
    sent = [(visit.method, visit.body, visit.headers["X-Once"]) for visit in web.visits]
    assert sent == [
        ("POST", b"form", "1"),
        ("HEAD", b"", None),
        ("PUT", b"longer than before", None),
        ("GET", b"", None),
    ]
    assert len({visit.client_port for visit in web.visits}) == 1


def test_a_connection_is_kept(fetcher, site):
    web = site({"/": plain("x" * 100), "/same": Answer(status=304)})
    assert get(fetcher, Request(web.url, method="HEAD"), max_bytes=10).body == b""
    assert get(fetcher, web.url + "same").status == 304
    assert get(fetcher, web.url).body == b"x" * 100
    assert len({visit.client_port for visit in web.visits}) == 1


def test_a_kept_connection_that_the_server_drops_is_replaced(fetcher, wire):
    def answer_once(sock):
        sock.recv(4096)
        sock.sendall(OK + b"Content-Length: 2\r\n\r\nhi")
        sock.recv(4096)

    server = wire(answer_once)
    assert [get(fetcher, server.url).body for _ in range(3)] == [b"hi"] * 3


def test_threads_get_their_own_answers(fetcher, site):
    web = site()
    web.otherwise = lambda visit: plain(visit.path)
    with ThreadPoolExecutor(8) as threads:
        bodies = list(threads.map(lambda n: get(fetcher, f"{web.url}{n}").body, range(64)))
    assert bodies == [b"/%d" % n for n in range(64)]


@pytest.mark.parametrize("location", ["/next", "http://[bad", "/m\xc3\xbcnchen\xa0"])
def test_a_redirect_is_returned(fetcher, site, location):
    web = site({"/": moved(location)})
    response = get(fetcher, web.url)
    assert (response.status, response.headers["Location"], web.paths) == (302, location, ["/"])


def test_an_unwanted_body_is_not_awaited(fetcher, wire):
    asked = []
    server = wire(drip(OK + b"Content-Type: video/mp4\r\nContent-Length: 9000\r\n\r\n", b""))
    response = get(
        fetcher, server.url, wants_body=lambda status, headers: asked.append((status, headers["content-type"]))
    )
    assert (response.body, asked) == (b"", [(200, "video/mp4")])


def test_what_the_header_check_raises_is_the_callers(fetcher, site):
    with pytest.raises(ZeroDivisionError):
        get(fetcher, site().url, wants_body=lambda status, headers: 1 / 0)


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(coded("gzip", gzip.compress(TEXT) + b"junk after"), id="junk"),
        pytest.param(coded("GZIP", gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:])), id="members"),
        pytest.param(coded("deflate", zlib.compress(TEXT)), id="zlib"),
        pytest.param(coded("deflate", zlib.compress(TEXT, wbits=-15)), id="raw"),
        pytest.param(coded("br", PACKERS["br"](TEXT)), id="brotli"),
        pytest.param(coded("zstd", zstd.compress(TEXT[:9]) + zstd.compress(TEXT[9:])), id="zstd"),
        pytest.param(coded("gzip, zstd", zstd.compress(gzip.compress(TEXT))), id="layers"),
        pytest.param(coded("utf-8", TEXT), id="unknown"),
        pytest.param(CHUNKED + b"%x;a=b\r\n%b\r\n0\r\nSum: 1\r\n\r\n" % (len(TEXT), TEXT), id="chunked"),
        pytest.param(b"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + OK + b"\r\n" + TEXT, id="interim"),
        pytest.param(b"HTTP/1.0 200\nServer: old\n\n" + TEXT, id="bare-lines"),
        pytest.param(CHUNKED + b"%x\n%b\n0\n\n" % (len(TEXT), TEXT), id="bare-chunks"),
        pytest.param(CHUNKED + b"%X  \r\n%b\r\n0\r\n\r\n" % (len(TEXT), TEXT), id="padded-chunks"),
        *(
            pytest.param(frame(coding, body), id=f"{frame.__name__}-{name}")
            for frame in (coded, framed)
            for name, coding, body in [
                ("no-trailer", "gzip", gzip.compress(TEXT)[:-8]),
                ("half-a-trailer", "gzip", gzip.compress(TEXT)[:-3]),
                ("no-last-byte", "gzip", gzip.compress(TEXT)[:-1]),
                ("no-checksum", "deflate", zlib.compress(TEXT)[:-4]),
                ("unfinished-gzip", "gzip", unfinished(31)),
                ("unfinished-zlib", "deflate", unfinished(15)),
                ("unfinished-raw", "deflate", unfinished(-15)),
            ]
        ),
        pytest.param(framed("zstd", zstd.ZstdCompressor().compress(TEXT, 1)), id="unfinished-zstd"),
    ],
)
def test_bodies_as_servers_send_them(fetcher, wire, answer):
    assert get(fetcher, wire(answer).url, max_bytes=len(TEXT)).body == TEXT


@pytest.mark.parametrize(
    ("answer", "reason", "status"),
    [
        pytest.param(b"", "connection", None, id="nothing"),
        pytest.param(b"SSH-2.0-OpenSSH\r\n", "bad-response", None, id="not-http"),
        pytest.param(b"HTTP/2 2x0\r\n\r\n", "bad-response", None, id="no-status"),
        pytest.param(OK + b"Server: cu", "connection", None, id="short-head"),
        pytest.param(OK + b"Content-Length: 50\r\n\r\nhalf", "connection", 200, id="short"),
        pytest.param(framed("gzip", gzip.compress(TEXT))[:-8], "connection", 200, id="short-gzip"),
        pytest.param(CHUNKED + b"4\r\nhalf\r\n", "connection", 200, id="no-last-chunk"),
        pytest.param(CHUNKED + b"9\r\nhalf", "connection", 200, id="short-chunk"),
        pytest.param(OK + b"Content-Length: 99999999\r\n\r\n", "too-large", 200, id="declared"),
        pytest.param(OK + b"A: b\r\n" * 60_000, "bad-response", None, id="huge-head"),
        *(pytest.param(coded(c, pack(TEXT)[:-20]), "bad-response", 200, id=f"cut-{c}") for c, pack in PACKERS.items()),
        *(pytest.param(coded(c, b"\xff" * 99), "bad-response", 200, id=f"not-{c}") for c in PACKERS),
    ],
)
def test_broken_answers(fetcher, wire, answer, reason, status):
    error = refusal(fetcher, wire(answer).url)
    assert (error.reason, error.status) == (reason, status)


@pytest.mark.parametrize("coding", PACKERS)
def test_a_bomb_stays_within_twice_the_cap(fetcher, wire, coding):
    server, cap = wire(coded(coding, PACKERS[coding](bytes(12 << 20)))), 2 << 20
    tracemalloc.start()
    try:
        assert refusal(fetcher, server.url, max_bytes=cap).reason == "too-large"
        assert tracemalloc.get_traced_memory()[1] < 2 * cap
    finally:
        tracemalloc.stop()


def test_an_endless_body_fails_or_is_cut(fetcher, site):
    web = site({"/": lambda visit: plain(itertools.repeat(b"ab" * 4096))})
    assert refusal(fetcher, web.url).reason == "too-large"
    assert get(fetcher, web.url, max_bytes=5, truncate=True).body == b"ababa"


@pytest.mark.parametrize(
    ("scheme", "first", "again"),
    [
        pytest.param("http", b"", b"", id="silence"),
        pytest.param("http", OK + b"Slow: ", b"x", id="headers"),
        pytest.param("http", OK + b"\r\n", b"x", id="body"),
        pytest.param("http", b"", b"HTTP/1.1 100 Continue\r\n\r\n", id="interim"),
        pytest.param("http", CHUNKED + b"0\r\n", b"More: x\r\n", id="trailers"),
        pytest.param("https", b"\x16\x03\x03\x3f\xff", b"\x02", id="handshake"),
    ],
)
def test_one_deadline_covers_a_dripping_server(fetcher, wire, scheme, first, again):
    url = f"{scheme}://127.0.0.1:{wire(drip(first, again)).port}/"
    assert refusal(fetcher, url, timeout=0.15).reason == "timeout"


def test_the_deadline_covers_the_look_up(fetcher, names):
    over = threading.Event()
    names["slow.test"] = lambda: over.wait() and []
    assert refusal(fetcher, "http://slow.test/", timeout=0.05).reason == "timeout"
    over.set()


def test_no_such_name_and_no_such_server(fetcher, dead_port):
    assert refusal(fetcher, "http://missing.test/").reason == "dns"
    assert refusal(fetcher, f"http://127.0.0.1:{dead_port}/").reason == "connection"


def test_a_header_cannot_smuggle_another(fetcher, site):
    web = site()
    for name, value in (("X-Token", "hush\r\nX-Other: 1"), ("X-Other: 1\r\nX-Token", "hush")):
        request = Request(web.url)
        request.headers[name] = value  # as a middleware might, after the request was checked
        assert "hush" not in str(refusal(fetcher, request))
    refusal(fetcher, web.url + " HTTP/1.1\r\nX-Other: 1")
    assert web.visits == []


@pytest.mark.parametrize("host", ["127.0.0.1", "inside.test", "[::ffff:7f00:1]"])
def test_the_guard_refuses_before_connecting(make, wire, names, host):
    server, names["inside.test"] = wire(OK), ["127.0.0.1"]
    assert refusal(make(Guard()), f"http://{host}:{server.port}/").reason == "private-address"
    assert server.connections == 0


@pytest.mark.parametrize("host", ["two.test", "two.test."])
def test_only_a_checked_address_is_connected_to(make, site, names, closing, host):
    web = site({"/": plain("right")})
    forbidden = closing(socket.create_server((other := next(addresses), web.port)))
    names[host] = iter([[other, web.host], [other]]).__next__
    assert get(make(Guard([web.host])), f"http://{host}:{web.port}/").body == b"right"
    forbidden.setblocking(False)
    with pytest.raises(BlockingIOError):
        forbidden.accept()


def test_ipv6(fetcher, site):
    web = site({"/": plain("six")}, host="::1")
    assert get(fetcher, web.url).body == b"six"
    assert web.visits[0].headers["Host"] == f"[::1]:{web.port}"


def test_tls_trusts_the_bundle_and_checks_the_name(make, site, tls, bundle, names):
    web = site({"/": plain(TEXT)}, host="127.0.0.1", tls=tls)
    names["site.test"] = names["other.test"] = [web.host]
    trusting = make(ca_bundle=bundle)
    assert [get(trusting, f"https://site.test:{web.port}/").body for _ in range(2)] == [TEXT, TEXT]
    assert len({visit.client_port for visit in web.visits}) == 1
    assert refusal(trusting, f"https://other.test:{web.port}/").reason == "tls"
    assert refusal(make(), web.url).reason == "tls"
    assert refusal(make(ca_bundle=bundle + ".missing"), web.url).reason == "tls"


def test_the_environment_names_no_proxy_or_login(fetcher, site, proxy, monkeypatch, tmp_path):
    web = site({"/": plain("direct")})
    relay = proxy(web)
    (tmp_path / "netrc").write_text("default login me password hush\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://{relay.address}")
    monkeypatch.setenv("no_proxy", "")
    assert get(fetcher, web.url).body == b"direct"
    assert (relay.asked, web.visits[0].headers["Authorization"]) == ([], None)


@pytest.mark.parametrize("scheme", ["http", "https", "socks4", "socks4a", "socks5", "socks5h"])
def test_tls_through_each_kind_of_proxy(make, site, proxy, tls, bundle, names, scheme):
    web = site({"/": plain("through")}, tls=tls)
    names["site.test"] = [web.host]
    relay = proxy(web, login=None if "4" in scheme else "me:p@ss", tls=tls if scheme == "https" else None)
    request = Request(f"https://site.test:{web.port}/", proxy=f"{scheme}://me:p%40ss@{relay.address}")
    assert get(make(Guard([web.host]), ca_bundle=bundle), request).body == b"through"
    assert relay.asked == [web.host if scheme in ("socks4", "socks5") else "site.test"]
    assert web.visits[0].headers["Proxy-Authorization"] is None


def test_a_plain_request_is_forwarded_whole(make, site, proxy):
    web = site()
    url = f"http://site.test:{web.port}/a[1]?b=%"
    web.routes[url] = plain("forwarded")
    relay = proxy(web, login="me:hush")
    assert get(make(Guard()), Request(url, proxy=f"http://me:hush@{relay.address}")).body == b"forwarded"


@pytest.mark.parametrize(
    ("scheme", "host"), [("http", "127.0.0.1"), ("socks5h", "localhost"), ("socks5", "inside.test")]
)
def test_the_guard_holds_behind_a_proxy(make, site, proxy, names, scheme, host):
    web, names["inside.test"] = site(host="127.0.0.1"), ["127.0.0.1"]
    relay = proxy(web)
    request = Request(f"http://{host}:{web.port}/", proxy=f"{scheme}://{relay.address}")
    assert (refusal(make(Guard()), request).reason, relay.asked) == ("private-address", [])


@pytest.mark.parametrize(
    ("status", "reason"), [(403, "proxy"), (429, "proxy"), (404, "connection"), (500, "connection")]
)
def test_a_refused_tunnel_is_told_from_a_failed_one(fetcher, wire, status, reason):
    relay = wire(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n" % status)
    assert refusal(fetcher, Request("https://site.test/", proxy=relay.url)).reason == reason


@pytest.mark.parametrize("scheme", ["http", "https", "socks5h"])
def test_a_proxy_that_hangs_up_is_at_fault(fetcher, wire, scheme):
    request = Request("https://site.test/", proxy=f"{scheme}://127.0.0.1:{wire(b'').port}")
    assert refusal(fetcher, request).reason == "proxy"


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_a_bad_or_silent_site_is_not_the_proxys_fault(fetcher, site, wire, proxy, tls, scheme):
    untrusted, silent = site(tls=tls), wire(drip(b"", b""))
    silent.host = "127.0.0.1"
    relay = f"{scheme}://{proxy(untrusted, silent).address}"
    assert refusal(fetcher, Request(f"https://site.test:{untrusted.port}/", proxy=relay)).reason == "tls"
    assert refusal(fetcher, Request(f"https://site.test:{silent.port}/", proxy=relay), timeout=0.3).reason == "timeout"


@pytest.mark.parametrize(("scheme", "target"), [("http", "http"), ("http", "https"), ("socks5h", "http")])
def test_a_proxy_at_fault_is_named_without_its_password(fetcher, proxy, dead_port, scheme, target):
    for address in (proxy(login="me:right").address, f"127.0.0.1:{dead_port}", "missing.test:1", "bad:port"):
        error = refusal(fetcher, Request(f"{target}://site.test:81/", proxy=f"{scheme}://me:hush@{address}"))
        assert error.reason == "proxy"
        assert "hush" not in str(error)


@pytest.mark.parametrize("scheme", ["http", "socks4a", "socks5h"])
def test_a_dead_server_is_not_the_proxys_fault(fetcher, proxy, scheme):
    request = Request("https://site.test:81/", proxy=f"{scheme}://{proxy().address}")
    assert refusal(fetcher, request).reason == "connection"
