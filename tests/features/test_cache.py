"""`--cache`."""

import time
from pathlib import Path
from types import SimpleNamespace

from celeriac.crawler.common.zstd import zstd
from celeriac.crawler.fetching import cookie_file
from tests.support.sites import Answer, html, in_turn, moved, pages

LOGIN = html("Log in", extra="<form><input name=user><input type=password name=pass></form>")


def files():
    return [path for path in Path("cache").rglob("*") if path.is_file()]


def test_a_second_run_makes_no_request_and_waits_for_no_delay(command, site, name):
    web = site(pages(8) | {"/n/1": moved("/n/2"), "/n/3": Answer(status=404), "/n/4": Answer(b"x", kind="image/png")})
    # The shell fills it, since after a crawl the domain's gate would keep the next one back for one delay.
    command("shell", web.url, "--cache", "cache", "-c", "for link in response.links: fetch(link)")
    web.everything.clear()
    again = command.crawl(web.url, "--cache", "cache", "--name", name, "--delay", 600, "--extract", "text")
    assert again.titles == ["N0", "N2", "N5", "N6", "N7"]
    assert command.reasons(name) == {"/n/3": "http-status", "/n/4": "content-type"}
    assert command("shell", web.url + "n/1", "--cache", "cache", "-c", "print(response.title)").out == "N2\n"
    assert not web.everything


def test_what_may_pass_and_what_is_damaged_is_asked_for_again(command, site, name):
    broken = {f"/{status}": in_turn(Answer(status=status), html(status)) for status in (403, 500)}
    web = site({"/": html("Home", *broken)} | broken)
    options = web.url, "--cache", "cache", "--retries", 0, "--name"
    assert command.crawl(*options, f"{name}-1").titles == ["Home"]
    assert command.crawl(*options, f"{name}-2").titles == ["403", "500", "Home"]
    for path in files():
        path.write_bytes(path.read_bytes()[:20])
    web.everything.clear()
    assert command.crawl(*options, f"{name}-3").titles == ["403", "500", "Home"]
    assert sorted(web.paths) == ["/", "/403", "/500"]


def test_forms_headers_and_a_larger_cap_are_told_apart(bare, site):
    web = site({"/": lambda visit: html(f"{visit.body.decode()}{visit.headers['Accept-Language']}", extra="x" * 2000)})
    code = "for n in 'aba': print(fetch(Request(response.url, method='POST', data=n)).title)"
    shell = "shell", web.url, "--cache", "cache", "-c", code, "--header"
    assert "larger than 1,000" in bare(*shell, "Accept-Language: de", "--max-bytes", 1000, status=1).err
    assert bare(*shell, "Accept-Language: de").out.split() == ["ade", "bde", "ade"]
    assert bare(*shell, "Accept-Language: fr").out.split() == ["afr", "bfr", "afr"]
    assert len(web.visits) == 7


def test_neither_a_sessions_cookies_nor_its_end_is_kept(bare, site):
    member = Answer("<title>Member</title>", headers={"Set-Cookie": "session=hush2"})
    web = site({"/": in_turn(moved("/login"), LOGIN, member), "/login": LOGIN})
    Path("cookies.txt").write_text(f"{web.host}\tFALSE\t/\tFALSE\t0\tsession\thush1\n")
    shell = "shell", web.url, "--cache", "cache", "--cookies", "cookies.txt", "-c", "print(response.title)"
    assert [bare(*shell).out for _ in range(4)] == ["Log in\n", "Log in\n", "Member\n", "Member\n"]
    assert web.paths.count("/") == 3
    assert not [path for path in files() if b"hush" in zstd.decompress(path.read_bytes())]


def test_a_cache_that_is_no_folder_is_named_before_any_request(command, site):
    web = site({"/": html("Home")})
    Path("taken").touch()
    for word, status in {"crawl": 1, "try": 1, "shell": 2}.items():
        assert "taken cannot be used as a folder" in command(word, web.url, "--cache", "taken", status=status).err
    assert not web.everything


def test_a_requests_own_cookies_tokens_and_proxy_are_told_apart(bare, site):
    web = site({"/": html("Home"), "/a": lambda visit: html(visit.headers["X-Page-Token"] or visit.headers["Cookie"])})
    proxy = site()
    proxy.otherwise = html("Abroad")
    options = [{"headers": {"X-Page-Token": n}} for n in "12"] + [{"cookies": {"n": n}} for n in "34"]
    options += [{}, {"proxy": proxy.origin}]
    code = f"for each in {options}: print(fetch(Request('{web.url}a', **each)).title)"
    shell = "shell", web.url, "--cache", "cache", "--allow-network", "127.0.0.0/8", "-c", code
    assert bare(*shell).out.split() == bare(*shell).out.split() == ["1", "2", "n=3", "n=4", "n=4", "Abroad"]
    assert web.paths.count("/a") == 5


def test_a_secret_counts_by_its_value_and_a_cookie_file_by_its_text(bare, site, monkeypatch):
    web = site({"/": lambda visit: html(visit.headers["X-Token"] or "Home")})
    shell = "shell", web.url, "--cache", "cache", "-c", "print(response.title)"
    for user in "aba":
        monkeypatch.setenv("CELERIAC_SECRET_T", user)
        assert bare(*shell, "--header", "X-Token: ${T}").out == f"{user}\n"
    now, line = time.time(), f"{web.host}\tFALSE\t/\tFALSE\t"
    Path("cookies.txt").write_text(f"{line}0\tsession\ta\n{line}{now + 600:.0f}\tbrief\tb\n")
    bare(*shell, "--cookies", "cookies.txt")
    monkeypatch.setattr(cookie_file, "time", SimpleNamespace(time=lambda: now + 601))
    bare(*shell, "--cookies", "cookies.txt")
    assert web.paths.count("/") == 3


def test_each_account_has_its_own_pages(bare, command, site, name):
    web = site({"/": lambda visit: html(visit.headers["Cookie"], extra="<p id=in>")})
    form = "<form method=post><input name=user><input type=password name=pass></form>"
    web.routes["/login"] = lambda visit: (
        moved("/", headers={"Set-Cookie": visit.body.decode().partition("&")[0]}) if visit.body else Answer(form)
    )
    shell = "shell", web.url, "--cache", "cache", "-c", "print(response.title)"
    for user in "ab":
        Path("cookies.txt").write_text(f"{web.host}\tFALSE\t/\tFALSE\t0\tsession\t{user}\n")
        assert bare(*shell, "--cookies", "cookies.txt").out == f"session={user}\n"
        assert bare(*shell, "--header", f"Cookie: own={user}").out == f"own={user}\n"
        fields = f'fields = {{ user = "{user}", pass = "x" }}'
        Path("login.toml").write_text(f'[login]\nurl = "{web.url}login"\nlogged_in = "#in"\n{fields}')
        assert bare(*shell, "--spec", "login.toml").out == f"user={user}\n"
    web.everything.clear()
    assert command.crawl(web.url, "--cache", "cache", "--cookies", "cookies.txt", "--name", name).titles == [
        "session=b"
    ]
    assert not web.everything
