from contextlib import closing

import pytest

from tests.support.fleets import Fleet, Redis, Shell


@pytest.fixture(scope="module")
def crew(request, tmp_path_factory):
    """A fleet for a whole test module. Its workers know the module's spiders, and have its ENVIRONMENT."""
    with Redis() as server, closing(Shell(tmp_path_factory.mktemp("crew"))) as shell:
        fleet = Fleet(shell, server)
        shell.env |= getattr(request.module, "ENVIRONMENT", {})
        fleet.workers = [fleet.worker("--spiders", request.path) for _ in range(getattr(request.module, "WORKERS", 1))]
        with fleet.client:
            yield fleet
