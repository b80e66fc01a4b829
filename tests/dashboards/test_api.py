"""The HTTP API, as a program in another language uses it."""

import csv
import io
import json
from urllib.parse import quote

import pytest

from celeriac.dashboards.web.api.handler import MAX_BODY_BYTES
from tests.dashboards.flower import LOCAL, LOGIN, ask, start_flower
from tests.support.fleets import PATIENCE, new_fleet, until
from tests.support.sites import Site, html, pages

SPIDERS = """
import celeriac

class Keyed(celeriac.Spider):
    name = "keyed"
    options = {"header": {"X-Key": "${KEY}"}}

    @property
    def seeds(self):
        return [HOME]

class Plain(celeriac.Spider):
    name = "plain"
"""


@pytest.fixture(scope="module")
def home():
    """The site that the spider with a secret was written for."""
    yield (made := Site({"/": html("Home")}))
    made.close()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, home):
    with new_fleet(tmp_path_factory.mktemp("fleet")) as made:
        made.shell.env["CELERIAC_SECRET_KEY"] = "hush-hush"
        made.worker("--spiders", made.shell.write("spiders.py", SPIDERS.replace("HOME", repr(home.url))))
        yield made


@pytest.fixture
def api(flower):
    def call(method, path, status=200, **more):
        answer = ask(f"{flower}/api/{path}", method, **more)
        assert answer.status_code == status, answer.text
        return answer.json() if status < 400 else answer.json()["error"]

    return call


def all_pages(api, path, **query):
    rows, page = [], {"next": ""}
    while page["next"] is not None:
        page = api("GET", path, params=query | {"after": page["next"]})
        rows += page[path.rpartition("/")[2]]
    return rows


def test_a_crawl_is_started_read_and_deleted(api, flower, fleet, site):
    web = site(pages(25) | {"/n/24": html("Last", *(f"/gone/{n}" for n in range(7)))})
    made = api("POST", "crawls", 201, json={"seeds": web.url, "name": "shop/ü 1", "extract": "text", **LOCAL})
    path, items, page = f"crawls/{quote('shop/ü 1', safe='')}", [], {"cursor": 0, "done": False}

    def has_read_all():
        page.update(api("GET", f"{path}/items", params={"after": page["cursor"], "limit": 7}))
        assert len(page["items"]) <= 7
        items.extend(page["items"])
        return page["done"]

    until(has_read_all)
    assert items == list(fleet.client.get(made["id"]).items())
    part = {"items": items[3:5], "cursor": 5, "done": False, "crawl": made["id"]}
    assert api("GET", f"{path}/items?after=3&limit=2") == part
    assert "only 25 items" in api("GET", f"{path}/items?after=26", 400)
    assert api("GET", path) == fleet.shell.ask("status", made["id"])[0]
    failures = all_pages(api, f"{path}/failures", limit=3)
    assert [(each["url"], each["parent"]) for each in failures] == [
        (f"{web.origin}/gone/{n}", f"{web.origin}/n/24") for n in range(7)
    ]
    table = ask(f"{flower}/api/{path}/failures.csv?containing=GONE/3").content.decode("utf-8-sig")
    assert [row["url"] for row in csv.DictReader(io.StringIO(table))] == [f"{web.origin}/gone/3"]
    assert [(each["domain"], each["errors"]) for each in all_pages(api, f"{path}/domains")] == [(web.host, 7)]
    assert api("GET", f"{path}/explain", params={"url": web.url})["outcome"] == "stored"
    assert "stopped" in api("POST", f"{path}/add", 409, json={"seeds": [web.url]})
    assert api("DELETE", path) == {"deleted": 1}
    assert "no crawl" in api("GET", path, 404)
    assert "no crawl" in api("DELETE", path, 404)


def test_a_crawl_is_steered(api, crawl, web):
    web.routes["/b"] = html("B")
    assert api("POST", "crawls/garden/pause")["state"] == "paused"
    assert "http-status" in api("POST", "crawls/garden/retry", 400, json={"reason": "http-statu"})
    assert api("POST", "crawls/garden/retry", json={"reason": "http-status"})["retried"] == 1
    api("POST", "crawls/garden/add", json={"seeds": [f"{web.origin}/b"]})
    api("POST", "crawls/garden/resume")
    until(lambda: crawl.status().pages == 4)
    api("POST", "crawls/garden/stop")
    assert crawl.wait(PATIENCE).reason == "requested"


def test_crawls_are_listed_by_pages_and_filters(api, fleet):
    made = [fleet.crawl(name=f"list-{n}", persistent=True, tenant="ab"[n % 2]) for n in range(7)]
    made[2].pause()

    def numbers(**query):
        return sorted(int(each["name"][-1]) for each in all_pages(api, "crawls", limit=2, containing="list-", **query))

    assert numbers() == numbers(state="live") == [0, 1, 2, 3, 4, 5, 6]
    assert numbers(tenant="b") == [1, 3, 5]
    assert numbers(tenant="a", state="paused") == [2]
    until(lambda: numbers(order="activity", tenant="a") == [0, 2, 4, 6])
    for query in ("limit=0", "limit=1001", "state=asleep", "tenat=a", "order=activity&after=x"):
        assert query.split("&")[-1].partition("=")[0] in api("GET", f"crawls?{query}", 400)
    for crawl in made:
        crawl.delete()


