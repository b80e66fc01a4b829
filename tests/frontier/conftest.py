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
    real_digest, source = _real_script(name)
    source = source.replace("call('TIME')", "cmsgpack.unpack(ARGV[1]).clock")
    assert "TIME" not in source
    digest = hashlib.sha1(source.encode()).hexdigest()
    scripts.lines_by_digest[digest] = scripts.lines_by_digest[real_digest]
    return digest, source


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
