"""`[login]` and `--cookies`, from the command line."""

import gzip
import json
import os
from pathlib import Path

import pytest

from celeriac.crawler.common.zstd import zstd
from celeriac.crawler.control.logins import passwords_in_environment
from celeriac.crawler.features.login.logout_links import is_logout_url
from celeriac.crawler.frontier.options import StoredOptions
from celeriac.settings.secrets import fill
from tests.command.support import Held
from tests.features.members import FORM, MARK, PASSWORD, Members
from tests.support.fleets import json_lines
from tests.support.sites import Answer, html, in_turn, moved


def spec(login, folder=Path()):
    (path := folder / "login.json").write_text(json.dumps({"login": login}))
    return "--spec", path


@pytest.mark.parametrize(
    "lapsed",
    [moved("/login?next=/"), html("Log in", extra=FORM), Answer(status=403), moved("/welcome"), Answer(status=404)],
    ids=["redirect", "form", "403", "elsewhere", "404"],
)
def test_it_logs_in_once_for_each_lost_session_and_stores_only_real_pages(command, site, name, lapsed):
    members = Members(site, count=30, lasts=12, lapsed=lapsed)
    ran = command.crawl(members.url, *spec(members.login()), "--name", name)
    assert ran.titles == members.titles
    assert members.web.paths[:2] == ["/login", "/login"]
    assert 3 <= members.logins == members.tries <= 4
    assert command.reasons(name) == {"/logout": "login", "/bye": "login"}
    assert command.status(name)["warnings"] == []
    assert "'pass' will be stored in Redis" in ran.err
    assert PASSWORD not in ran.err


def test_a_wrong_password_is_tried_once_and_the_mended_command_resumes(command, site, name):
    members = Members(site)
    said = command.crawl(members.url, *spec(members.login("mistyped")), "--name", name, status=1).err
    assert "the site refused it" in said
    assert "No such member." in said
    assert "mistyped" not in said
    assert members.tries == 1
    assert set(members.web.paths) == {"/login"}
    assert command.crawl(members.url, *spec(members.login()), "--name", name).titles == members.titles


def test_a_site_in_trouble_is_asked_again_and_a_wrong_mark_is_named(command, site, name):
    members = Members(site)
    first = in_turn(Answer(status=502), None)
    members.web.routes["/login"] = lambda visit: first(visit) or members.log_in(visit)
    said = command.crawl(members.url, *spec(members.login(logged_in="#typo")), "--name", name, status=1).err
    assert "'#typo'" in said
    assert members.tries == 1


def test_pages_without_the_mark_fail_alone_and_nofollow_is_not_for_members(command, site, name):
    members = Members(site, count=1)
    links = ["/bare/1", "/bare/2", "/bare/3", "/lost", "/a"]
    robots = '<meta name="robots" content="noindex, nofollow">'
    members.pages |= dict.fromkeys(links[:3], html("Bare"))
    members.pages |= {"/": html("Home", *links, extra=robots + MARK), "/a": html("A", extra=robots + MARK)}
    assert command.crawl(members.url, *spec(members.login()), "--name", name).titles == ["A", "Home"]
    failures = dict.fromkeys(links[:3], "logged-out") | {"/lost": "http-status"}
    assert command.reasons(name) == failures | {"/logout": "login", "/bye": "login"}
    assert command.status(name)["warnings"] == []


def test_a_member_follows_no_link_that_acts_and_obeys_nofollow_under_skip_noindex(command, site):
    members = Members(site, count=1)
    links = "/1?action=trash&_wpnonce=1f", "/2?action=view&token=1f", "/3?token=1f", "/history"
    members.pages |= {path: html(path[:2], extra=MARK) for path in (*links, "/old")} | {
        "/": html("Home", *links, extra=MARK),
        "/history": html("History", "/old", extra=f'<meta name="robots" content="noindex,nofollow">{MARK}'),
    }
    assert command.crawl(members.url, *spec(members.login()), "--skip", "noindex").titles == ["/2", "/3", "Home"]
    assert not {links[0], "/old"} & set(members.web.paths)


