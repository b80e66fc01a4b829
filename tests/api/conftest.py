import pytest

from tests.support.fleets import new_fleet


@pytest.fixture(scope="module")
def crew(request, tmp_path_factory):
    """A fleet for a whole test module. Its workers know the module's spiders, and have its ENVIRONMENT."""
    with new_fleet(tmp_path_factory.mktemp("crew")) as fleet:
        fleet.shell.env |= getattr(request.module, "ENVIRONMENT", {})
        fleet.workers = [fleet.worker("--spiders", request.path) for _ in range(getattr(request.module, "WORKERS", 1))]
        yield fleet
