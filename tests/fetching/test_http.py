"""What the http fetcher does beyond the contract."""

import socket
import threading

import pytest

from celeriac.crawler.request import Request
from tests.fetching.calls import get, refusal
from tests.support.sites import Answer, addresses, plain

OK = b"HTTP/1.1 200 OK\r\n"
HI = OK + b"Content-Length: 2\r\n\r\nhi"


def test_a_malformed_header_costs_no_other(fetcher, wire):
    head = b"Bad Name: 1\r\nSpaced : a \r\nFolded: b\r\n\t c\r\n\xff: 2\r\nLast:f\r\n\r\n"
    headers = get(fetcher, wire(OK + head).url).headers
    assert dict(headers) == {"Spaced": "a", "Folded": "b c", "Last": "f"}


def test_content_lengths_must_agree(fetcher, wire):
    assert get(fetcher, wire(OK + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\nhi").url).body == b"hi"
    assert refusal(fetcher, wire(OK + b"Content-Length: 1, 2\r\n\r\nhi").url).reason == "bad-response"


def test_a_small_unwanted_body_keeps_the_connection(fetcher, site, monkeypatch):
    monkeypatch.setattr("celeriac.crawler.fetching.libcurl.transfer._DRAIN_SECONDS", 60)
    web = site({"/small": Answer("gone", 404), "/large": plain("x" * 4_000_000), "/": plain("home")})
    for path in ("small", "large"):
        get(fetcher, web.url + path, wants_body=lambda status, headers: False)
    assert get(fetcher, web.url).body == b"home"
    small, large, home = (visit.client_port for visit in web.visits)
    assert small == large != home


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Idle\r\nContent-Length: 0\r\n\r\n"])
def test_a_connection_closed_while_idle_is_not_used(fetcher, wire, farewell):
    answered, closed = threading.Event(), threading.Event()

    def answer_and_leave(sock):
        sock.recv(4096)
        sock.sendall(HI)
        answered.wait()
        sock.sendall(farewell)
        sock.close()
        closed.set()

    server = wire(answer_and_leave)
    get(fetcher, server.url)
    answered.set()
    closed.wait()
    assert get(fetcher, Request(server.url, method="POST")).status == 200


def test_a_post_that_may_have_arrived_is_not_repeated(fetcher, wire):
    received = []

    def answer_once(sock):
        received.append(sock.recv(4096))
        sock.sendall(HI)
        received.append(sock.recv(4096))

    server = wire(answer_once)
    get(fetcher, server.url)
    assert refusal(fetcher, Request(server.url, method="POST")).reason == "connection"
    assert [request.split()[0] for request in received if request] == [b"GET", b"POST"]


def test_the_next_address_is_tried(fetcher, site, names, closing):
    web = site({"/": plain("second")})
    deaf = closing(socket.socket())
    deaf.bind((other := next(addresses), web.port))
    names["two.test"] = [other, web.host]
    assert get(fetcher, f"http://two.test:{web.port}/").body == b"second"


def test_a_failed_look_up_is_not_remembered(fetcher, site, names):
    web = site({"/": plain("found")})
    assert refusal(fetcher, f"http://late.test:{web.port}/").reason == "dns"
    names["late.test"] = [web.host]
    assert get(fetcher, f"http://late.test:{web.port}/").body == b"found"