def test_a_site_that_hardly_has_the_mark_is_not_logged_in_to_for_each_page(command, site, name):
    members = Members(site, count=20)
    members.pages = dict.fromkeys(members.pages, html("Bare")) | {"/": html("Home", *members.pages, extra=MARK)}
    assert command.crawl(members.url, *spec(members.login()), "--name", name).titles == ["Home"]
    assert members.tries <= 2
    assert [each["kind"] for each in command.status(name)["warnings"]] == ["logged-out"]


def test_a_refresh_logs_in_and_reports_only_what_changed(command, site, name):
    members = Members(site, lasts=8)
    crawl = members.url, *spec(members.login()), "--changed-only", "--name", name
    assert command.crawl(*crawl).titles == members.titles
    members.pages["/n/7"] = html("New", extra=MARK)
    assert [(each["title"], each["change"]) for each in command.crawl(*crawl).records] == [("New", "changed")]
    assert not {"/logout", "/bye"} & set(members.web.paths)


def test_a_cache_spares_the_login_until_a_page_is_missing(command, site, name, tmp_path):
    members = Members(site, lasts=8)
    plain = members.url, "--cache", tmp_path / "cache", "--name", name
    assert command.crawl(*plain).titles == ["Log in"]
    members.web.everything.clear()
    crawl = *plain, *spec(members.login())
    assert len(command.crawl(*crawl, "--max-depth", 1).titles) == 5
    assert members.web.paths[0] == "/login"
    assert command.crawl(*crawl).titles == members.titles
    members.web.everything.clear()
    assert command.crawl(*crawl).titles == members.titles
    assert members.web.paths == []


def test_try_logs_in_first(bare, site):
    members = Members(site)
    assert '"N3"' in bare("try", members.url + "n/3", *spec(members.login())).out
    assert "the site refused it" in bare("try", members.url, *spec(members.login("mistyped")), status=1).err


@pytest.mark.parametrize(
    ("change", "form", "said"),
    [
        ({"fields": {"usr": "reader", "pass": "x"}}, FORM, "has no field 'usr'; did you mean"),
        ({"fields": {"user": "reader"}}, FORM, "asks for 'pass'"),
        ({"form": "#none"}, FORM, "no form that matches '#none'"),
        ({"logged_in": "title"}, FORM, "which the page with the form has too"),
        ({}, "<div id=root></div>", "no form with a password field"),
        ({}, "<form><input name=user><input type=password name=pass></form>", "is sent by a script"),
    ],
)
def test_a_form_that_would_be_refused_is_not_sent(bare, site, change, form, said):
    members = Members(site)
    members.form = form
    assert said in bare("try", members.url, *spec(members.login(**change)), status=1).err
    assert members.web.paths == ["/login"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"url": "/login"}, "login.url is the address"),
        ({"url": "https://reader:hunter2@shop.example/"}, "has a user name in it"),
        ({"logged_in": "a["}, "login.logged_in"),
        ({"fields": {"pass": ["hunter2"]}}, "fields is a table of texts"),
        ({"fields": {"pass": "${UNSET}"}}, "set CELERIAC_SECRET_UNSET"),
        ({"fields": {}}, "give either fields"),
        ({"fields": {}, "callback": "sign_in"}, "'sign_in' is no method"),
        ({"loged_in": "a"}, "did you mean"),
    ],
)
def test_a_wrong_table_is_named_before_any_request(bare, site, change, said):
    members = Members(site)
    error = bare.crawl(members.url, *spec(members.login(**change)), status=2).err
    assert said in error
    assert "hunter2" not in error
    assert members.web.everything == []


def test_a_private_fleet_gets_a_written_password_as_a_secret():
    fields = {"user": "reader", "pass-1": "a$b", "pass_1": "other", "keep": True}
    options = StoredOptions({"login": {"url": "shop.example", "logged_in": "a", "fields": dict(fields)}})
    before = dict(os.environ)
    with passwords_in_environment(options):
        texts = options.spec().login.texts
        assert {name: fill(text) for name, text in texts.items()} | {"keep": True} == fields
    assert texts["user"] == "reader"
    assert b"other" not in options.fields()["options"]
    assert os.environ == before


