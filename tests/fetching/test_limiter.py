import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPDigestAuth

from celeriac.crawler.fetching.limiter import LimitedAdapter
from celeriac.settings.errors import RateLimited
from tests.support.sites import Answer, in_turn, moved, plain


class Budget:
    def __init__(self, requests):
        self.keys = []
        self._left = threading.Semaphore(requests)

    def allow(self, key):
        self.keys.append(key)
        if not self._left.acquire(blocking=False):
            raise RateLimited(key)


@pytest.fixture
def limited(closing):
    def make(*args):
        session = closing(requests.Session())
        session.trust_env = False
        session.mount("http://", LimitedAdapter(*args))
        return session

    return make


def test_a_refused_request_never_leaves(limited, site):
    web = site()
    with pytest.raises(RateLimited) as caught:
        limited(Budget(0)).get(web.url)
    assert (caught.value.key, web.visits) == (web.host, [])


def test_redirects_and_second_tries_are_counted(limited, site):
    challenge = Answer(status=401, headers={"WWW-Authenticate": 'Digest realm="r", nonce="n"'})
    there = site({"/": plain("there")})
    here, budget = site({"/": in_turn(challenge, moved(there.url))}), Budget(3)
    assert limited(budget).get(here.url, auth=HTTPDigestAuth("me", "hush")).text == "there"
    assert budget.keys == [here.host, here.host, there.host]


def test_the_wrapped_adapter_sends_and_is_closed(limited, site):
    inner = HTTPAdapter()
    session = limited(Budget(1), inner)
    session.get(site().url)
    assert len(inner.poolmanager.pools) == 1
    session.close()
    assert len(inner.poolmanager.pools) == 0


def test_threads_spend_the_budget_exactly(limited, site):
    web, session = site(), limited(Budget(25))
    with ThreadPoolExecutor(8) as threads:
        errors = [job.exception() for job in [threads.submit(session.get, web.url) for _ in range(60)]]
    assert (len(web.visits), sum(isinstance(error, RateLimited) for error in errors)) == (25, 35)


def test_one_hosts_wait_holds_up_no_other(limited, site):
    slow, quick = site(), site()
    waiting, go = threading.Event(), threading.Event()

    class Holding:
        def allow(self, key):
            if key == slow.host:
                waiting.set()
                go.wait(60)

    session = limited(Holding())
    with ThreadPoolExecutor(1) as threads:
        threads.submit(session.get, slow.url)
        waiting.wait()
        session.get(quick.url)
        assert slow.visits == []
        go.set()
