"""Flower, behind a login and under a prefix, as a browser and Prometheus see it."""

import re

from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from tests.dashboards.flower import ask, start_flower
from tests.support.fleets import until
from tests.support.sites import pages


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
