import runpy
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

import celeriac
from tests.django_app.conftest import ROOT
from tests.support.sites import pages

EXAMPLE = str(ROOT / "examples/custom_limiter.py")
TokenBucket = runpy.run_path(EXAMPLE)["TokenBucket"]


def allowed(bucket, key="a"):
    try:
        bucket.allow(key)
    except celeriac.RateLimited:
        return False
    return True


def test_a_burst_then_the_rate_for_each_host():
    now = 0
    bucket = TokenBucket(rate=2, burst=3, clock=lambda: now)
    assert [allowed(bucket) for _ in range(4)] == [True, True, True, False]
    assert allowed(bucket, "b")
    now = 0.25
    with pytest.raises(celeriac.RateLimited) as refusal:
        bucket.allow("a")
    assert (refusal.value.key, refusal.value.retry_after) == ("a", 0.25)
    now = 0.5
    assert [allowed(bucket) for _ in range(2)] == [True, False]
    now = 1000
    assert sum(allowed(bucket) for _ in range(9)) == 3


def test_threads_never_share_a_token(site):
    class Yielding(float):
        """A time that hands over to other threads between the bucket's read and its write."""

        def __sub__(self, other):
            time.sleep(0.005)
            return 0.0

    server, session, start = site(pages(1)), requests.Session(), threading.Barrier(8)
    session.mount("http://", celeriac.LimitedAdapter(TokenBucket(rate=1, burst=3, clock=Yielding)))

    def get():
        start.wait()
        return session.get(server.url)

    with session, ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(get) for _ in range(8)]]
    assert sum(isinstance(error, celeriac.RateLimited) for error in errors) == 5
    assert len(server.visits) == 3


@pytest.mark.parametrize(("rate", "burst"), [(0, 1), (1, 0), (float("nan"), 1)])
def test_a_bucket_that_could_allow_nothing_is_refused(rate, burst):
    with pytest.raises(ValueError, match="rate must be"):
        TokenBucket(rate, burst)


def test_it_runs_as_a_program(site, monkeypatch, capsys):
    server = site(pages(1))
    monkeypatch.setattr(sys, "argv", [EXAMPLE, server.url])
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert capsys.readouterr().out.count(f"200 {server.url}") == len(server.visits) == 5
