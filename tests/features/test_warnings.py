"""The warnings about a crawl's content, and the look-alikes that must draw none."""

import pytest

from celeriac.crawler.features.warnings import MAX_OF_A_KIND
from celeriac.crawler.parsing.main_part import is_login_form, is_shell
from tests.support.sites import Answer, html, moved, pages, plain

SHELL = '<title>App</title><div id="root"></div><noscript>Turn scripts on</noscript><script src="/app.js"></script>'
FORM = '<form method="post"><input name="user"><input type="password" name="secret"></form>'
ARTICLE = f"<p>{'Sow leeks in March, and plant them out in June. ' * 30}</p>"
PATHS = [f"/p/{n}" for n in range(20)]
ORDERS = [f"/account/orders/{n}" for n in range(6)]


@pytest.fixture
def warnings(command, site, name):
    """Crawls a site of those routes, and returns each warning's detail by its kind."""

    def crawl(routes, *args):
        ran = command.crawl(site(routes).url, "--name", name, *args)
        found = {each["kind"]: each["detail"] for each in command.status(name)["warnings"]}
        assert all(detail in ran.err and detail in command("status", name).out for detail in found.values())
        return found

    return crawl


def below_home(answer):
    return {"/": html("Home", *PATHS), **dict.fromkeys(PATHS, answer)}


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (SHELL, True),
        (
            '<nav><a href="/a">A</a></nav><app-root>Loading...</app-root><script type="module" src="m.js"></script>',
            True,
        ),
        ('<a href="#main">Skip</a><div id="app"><img src="/spinner.gif"></div><script src="a.js"></script>', True),
        (f"<h1>Garden planner</h1>{SHELL}", True),
        ('<nav><a href="/">Home</a></nav><h1>Leek</h1><b>1.50</b><script src="/counter.js"></script>', False),
        ("<h1>Empty</h1>", False),
        ('<script type="application/ld+json">{}</script>', False),
        (f"{SHELL}{ARTICLE}", False),
        (f'{SHELL}<img src="photo.jpg">', False),
    ],
)
def test_what_a_shell_is(page, expected):
    assert is_shell(page) is expected


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (FORM, True),
        (f"<title>Sign in</title>{FORM * 2}{ARTICLE}", True),
        (f"<header>{FORM}</header><h1>Leeks</h1>", False),
        (f'<div id="sidebar">{FORM}</div><h1>Leeks</h1>', False),
        (f'<h1>Leeks</h1><div class="modal fade">{FORM}</div>', False),
        (FORM + ARTICLE, False),
        (FORM * 2, False),
    ],
)
def test_what_a_login_form_is(page, expected):
    assert is_login_form(page) is expected


@pytest.mark.parametrize("routes", [{"/": Answer(SHELL)}, below_home(Answer(SHELL))], ids=["the seed", "most pages"])
def test_shells_ask_for_a_browser(warnings, routes):
    found = warnings(routes)
    assert list(found) == ["needs-browser"]
    assert "--fetcher browser" in found["needs-browser"]


@pytest.mark.parametrize(
    "routes",
    [
        below_home(Answer(FORM)),
        below_home(moved("/login")),
        below_home(moved("/index.php?title=Special:UserLogin")),
        below_home(moved("/realms/shop/protocol/openid-connect/auth?client_id=1")),
        {"/": html("Home", *ORDERS), **dict.fromkeys(ORDERS, moved("/login"))},
        {"/": moved("/door"), "/door": Answer(FORM)},
    ],
    ids=["in place", "by a redirect", "named in the query", "single sign-on", "an account's pages", "the seed"],
)
def test_a_login_in_place_of_content(warnings, routes):
    assert list(warnings(routes | {"/login": Answer(FORM)})) == ["logged-out"]


def test_a_seed_that_redirects_to_an_article_on_logins_draws_no_warning(warnings):
    assert warnings({"/": moved("/how-to-log-in-faster"), "/how-to-log-in-faster": Answer(ARTICLE)}) == {}


def test_a_shell_whose_only_links_lead_away_asks_for_a_browser(warnings):
    footer = '<footer><a href="#top">Top</a><a href="https://example.org/">Maker</a></footer>'
    assert "needs-browser" in warnings({"/": Answer(SHELL + footer)})


