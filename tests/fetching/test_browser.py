import contextlib
import select
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.fetching.protocol import FetcherSetup
from celeriac.crawler.fetching.registry import make_fetcher
from celeriac.crawler.request import Request
from tests.fetching.calls import get, refusal
from tests.support.sites import Answer, html, moved, plain


@pytest.fixture
def kind():
    return "browser"


@pytest.fixture(scope="module")
def browser(bundle):
    """It may reach the test sites, but not 127.0.0.1."""
    guard = Guard(trusted=lambda host, port: host != "127.0.0.1")
    with contextlib.closing(make_fetcher("browser", FetcherSetup(guard, bundle))) as fetcher:
        yield fetcher


def script(code):
    return html("Blank", extra=f"<body><script>{code}</script>")


def descendants(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def wait_until_gone(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)


def kill_chromium(family):
    found = []
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            if "chrom" in process.name() and "chrom" not in process.parent().name():
                found.append(process)
    [chromium] = found
    chromium.kill()
    wait_until_gone([chromium])


def test_the_drawn_page_comes_back_as_utf8(browser, site, tls, names):
    page = '<meta charset="windows-1251"><title>Жук</title><body><script src="/hop"></script>'.encode("cp1251")
    code = "fetch('/data', {method: 'POST', body: 'ask'}).then(r => r.text()).then(t => document.body.append(t))"
    web = site(tls=tls)
    names["site.test"] = [web.host]
    web.routes = {
        "/": Answer(page, 404, {"X-Mark": "kept"}, kind="text/html"),
        "/hop": moved("/code.js"),
        "/code.js": Answer(code, kind="text/javascript"),
        "/data": lambda visit: plain(visit.body + b"ed for"),
    }
    response = get(browser, f"https://site.test:{web.port}/")
    assert (response.status, response.headers["X-Mark"]) == (404, "kept")
    assert response.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "<title>Жук</title>" in response.body.decode()
    assert b"asked for" in response.body
    assert web.paths == ["/", "/hop", "/code.js", "/data"]


def test_a_scripts_navigation_is_a_redirect(browser, site):
    web = site({"/": script("document.cookie = 'ok=1'; location = '/next'")})
    response = get(browser, web.url)
    assert (response.status, response.headers["Location"]) == (302, web.url + "next")
    assert response.headers["Set-Cookie"] == "ok=1; Path=/"
    assert web.paths == ["/"]


def test_a_page_reaches_nothing_that_the_guard_forbids(browser, site, closing):
    tcp = closing(socket.create_server(("127.0.0.1", 0)))
    udp = closing(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    there, by_udp = (f"127.0.0.1:{sock.getsockname()[1]}" for sock in (tcp, udp))
    tags = "".join(f'<link rel="{rel}" href="http://{there}/">' for rel in ("prefetch", "preconnect", "stylesheet"))
    tags += f'<body><iframe src="http://{there}/"></iframe><img src="http://{there}/">'
    code = f"""
        fetch("http://{there}/"); fetch("/hop"); open("http://{there}/"); navigator.sendBeacon("http://{there}/");
        new WebSocket("ws://{there}/"); new Worker("/worker.js"); new SharedWorker("/worker.js");
        try {{ new WebTransport("https://{by_udp}/") }} catch {{}}
        const peer = new RTCPeerConnection({{iceServers: [
            {{urls: "stun:{by_udp}"}}, {{urls: "turn:{there}?transport=tcp", username: "a", credential: "b"}}]}});
        peer.createDataChannel("x"); peer.setLocalDescription(); document.title = "Tried";"""
    worker = Answer(f"fetch('http://{there}/'); new WebSocket('ws://{there}/')", kind="text/javascript")
    web = site({"/": html("Blank", extra=f"{tags}<script>{code}</script>"), "/worker.js": worker})
    web.routes |= {"/hop": moved(f"http://{there}/")}
    assert b"<title>Tried</title>" in get(browser, web.url).body
    assert {"/hop", "/worker.js"} <= set(web.paths)
    assert select.select([tcp, udp], [], [], 0)[0] == []


def test_the_users_headers_stay_with_the_pages_host(browser, site):
    other = site({"/code.js": plain(""), "/frame": html("F", extra="<script src='/code.js'></script>")})
    tags = f"<script src='/hop'></script><iframe src='{other.url}frame'></iframe>"
    web = site({"/": Answer(tags, headers={"Set-Cookie": "new=2"}), "/hop": moved(other.url + "code.js")})
    get(browser, Request(web.url, headers={"Authorization": "hush", "Cookie": "old=1", "User-Agent": "celeriac/1"}))
    sent = [[visit.headers[name] for name in ("Authorization", "Cookie", "User-Agent")] for visit in web.visits[1:]]
    assert sent == [["hush", "new=2; old=1", "celeriac/1"]]
    assert sorted(other.paths) == ["/code.js", "/frame"]
    assert {(visit.headers["Authorization"], visit.headers["Cookie"]) for visit in other.visits} == {(None, None)}


def test_what_a_page_asks_for_goes_through_the_proxy(browser, site, proxy):
    web = site(
        {"/": html("Blank", extra="<script src='/code.js'></script>"), "/code.js": plain("document.title = 'Far'")}
    )
    request = Request(f"http://far.test:{web.port}/", proxy=f"socks5h://{proxy(web).address}")
    assert b"<title>Far</title>" in get(browser, request).body


def test_the_limits_hold_for_what_scripts_do(browser, site):
    web = site({"/spin": script("for (;;);"), "/grow": script("document.body.append('x'.repeat(5000))")})
    assert refusal(browser, web.url + "spin", timeout=1.5).reason == "timeout"
    assert refusal(browser, web.url + "grow", max_bytes=1000).reason == "too-large"


def test_threads_share_the_browser(browser, site):
    web = site()
    web.otherwise = script("document.title = location.pathname")
    with ThreadPoolExecutor(3) as threads:
        bodies = list(threads.map(lambda n: get(browser, f"{web.url}{n}").body, range(3)))
    assert all(b"<title>/%d</title>" % n in body for n, body in enumerate(bodies))


def test_a_dead_browser_is_replaced_and_close_leaves_nothing(fetcher, site):
    web, before = site({"/": script("document.title = 'Drawn'")}), descendants()
    get(fetcher, web.url)
    first = descendants() - before
    kill_chromium(first)
    assert b"<title>Drawn</title>" in get(fetcher, web.url).body
    second = descendants() - before
    web.routes["/doomed"] = html("Blank", extra="<script src='/kill.js'></script>")
    web.routes["/kill.js"] = lambda visit: kill_chromium(second) or plain("")
    assert refusal(fetcher, web.url + "doomed").reason == "connection"
    fetcher.close()
    wait_until_gone(first | second)


def test_a_browser_that_cannot_start_fails_the_request(make, site, monkeypatch):
    monkeypatch.setenv("CELERIAC_CHROMIUM", "false")
    assert str(refusal(make(), site({"/": html("Home")}).url)).startswith("Chromium did not start: ")


GEVENT_WORKER = """
from gevent import monkey; monkey.patch_all()
import sys
from celeriac.crawler.fetching.protocol import *
from celeriac.crawler.fetching.registry import make_fetcher
fetcher = make_fetcher("browser", FetcherSetup(Guard(["127.0.0.0/8"])))
print(fetcher.fetch(Request(sys.argv[1]), Terms(60, 9999, lambda *_: True)).body, flush=True)
input()
"""


def test_a_gevent_worker_draws_and_its_death_ends_the_browser(site):
    web = site(
        {"/": html("Blank", extra="<script src='/code.js'></script>"), "/code.js": plain("document.title = 'G'")}
    )
    command = [sys.executable, "-c", GEVENT_WORKER, web.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert b"<title>G</title>" in worker.stdout.readline()
        family = descendants(worker.pid)
        worker.kill()
    assert len(family) > 2
    wait_until_gone(family)


def test_the_servers_own_response_comes_with_the_drawn_one(browser, site):
    page = script("document.title = 'Dr' + 'awn'")
    web = site({"/": page, "/leaving": script("location = '/'")})
    response = get(browser, web.url)
    assert b"<title>Drawn" in response.body
    assert (response.served.body.decode(), response.served.headers["Content-Length"]) == (
        page.body,
        str(len(page.body)),
    )
    leaving = get(browser, web.url + "leaving")
    assert (leaving.status, leaving.served.status) == (302, 200)


def test_insecure_covers_what_the_page_asks_for(browser, site, tls):
    code = Answer("document.title = 'Drawn'", kind="text/javascript")
    web = site({"/": html("Blank", extra="<script src=/code.js></script>"), "/code.js": code}, tls=tls)
    assert b"<title>Drawn" in get(browser, web.url, insecure=True).body
