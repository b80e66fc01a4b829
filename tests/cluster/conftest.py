import pytest

from tests.support.clusters import new_cluster_fleet
from tests.support.sites import html, pages


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A fleet with two workers on a cluster of three primaries."""
    with new_cluster_fleet(tmp_path_factory.mktemp("cluster"), 3) as fleet:
        for _ in range(2):
            fleet.worker("--concurrency", 8)
        yield fleet


@pytest.fixture
def linked(site):
    """Makes sites of which each is reached only through others. Returns them, and all of their URLs in order."""

    def make(count, size, after=0):
        sites = [site(pages(size, after)) for _ in range(count)]
        for n, web in enumerate(sites):
            others = (sites[m % count].url for m in (2 * n + 1, 2 * n + 2, 7 * n))
            web.routes["/"] = html("Home", *list(web.routes)[1:11], *others)
        return sites, sorted(web.origin + path for web in sites for path in web.routes)

    return make
