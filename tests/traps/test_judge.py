import pytest

from celeriac.crawler.features.traps.families import place_of

from . import sites
from .simulation import ORIGIN, Simulation

TRAPS = {
    "a calendar": (sites.calendar_in_query, 150, "/events?*"),
    "a calendar in German": (sites.calendar_in_german, 150, "/events?*"),
    "a calendar with days": (sites.calendar_with_days, 250, "/cal/**"),
    "a calendar with views": (sites.calendar_with_views, 200, "/book?*"),
    "filters in the query": (sites.filters_in_query, 700, None),
    "filters in the path": (sites.filters_in_path, 700, None),
    "paging that never says no": (sites.endless_paging, 200, "/blog?*"),
    "paging that starts again": (sites.paging_that_starts_again, 250, None),
    "nested return links": (sites.nested_return_links, 150, "/account?*"),
    "exports": (sites.pages_with_exports, 80, None),
    "folder listings": (sites.folder_listings, 250, None),
    "an archive with gaps": (sites.daily_archive, 1400, None),
}
REAL = [
    sites.shop_of_like_pages,
    sites.shop_in_one_script,
    sites.shop_whose_pages_repeat_their_urls,
    sites.shop_whose_links_keep_the_query,
    sites.shop_whose_pages_have_variants,
    sites.exports_that_a_spider_reads,
    sites.out_of_new_words,
    sites.without_spaces,
    sites.gallery,
    sites.one_reading_a_page,
    sites.sortable_table_of_figures,
    sites.archive_by_month,
    sites.ids_that_look_like_session_ids,
]


@pytest.mark.parametrize(("build", "most_wasted", "family"), TRAPS.values(), ids=TRAPS)
def test_a_trap_is_left_and_nothing_is_lost(build, most_wasted, family):
    site, real = build()
    crawl = Simulation(site).run(limit=len(real) + most_wasted)
    assert not crawl.queue
    assert real <= set(crawl.fetched)
    if family:
        assert Simulation(site, skips_traps=False).run(limit=len(real) + 300).warnings == {f"site.example{family}"}


@pytest.mark.parametrize("build", REAL)
def test_a_real_site_loses_nothing_and_draws_no_warning(build):
    site, real = build()
    assert real <= set(Simulation(site).run(limit=4000).fetched)
    assert not Simulation(site, skips_traps=False).run(limit=600).warnings


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("/doc/{page}?sid={id}", "sid"),
        ("/{page};jsessionid={id}", "jsessionid"),
        ("/{id}/{page}", "/1"),
        ("/index.php?p={page}&visit={id}", "visit"),
    ],
)
def test_each_page_is_fetched_about_once_whatever_its_session_id(form, name):
    site, real = sites.session_ids(form)
    crawl = Simulation(site).run(limit=len(real) + 50)
    assert not crawl.queue
    assert all(map(" ".join(crawl.fetched).count, real))
    assert Simulation(site, skips_traps=False).run(limit=100).warnings == {name}


def test_a_page_that_is_parsed_again_after_a_crash_is_no_repeat_of_itself():
    site, real = sites.out_of_new_words()
    assert real <= set(Simulation(site, crashes=True).run().fetched)


def test_a_parameter_that_changes_no_product_may_still_name_a_list():
    site, real = sites.category_that_changes_only_lists()
    assert real <= set(Simulation(site).run().fetched)


def test_a_real_page_brings_back_what_was_left():
    """The calendar has a link to a month long before an article does."""
    site, _ = sites.calendar_in_query()
    crawl = Simulation(site).run()
    left = next(path for n in range(24300, 25000) if (path := f"/events?month={n}") not in crawl.fetched)
    crawl.site = lambda path: sites.html("News", sites.prose("late"), left) if path == "/late" else site(path)
    assert left in crawl.run("/late").fetched


@pytest.mark.parametrize(("skips_traps", "most_read"), [(False, 60), (True, 280)])
def test_a_healthy_site_costs_little(skips_traps, most_read):
    site, real = sites.chain(sites.prose, length=1000)
    crawl = Simulation(site, skips_traps).run()
    assert crawl.pages_read <= most_read
    assert sum(map(len, crawl.table.values())) <= 16 * len(real)


@pytest.mark.parametrize(
    ("one", "other", "is_one_series"),
    [
        ("/cal/2024/march/5", "/cal/2025/april/17", True),
        ("/termine/maerz-2024", "/termine/mai-2025", True),
        ("/list?page=2", "/list?page=-30", True),
        ("/list?page=2", "/list?page=2&sort=name", False),
    ],
)
def test_series(one, other, is_one_series):
    assert (place_of(ORIGIN + one) == place_of(ORIGIN + other)) == is_one_series