def test_a_public_site_with_a_login_and_a_search_page_draws_no_warning(warnings):
    routes = {path: html(path, f"/login?next={path}", f"{path}/edit", extra=ARTICLE) for path in PATHS}
    routes |= {f"/login?next={path}": Answer(FORM) for path in PATHS}
    routes |= {f"{path}/edit": moved(f"/login?next={path}") for path in PATHS}
    assert warnings(routes | {"/": html("Home", "/search", *PATHS), "/search": Answer(SHELL)}) == {}


@pytest.mark.parametrize(
    ("routes", "args", "cause"),
    [
        ({"/": html("Home", "/a", extra='<meta name="robots" content="nofollow">')}, (), "nofollow"),
        ({"/": html("Home", "/", "/a"), "/robots.txt": plain("User-agent: *\nDisallow: /a")}, (), "robots.txt"),
        ({"/": moved("/start"), "/start": html("Home", "/a")}, ("--include", "/b"), "--include"),
        ({"/": html("Home", "/a")}, ("--max-depth", 0), None),
        ({"/": html("Home", "/", "#top", "mailto:a@example.org")}, (), None),
        ({"/": html("Home", "https://example.org/", "/a"), "/a": html("A")}, (), None),
    ],
)
def test_a_seed_whose_links_all_stay_out(warnings, routes, args, cause):
    found = warnings(routes, *args)
    assert list(found) == (["not-followed"] if cause else [])
    assert not cause or cause in found["not-followed"]


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ('match = "/p/"\nfields = {name = "h1", price = ".price"}', "rules[0].fields.price matches on 0 of 20"),
        ('match = "/p/"\nfields = {name = "h1", price = {css = ".price", required = true}}', "fields.price"),
        ('match = "/p/"\nfields = {price = {css = ".price", default = 0}}', "fields.price"),
        ('match = "/item/"\nfields = {name = "h1"}', "rules[0].match"),
        ('each = ".card"\nfields = {name = "h1"}', "rules[0].each"),
        ('match = "/p/"\nfields = {name = "h1", sale = {css = ".sale", default = ""}}', None),
        ('each = ".sale"\nfields = {text = "::text"}', None),
    ],
)
def test_a_rule_that_matches_hardly_anywhere(warnings, tmp_path, rule, named):
    (tmp_path / "spec.toml").write_text(f"[[rules]]\n{rule}")
    routes = below_home(Answer("<h1>Leek</h1>")) | {PATHS[0]: Answer('<h1>Kale</h1><b class="sale">Half</b>')}
    found = warnings(routes, "--spec", "spec.toml")
    assert list(found) == (["empty-field"] if named else [])
    assert not named or named in found["empty-field"]


def test_items_are_compared_with_the_last_crawl_that_finished_with_any(command, site, name):
    web = site(pages(10))
    words = (web.url, "--name", name, "--retries", 0, "--fail-on", "fewer-items")
    command.crawl(*words)
    command.crawl(*words, "--max-pages", 2)
    web.routes["/"] = Answer(status=500)
    command.crawl(*words, status=1)
    web.routes = pages(4)
    assert "it has 4 items, and the last finished crawl of its name had 10" in command.crawl(*words, status=3).err
    command.crawl(*words)


@pytest.mark.parametrize(("fail_on", "status"), [("warning", 3), ("needs-browser", 3), ("trap", 0), ("any", 0)])
def test_fail_on_takes_warnings(command, site, fail_on, status):
    assert command.crawl(site({"/": Answer(SHELL)}).url, "--fail-on", fail_on, status=status).titles == ["App"]


def test_a_status_counts_the_warnings_that_it_does_not_list(command, site, name):
    command.crawl(*(site({"/": Answer(SHELL)}).url for _ in range(MAX_OF_A_KIND + 2)), "--name", name)
    *listed, rest = command.status(name)["warnings"]
    assert len({each["domain"] for each in listed}) == MAX_OF_A_KIND
    assert rest == {"kind": "needs-browser", "domain": None, "detail": "and 2 more of this kind"}


def test_the_demo_shop_draws_no_warning(command, name):
    command("demo", "--name", name, "--fail-on", "warning")
    assert command.status(name)["pages"] == 20
