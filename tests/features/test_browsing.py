"""Crawls that use the browser."""

from pathlib import Path

import pytest

from celeriac.crawler.urls.routes import route_in
from tests.command.test_shell import Club
from tests.support.sites import Answer, html, plain

APP = """<body><a href="#/a">A</a> <a href="#!/b?tab=1">B</a> <a href="#/a?tab=2">A</a> <a href="#top">Top</a>
<a href="/static">on</a><div id=app></div><script src="/app.js"></script>"""
ROUTER = Answer("document.title = location.hash || 'Home'; document.cookie = 'seen=1'", kind="text/javascript")


def fetching(path):
    code = f"fetch('{path}').then(r => r.text()).then(text => document.title = text)"
    return html("Blank", extra=f"<body><script>{code}</script>")


def test_auto_with_hash_routes_a_scripts_cookie_and_the_cache(command, site, name):
    static = html("Static", "/", extra="<p>Plain words.</p><script src=/stats.js></script>")
    web = site({"/": Answer(APP), "/app.js": ROUTER, "/static": static})
    options = web.url, "--fetcher", "auto", "--hash-routes", "--ignore-params", "tab", "--cache", "cache", "--name"
    assert command.crawl(*options, name).titles == ["#!/b?tab=1", "#/a", "Home", "Static"]
    assert set(web.paths) == {"/", "/app.js", "/static"}
    assert [visit.headers["Cookie"] for visit in web.visits if visit.path == "/static"] == ["seen=1"]
    web.everything.clear()
    assert command.crawl(*options, f"{name}-2").titles == ["#!/b?tab=1", "#/a", "Home", "Static"]
    assert not web.everything


def test_a_screenshot_and_a_retry_after_that_holds_for_the_domain(command, site):
    web = site({"/": fetching("/data")})
    refusals = [Answer(status=429, headers={"Retry-After": "1"})]
    web.routes["/data"] = lambda visit: refusals.pop() if refusals else plain("Data")
    [record] = command.crawl(web.url, "--fetcher", "browser", "--extract", "screenshot", "--files", "files").records
    assert record["title"] == "Data"
    assert Path("files", record["screenshot"]).read_bytes().startswith(b"\x89PNG")
    assert web.visits[2].at - web.visits[1].at >= 1


@pytest.mark.long
def test_a_page_whose_request_is_always_refused_is_stored_at_last(command, site):
    web = site({"/": fetching("/beacon"), "/beacon": Answer(status=429)})
    assert command.crawl(web.url, "--fetcher", "browser", "--retries", 1).titles == ["Blank"]
    assert web.paths.count("/") == 2


@pytest.mark.long
def test_pages_requests_adapt_to_a_rate_limit(command, site):
    served = []

    def limited(visit):
        if len([at for at in served if visit.at - at < 2]) >= 4:
            return Answer(status=429, headers={"Retry-After": "1"})
        served.append(visit.at)
        return plain(visit.path)

    code = "Promise.all([1, 2, 3].map(n => fetch(`/d${n}`).then(r => r.text()))).then(all => document.title = all)"
    paths = [f"/p{n}" for n in range(6)]
    web = site(dict.fromkeys(paths, html("Blank", extra=f"<body><script>{code}</script>")))
    web.otherwise = limited
    assert command.crawl(*(web.origin + path for path in paths), "--fetcher", "browser").titles == ["/d1,/d2,/d3"] * 6


@pytest.mark.long
def test_try_logs_in_with_the_browser(bare, site):
    club = Club(site)
    ran = bare("try", club.web.url + "a", *club.spec(), "--fetcher", "browser", "--json")
    assert ran.records[0]["item"]["title"] == "/a"


@pytest.mark.long
def test_a_spider_gives_one_request_its_actions(bare, site):
    web = site({"/": html("Home", extra="<button onclick=\"document.title = 'Pressed'\">Go</button>")})
    Path("presser.py").write_text(
        "import celeriac\n"
        "class Presser(celeriac.Spider):\n"
        "    def parse(self, response):\n"
        "        yield {'title': response.title}\n"
        "        yield response.follow('/', actions=[{'click': 'button'}])\n"
    )
    assert bare.crawl(web.url, "--spider", "presser.py").titles == ["Home", "Pressed"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--wait-for", "li"], "needs a browser"),
        (["--hash-routes"], "needs a browser"),
        (["--fetcher", "browser", "--wait-for", "li["], "li["),
        (["--fetcher", "browser", "--extract", "screenshot"], "--files"),
    ],
)
def test_an_option_that_cannot_work_is_named_before_any_request(bare, site, options, said):
    web = site()
    assert said in bare.crawl(web.url, *options, status=2).err
    assert not web.everything


def test_which_fragments_are_routes():
    routes = {"#/a": "#/a", "x#!/é b": "#!/%C3%A9%20b", "#top": "", "#/": "", "#!/": "", "/a": ""}
    assert {href: route_in(href) for href in routes} == routes