def test_a_schedule_is_saved_listed_and_removed(api, fleet, site):
    body = {"seeds": site().url, "name": "each/night", "schedule": "30 3 1 1 *", "timezone": "Europe/Berlin"}
    assert "-01-01T02:30:00" in api("POST", "crawls", 201, json=body | {"tenant": "acme"})["next_at"]
    assert "name" in api("POST", "crawls", 400, json=body | {"name": None})
    listed = api("GET", "schedules?tenant=acme")
    assert (listed["schedules"], listed["has_beat"]) == (fleet.shell.ask("schedules"), False)
    assert api("GET", "schedules?tenant=other")["schedules"] == []
    api("DELETE", "schedules/each%2Fnight")
    assert "no schedule" in api("DELETE", "schedules/each%2Fnight", 404)


def test_a_wrong_request_is_named_and_starts_nothing(api, fleet, site):
    good, as_json = {"seeds": site().url, "name": "refused", **LOCAL}, {"Content-Type": "application/json"}
    for status, word, request in (
        (401, "login", {"json": good, "auth": None}),
        (401, "login", {"json": good, "auth": (b"me", "pässword".encode())}),
        (403, "another site", {"json": good, "headers": {"Origin": "http://other.example"}}),
        (403, "another site", {"json": good, "headers": {"Sec-Fetch-Site": "same-site"}}),
        (415, "Content-Type", {"data": json.dumps(good)}),
        (415, "Content-Type", {"data": good}),
        (413, "16 MiB", {"data": b" " * (MAX_BODY_BYTES + 1), "headers": as_json}),
        (400, "no JSON", {"data": "{'seeds': 1}", "headers": as_json}),
        (400, "no JSON", {"data": b'{"name": "\xff"}', "headers": as_json}),
        (400, "JSON object", {"json": [good]}),
        (400, "max_depth", {"json": good | {"max_dept": 1}}),
        (400, "cache", {"json": good | {"cache": "responses"}}),
        (400, "registered", {"json": good | {"spider": "spiders.py"}}),
        (400, "no query", {"json": good, "params": {"max_pages": 1}}),
    ):
        assert word in api("POST", "crawls", status, **request)
    assert "POST or GET" in api("PUT", "crawls", 405)
    assert "%2F" in api("GET", "crawls/a/b/c", 404)
    assert "refused" not in [crawl.name for crawl in fleet.client.list()]


def test_no_request_sends_a_workers_secret_to_a_server_of_its_choice(api, fleet, site, home):
    other = site({"/": html("Other")})

    def run(**body):
        return fleet.client.get(api("POST", "crawls", 201, json=LOCAL | body)["id"]).wait(PATIENCE)

    assert run(spider="keyed").pages == 1
    assert home.visits[0].headers["X-Key"] == "hush-hush"
    assert "secret" in run(spider="keyed", proxy=other.url).error
    assert "secret" in run(spider="keyed", seeds=other.url, name="twice").error
    assert "secret" in run(spider="keyed", name="twice").error

    own = fleet.crawl(home.url, name="own", persistent=True, header={"X-Key": "${KEY}"})
    assert "secret" in api("POST", "crawls/own/add", 400, json={"seeds": other.url})
    spiders = fleet.crawl(spider="keyed", name="spiders", persistent=True)
    until(lambda: spiders.status().state == "idle")
    assert "secret" in api("POST", "crawls/spiders/add", 400, json={"seeds": other.url})
    assert "secret" in api("POST", "crawls", 400, json={"spider": "keyed", "name": "spiders", "seeds": other.url})
    unopened = fleet.crawl(spider="elsewhere", name="unopened")
    assert "ask again" in api("POST", "crawls/unopened/add", 409, json={"seeds": other.url})
    assert other.everything == []

    assert run(spider="plain", seeds=other.url).pages == 1
    for crawl in (own, spiders, unopened):
        crawl.delete()


def test_the_openapi_document_has_every_route_and_resolves(api):
    document = api("GET", "openapi.json")
    schemas = document["components"]["schemas"]
    assert document["servers"] == [{"url": "/ops/flower"}]
    assert set(document["paths"]["/api/crawls/{name}"]) == {"get", "delete"}
    options = schemas["NewCrawl"]["properties"]
    assert {"seeds", "args", "schedule", "webhook", "login"} <= options.keys()
    assert options.keys().isdisjoint({"files", "cache", "cookies", "ca_bundle", "on_finish"})
    assert (options["retries"]["default"], options["retries"]["description"][:13]) == (3, "Further tries")
    references = {part.partition('"')[0] for part in json.dumps(document).split('"$ref": "')[1:]}
    assert references == {f"#/components/schemas/{name}" for name in schemas}


def test_a_read_only_flower_changes_nothing(fleet, crawl, web, monkeypatch):
    monkeypatch.setitem(fleet.shell.env, "FLOWER_READ_ONLY", "1")
    flower = start_flower(fleet.shell, "--basic-auth", ":".join(LOGIN))
    paths = ask(f"{flower}/api/openapi.json").json()["paths"]
    for path, method in ((each, method) for each in paths for method in paths[each] if method != "get"):
        answer = ask(flower + path.format(name="garden"), method, json={})
        assert (answer.status_code, answer.json()) == (403, {"error": "Flower is read-only"})
    assert len(ask(f"{flower}/api/crawls/garden/items").json()["items"]) == 2
    assert "Start a crawl" not in ask(f"{flower}/crawls").text
    assert crawl.status().state == "idle"


def test_the_answer_to_a_resume_says_what_it_dropped(api):
    body = {"name": "resumed", "persistent": True}
    assert api("POST", "crawls", 201, json=body | {"max_pages": 5})["warnings"] == []
    [warning] = api("POST", "crawls", 201, json=body)["warnings"]
    assert (warning["kind"], "--max-pages" in warning["detail"]) == ("options-changed", True)
    api("DELETE", "crawls/resumed")
