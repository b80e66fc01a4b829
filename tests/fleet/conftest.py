import threading
from contextlib import closing

import pytest

from tests.support.fleets import Fleet, Redis, Shell

pytest.register_assert_rewrite("tests.fleet.checks")


@pytest.fixture
def release():
    """An event for `held` routes, which is set after the test at the latest."""
    yield (event := threading.Event())
    event.set()


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory):
    """Like `fleet`, for all the tests of a module."""
    shell = Shell(tmp_path_factory.mktemp("fleet"))
    with Redis() as server, closing(shell), closing((made := Fleet(shell, server)).client):
        yield made
