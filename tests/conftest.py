import signal
from contextlib import closing

import pytest
from hypothesis import settings

from tests.support.fleets import Fleet, Redis, Shell
from tests.support.sites import Site

pytest.register_assert_rewrite("tests.fleet.checks")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

# A script that starts the tests in the background makes them ignore these two signals.
# The crawls and servers that the tests interrupt would inherit that, and never stop.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture
def site():
    """Makes sites that are closed after the test."""
    made = []

    def make(*args, **kwargs):
        made.append(Site(*args, **kwargs))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def shell(tmp_path):
    with closing(Shell(tmp_path)) as made:
        yield made


@pytest.fixture
def fleet(shell):
    """A shared fleet with no worker yet."""
    with Redis() as server, closing(shell), closing((made := Fleet(shell, server)).client):
        yield made
