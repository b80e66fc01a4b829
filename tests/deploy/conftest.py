import pytest

from tests.support.fleets import new_fleet


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A fleet with one worker, for a whole module."""
    with new_fleet(tmp_path_factory.mktemp("running")) as fleet:
        fleet.worker("--concurrency", 8)
        yield fleet
