import threading

import pytest

from tests.support.fleets import new_fleet


@pytest.fixture
def release():
    """An event for `held` routes, which is set after the test at the latest."""
    yield (event := threading.Event())
    event.set()


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory):
    """Like `fleet`, for all the tests of a module."""
    with new_fleet(tmp_path_factory.mktemp("fleet")) as made:
        yield made