@pytest.mark.long
def test_a_kill_in_mid_login_loses_nothing_and_no_file_has_the_password(shell, site):
    members = Members(site, lasts=8)
    held = Held(html("Log in", extra=FORM))
    members.web.routes["/login"] = lambda visit: (held if members.logins == 1 else members.log_in)(visit)
    outputs = "-o", "pages.jsonl", "-o", "site.warc.gz", "--cache", "cache", "--data-dir", "data"
    crawl = "crawl", members.url, *spec(members.login(), shell.folder), "--delay", 0, *outputs
    first = shell.start(*crawl)
    held.wait()
    first.kill()
    members.web.routes["/login"] = members.log_in
    held.let_go()
    assert "warning" not in shell.run(*crawl).err
    assert sorted(each["title"] for each in json_lines((shell.folder / "pages.jsonl").read_text())) == members.titles
    archive = gzip.decompress((shell.folder / "site.warc.gz").read_bytes())
    cached = [zstd.decompress(path.read_bytes()) for path in shell.folder.glob("cache/*/*/[!.]*")]
    data = [path.read_bytes() for path in shell.folder.glob("data/**/*") if path.is_file()]
    assert cached
    assert any(b"${LOGIN_pass}" in each for each in data)
    assert b"Log in" not in archive
    assert not any(b"ro0t" in each for each in (archive, *cached, *data, first.log.encode()))


def test_cookies_from_a_file_start_the_jar_and_their_end_is_warned_of(command, site, name):
    members = Members(site, count=20, lasts=10)
    members.logins, members.left = 1, 10
    Path("cookies.txt").write_text(f"#HttpOnly_{members.web.host}\tFALSE\t/\tFALSE\t0\tsession\t1\r\n")
    titles = command.crawl(members.url, "--cookies", "cookies.txt", "--name", name).titles
    assert len(set(titles) - {"Log in"}) == 10
    assert "/logout" not in members.web.paths
    assert [warning["kind"] for warning in command.status(name)["warnings"]] == ["logged-out"]


@pytest.mark.parametrize(
    ("path", "logs_out"),
    [
        *[(path, True) for path in ("/logout", "/users/sign_out", "/wp-login.php?action=logout", "/Account/LogOff")],
        *[(path, True) for path in ("/index.php?title=Special:UserLogout", "/my_account_log_out")],
        *[("/user-account-sign-out", True), ("/sign-out-of-my-account-on-a-phone", False)],
        *[(path, False) for path in ("/how-to-log-out-safely", "/catalog-outlet", "/blog-offers", "/design-outline")],
    ],
)
def test_which_urls_log_out(path, logs_out):
    assert is_logout_url("https://shop.example" + path) == logs_out


SCRIPTED = """<div id="root"></div><script>
root.innerHTML = '<input id="user"><input type="password" id="pass">';
root.onkeydown = async event => {
    if (event.key != "Enter") return;
    const body = new URLSearchParams({token: "t0ken", user: user.value, pass: pass.value});
    if ((await fetch("/login", {method: "POST", body})).redirected) location = "/";
};</script>"""
DRAWN = """<body><script>fetch("/me").then(answer => answer.text()).then(text => {
    document.body.insertAdjacentHTML("beforeend", text.includes("member") ? '<b id="out"></b>' : "");
})</script>"""


@pytest.mark.long
@pytest.mark.parametrize("form", [FORM, SCRIPTED], ids=["posted", "typed"])
def test_the_browser_logs_in_again_where_scripts_draw_the_mark(command, site, name, form):
    members = Members(site, count=5, lasts=8)
    members.form = form
    members.pages = {path: Answer(page.body.replace(MARK, DRAWN)) for path, page in members.pages.items()}
    members.pages["/me"] = Answer("member", kind="text/plain")
    crawl = members.url, "--fetcher", "browser", "--domain-concurrency", 1, "--name", name
    assert command.crawl(*crawl, *spec(members.login())).titles == members.titles
    assert members.logins == members.tries > 1
    tries = members.tries
    members.left = 0
    assert "the site refused it" in command.crawl(*crawl, *spec(members.login("mistyped")), status=1).err
    assert members.tries == tries + 1
