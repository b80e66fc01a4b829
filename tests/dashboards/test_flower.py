"""Flower, behind a login and under a prefix, as a browser and Prometheus see it."""

import csv
import re
import threading
from contextlib import closing

from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from celeriac.crawler.frontier.client import RedisClient
from celeriac.dashboards.board import Board
from tests.dashboards.flower import ask, start_flower
from tests.fleet.checks import held
from tests.support.fleets import PATIENCE, until
from tests.support.sites import Answer, html, pages


def test_a_crawl_is_found_watched_and_steered(page, flower, crawl, web):
    page.goto(f"{flower}/workers")
    page.get_by_role("link", name="Crawls").click()
    page.get_by_role("link", name="garden").click()
    expect(page.locator("#pages")).to_have_text("2")
    expect(page.locator("#items")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(page.locator("#domains")).to_contain_text(web.host)
    expect(page.locator("#reasons")).to_contain_text("http-status")
    expect(page.locator("#rate-chart polyline").first).to_be_attached()

    page.get_by_label("The URL to explain").fill(f"{web.origin}/late")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#explanation")).to_contain_text("failed http-status")
    page.get_by_role("button", name="Retry failed").click()
    expect(page.locator("#pages")).to_have_text("3")
    for button, state in (("Pause", "paused"), ("Resume", "idle"), ("Stop", "stopped")):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#state")).to_contain_text(state)
        assert crawl.status().state == state


def test_of_ten_thousand_domains_a_screenful_is_sent_and_any_can_be_found(page, flower, fleet, site):
    seeds = [f"http://site{n}.example/" for n in range(10_000)]
    crawl = fleet.crawl(seeds, name="wide", max_requests=1, proxy=site().url)
    page.goto(f"{flower}/crawls/wide")
    expect(page.locator("#domains-note")).to_contain_text("1–25 of 10,000")
    page.get_by_label("Filter the domains by name").fill("site9876")
    expect(page.locator("#domains tr")).to_have_text([re.compile(r"site9876\.example")])
    crawl.delete()


def test_nothing_is_shown_without_the_login(flower, crawl):
    for path in ("crawls", "crawls/garden", "crawls/data/", f"crawls/data/{crawl.id}/status", "metrics", "broker"):
        assert ask(f"{flower}/{path}").status_code == 200
        assert ask(f"{flower}/{path}", auth=None).status_code == 401


def test_another_site_cannot_steer_a_crawl(flower, crawl):
    url, token = f"{flower}/crawls/data/{crawl.id}/pause", ask(f"{flower}/crawls/garden").cookies["_xsrf"]
    proof = {"X-XSRFToken": token, "Cookie": f"_xsrf={token}"}
    assert ask(url, "POST").status_code == 403
    assert ask(url, "POST", headers=proof | {"Origin": "http://other.example"}).status_code == 403
    assert ask(url, "POST", headers=proof | {"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert ask(url).status_code == 405
    assert crawl.status().state == "idle"
    assert ask(url, "POST", headers=proof).json()["status"]["state"] == "paused"


def test_without_a_login_it_is_for_this_machine_alone(fleet):
    assert "--basic-auth" in fleet.shell.run("flower", "--address", "0.0.0.0", status=2).err
    url = f"{start_flower(fleet.shell)}/crawls"
    assert ask(url).status_code == 200
    assert ask(url, headers={"Host": "other.example"}).status_code == 403


def test_metrics_are_labelled_by_name_and_by_nothing_unbounded(flower, crawl):
    families = text_string_to_metric_families(ask(f"{flower}/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name.startswith("celeriac_")]
    values = {(s.name.removeprefix("celeriac_"), *sorted(s.labels.values())): s.value for s in samples}
    expected = {
        ("pages_total", "garden"): 2,
        ("requests_sent_total", "garden"): 3,
        ("failed_urls", "garden", "http-status"): 1,
        ("request_duration_seconds_bucket", "+Inf", "garden"): 3,
        ("queue_depth", "garden"): 0,
        ("open_circuits", "garden"): 0,
        ("stage_backlog", "garden", "parse"): 0,
        ("scaling_decisions_total", "grow"): 0,
        ("slots",): 4,
    }
    assert {key: values[key] for key in expected} == expected
    assert {label for s in samples for label in s.labels} <= {
        "crawl",
        "state",
        "stage",
        "reason",
        "cause",
        "action",
        "le",
    }


def test_flowers_own_pages_show_the_tasks_and_a_domains_queue(flower, fleet, site):
    web = site(pages(1000))
    crawl = fleet.crawl(web.url, delay=0.2)
    until(lambda: f"celeriac.fetch.{web.host}" in ask(f"{flower}/broker").text, "the domain's queue")
    wanted = {"celeriac.fetch", "celeriac.parse", "celeriac.store"}
    until(lambda: wanted <= set(ask(f"{flower}/api/task/types").json()["task-types"]), "the tasks")
    crawl.delete()


def test_warnings_are_on_both_pages_and_in_the_metrics(page, flower, warned):
    page.goto(f"{flower}/crawls")
    expect(page.locator("#crawls")).to_contain_text("needs-browser")
    page.get_by_role("link", name="shell").click()
    expect(page.locator("#warnings")).to_contain_text("--fetcher browser")
    assert 'celeriac_warning{crawl="shell",kind="needs-browser"} 1.0' in ask(f"{flower}/metrics").text


def test_the_prefix_leads_to_the_page_and_any_wrong_login_is_a_401(flower):
    for url in (flower, f"{flower}/crawls/"):
        assert ask(url).url == f"{flower}/crawls"
    for path in ("crawls", "workers", "metrics", "api/crawls", "api/workers"):
        assert ask(f"{flower}/{path}", auth=(b"me", "pässword".encode())).status_code == 401


def test_the_first_releases_routes_still_answer(flower, crawl, web):
    data = f"{flower}/crawls/data/"
    until(lambda: "garden" in [each["status"]["name"] for each in ask(data).json()["crawls"]])
    status = ask(f"{data}{crawl.id}/status").json()
    assert status.keys() == {"status", "rate", "history", "items", "failures", "workers", "decisions"}
    assert [each["url"] for each in status["failures"]] == [f"{web.origin}/late"]
    assert ask(f"{data}{crawl.id}/domains").json()["rows"][0][0]["domain"] == web.host
    assert ask(f"{data}{crawl.id}/explain", params={"url": web.url}).json()["outcome"] == "stored"


def test_failures_are_listed_filtered_and_downloaded_with_their_referrers(page, flower, fleet, site):
    web = site({"/": html("Home", "/a", *(f"/gone/{n:02}" for n in range(30))), "/a": html("A", "/gone/29")})
    rules = [{"match": "/a$", "fields": {"title": "title"}}]
    (crawl := fleet.crawl(web.url, name="broken", check_links=True, rules=rules)).wait(PATIENCE)
    page.goto(f"{flower}/crawls/broken")
    expect(page.locator("#failures-note")).to_have_text("1–20 of 30")
    page.locator("#failures-pager").get_by_text("Next").click()
    expect(page.locator("#failures-note")).to_have_text("21–30 of 30")
    page.get_by_label("Filter the failures by URL").fill("gone/29")
    expect(page.locator("#failures tr")).to_have_text([re.compile(f"linked from {web.url}.*linked from {web.url}a")])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["url"], row["referrers"]) == (f"{web.url}gone/29", f"{web.url} {web.url}a")

    page.get_by_label("The URL to explain").fill(web.url)
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#explanation")).to_contain_text("it gave no item")
    assert crawl.explain(f"{web.url}a").detail is None
    crawl.delete()


def test_a_retry_asks_before_it_starts_a_stopped_crawl_again(page, flower, crawl):
    crawl.stop()
    crawl.wait(PATIENCE)
    page.goto(f"{flower}/crawls/garden")
    page.get_by_role("button", name="Retry failed").click()
    expect(page.locator("#question")).to_contain_text("Retrying starts it again")
    page.get_by_role("button", name="Cancel").click()
    assert crawl.status().state == "stopped"
    page.get_by_role("button", name="Retry failed").click()
    page.get_by_role("button", name="Retry and start again").click()
    expect(page.locator("#pages")).to_have_text("3")


def test_a_crawl_that_ended_unseen_has_no_history(warned, fleet):
    board = Board(RedisClient(fleet.redis.url))
    with closing(board.redis):
        watch = board.watch(warned.id)
        assert [watch.refresh().status.pages for _ in range(3)] == [1, 1, 1]
        assert watch.hub.history() == []


def test_domains_that_are_held_up_come_first_with_their_causes(page, flower, fleet, site):
    proxy, release = site(), threading.Event()
    proxy.otherwise = html("Fine")
    proxy.routes["http://waits.example/"] = Answer(status=429, headers={"Retry-After": "200"})
    proxy.routes["http://weary.example/"] = held(html("Late"), release)
    seeds = [f"http://{name}.example/" for name in ("waits", "weary", *(f"site{n}" for n in range(30)))]
    crawl = fleet.crawl(seeds, name="held", proxy=proxy.url, ignore_robots=True, timeout=200)
    try:
        page.goto(f"{flower}/crawls/held")
        expect(page.locator("#domains tr").nth(0)).to_contain_text("waits.exampleretry-after")
        expect(page.locator("#domains tr").nth(1)).to_contain_text("weary.exampleslow-response")
        expect(page.locator("#about")).to_contain_text(re.compile("(?=.*retry-after)(?=.*slow-response)"))
    finally:
        release.set()
        crawl.delete()


def test_many_crawls_are_paged_and_filtered_under_the_same_figures(page, flower, fleet):
    stem = "long-name-" * 15
    made = [fleet.crawl(name=f"{stem}{n}", persistent=True, tenant="acme" if n else "globex") for n in range(30)]
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{flower}/crawls")
    page.get_by_label("Filter the crawls by name").fill(stem)
    expect(page.locator("#crawls-note")).to_have_text("1–25 of 30")
    page.locator("#crawls-pager").get_by_text("Next").click()
    expect(page.locator("#crawls-note")).to_have_text("26–30 of 30")
    page.get_by_label("Filter the crawls by tenant").select_option("globex")
    expect(page.locator("#crawls a")).to_have_text([f"{stem}0"])
    expect(page.locator("#live")).to_have_text("30")
    expect(page.locator("#tenants tr").first.locator("td").nth(1)).to_have_text("29")
    assert page.locator("#crawls").bounding_box()["width"] < 390
    for crawl in made:
        crawl.delete()


def test_the_form_starts_a_crawl_and_saves_a_schedule(page, flower, fleet, web):
    def submit(**fields):
        for name, text in fields.items():
            page.locator(f"#start-form [name={name}]").fill(text)
        page.get_by_role("button", name="Start", exact=True).click()

    def open_form():
        page.goto(f"{flower}/crawls")
        page.get_by_role("button", name="Start a crawl").click()

    open_form()
    page.get_by_label("Keep the text").check()
    submit(seeds=f" {web.url}\n\n", name="typed", delay="0", allow_network="127.0.0.0/8", max_pages="many")
    expect(page.locator("#start-error")).to_contain_text("max_pages")
    submit(max_pages="1")
    expect(page.locator("#state")).to_contain_text("max-pages")
    assert ["text" in item for item in fleet.client.get("typed").items()] == [True]

    fleet.crawl(web.url, name="typed", schedule="6h")
    open_form()
    submit(seeds=web.url, name="typed", schedule="30 3 * * *", timezone="Europe/Berlin")
    page.get_by_role("button", name="Replace").click()
    expect(page.locator("#schedules")).to_contain_text("30 3 * * *Europe/Berlin")
    expect(page.locator("#no-beat")).to_be_visible()
    page.locator("#schedules").get_by_role("button", name="Remove").click()
    page.locator("#question").get_by_role("button", name="Remove").click()
    expect(page.locator("#schedules-panel")).to_be_hidden()
    assert fleet.client.schedules() == []

    page.get_by_role("link", name="typed").click()
    page.get_by_role("button", name="Delete").click()
    page.locator("#question").get_by_role("button", name="Delete").click()
    page.wait_for_url(f"{flower}/crawls")
    assert "typed" not in [crawl.name for crawl in fleet.client.list()]
