"""Threads, greenlets and forks, and the sockets that they leave."""

import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.fetching.calls import get, refusal
from tests.support.sites import plain
from tests.support.wires import drip

WORKER = """
import sys
from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.fetching.protocol import FetchError, FetcherSetup, Terms
from celeriac.crawler.fetching.registry import make_fetcher
from celeriac.crawler.request import Request

kind, bundle, url, slow_url = sys.argv[1:]
def make():
    return make_fetcher(kind, FetcherSetup(Guard(["127.0.0.0/8"]), bundle))
def get(fetcher, url, timeout=60):
    try:
        return fetcher.fetch(Request(url), Terms(timeout, 9999, lambda *_: True)).body.decode()
    except FetchError as error:
        return error.reason
"""
GEVENT = f"""
from gevent import monkey; monkey.patch_all()
from gevent.pool import Group
{WORKER}
fetcher = make()
print(*Group().map(lambda n: get(fetcher, url + str(n)), range(20)), get(fetcher, slow_url, 0.2))
"""
PREFORK = f"""
import multiprocessing
{WORKER}
def child(n):
    return get(make(), url + str(n))
get(make(), slow_url, 0.05)
with multiprocessing.get_context("fork").Pool(20) as pool:
    print(*pool.map(child, range(20), 1), get(make(), slow_url, 0.2))
"""


@pytest.fixture(params=["http", "impersonate"])
def kind(request):
    return request.param


def when_all_are_in(count):
    """A route that answers none of `count` requests until all are in flight."""
    everyone = threading.Barrier(count, timeout=60)

    def route(visit):
        everyone.wait()
        return plain(visit.path)

    return route


def sockets_to(server):
    return sum(each.raddr == server.server_address for each in psutil.Process().net_connections())


@pytest.mark.parametrize("program", [GEVENT, PREFORK], ids=["gevent", "prefork"])
def test_requests_overlap_and_time_out_in_each_pool(kind, program, site, wire, tls, bundle):
    web = site(host="127.0.0.1", tls=tls)
    web.otherwise = when_all_are_in(20)
    slow = wire(drip(b"HTTP/1.1 200 OK\r\n\r\n", b"x"))
    done = subprocess.run([sys.executable, "-c", program, kind, bundle, web.url, slow.url], capture_output=True)
    assert done.stdout.decode().split() == [*(f"/{n}" for n in range(20)), "timeout"], done.stderr.decode()


@pytest.mark.parametrize(("kind", "count"), [("http", 300), ("impersonate", 100)])
def test_many_threads_at_once_leave_no_socket(fetcher, site, count):
    web = site()
    web.otherwise = when_all_are_in(count)
    with ThreadPoolExecutor(count) as threads:
        bodies = list(threads.map(lambda n: get(fetcher, f"{web.url}{n}").body, range(count)))
    assert bodies == [b"/%d" % n for n in range(count)]
    fetcher.close()
    assert sockets_to(web) == 0


def test_all_hosts_and_crawls_share_one_bound(make, site, names, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda which: (40, 40))
    web, crawls = site(), [make(), make()]
    for n in range(100):
        names[f"h{n}.test"] = [web.host]
        get(crawls[n % 2], f"http://h{n}.test:{web.port}/")
    assert 0 < sockets_to(web) <= 20


def test_closing_one_crawl_leaves_the_others_connections(make, site):
    web, first, second = site(), make(), make()
    for fetcher in (first, second):
        get(fetcher, web.url)
    first.close()
    get(second, web.url)
    ports = [visit.client_port for visit in web.visits]
    assert ports[0] != ports[1] == ports[2]


def test_a_failure_leaves_no_socket(fetcher, wire):
    server = wire(drip(b"HTTP/1.1 200 OK\r\n\r\n", b"xx"))
    errors = [refusal(fetcher, server.url, timeout=0.05), refusal(fetcher, server.url, max_bytes=1)]
    assert ([error.reason for error in errors], sockets_to(server)) == (["timeout", "too-large"], 0)
