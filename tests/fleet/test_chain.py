from tests.support.sites import pages


def test_two_workers_share_a_crawl_and_fetch_each_page_once(site, fleet):
    web = site(pages(200))
    fleet.worker()
    fleet.worker()
    items = fleet.finish(fleet.crawl(web.url))
    assert sorted(item["title"] for item in items) == sorted(f"N{n}" for n in range(200))
    assert sorted(web.paths) == sorted(web.routes)
