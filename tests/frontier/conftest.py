import hashlib
import random
from contextlib import closing
from functools import cache

import pytest

from celeriac.crawler.frontier import scripts
from tests.frontier.rig import Rig, StillStore
from tests.support.fleets import Redis

_real_script = scripts.load


@cache
def _script_with_given_clock(name):
    source = _real_script(name)[1]
    assert source.count("call('TIME')") == 1
    source = source.replace("call('TIME')", "args.clock")
    return hashlib.sha1(source.encode()).hexdigest(), source


@pytest.fixture(scope="package")
def _server():
    with Redis() as server:
        yield server


@pytest.fixture
def server(_server):
    _server.client.flushall()
    return _server


@pytest.fixture
def rig(server, monkeypatch):
    monkeypatch.setattr(scripts, "load", _script_with_given_clock)
    # Ids settle ties in Redis, so with random ones a seed would not repeat its run.
    ids = random.Random(0)
    monkeypatch.setattr("secrets.token_hex", lambda size: ids.randbytes(size).hex())
    with closing(StillStore(server.url)) as store:
        yield Rig(store)
