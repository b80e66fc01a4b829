"""`celeriac shell`, and what it shares with `try`: the login, documents and the cache."""

from pathlib import Path
from urllib.parse import parse_qs

import pytest

from tests.parsing.pdfs import lines, pdf
from tests.support.sites import Answer, html, moved

FORM = '<form method="post" action="/login"><input name="user"><input type="password" name="pass"></form>'


class Club:
    """Each of its sessions lasts for two pages."""

    def __init__(self, site):
        self.logins = self.left = 0
        self.web = site({"/login": self.log_in, "/open": html("Open")})
        self.web.otherwise = self.page

    def log_in(self, visit):
        if parse_qs(visit.body.decode()).get("pass") != ["s3cret"]:
            return html("Log in", extra=FORM)
        self.logins, self.left = self.logins + 1, 3  # the first is where the login ends
        return moved("/", headers={"Set-Cookie": f"session=key{self.logins}"})

    def page(self, visit):
        if visit.headers["Cookie"] != f"session=key{self.logins}" or not self.left:
            return moved("/login")
        self.left -= 1
        return html(visit.path, extra="<p id=out>")

    def spec(self, password="s3cret"):
        fields = f'{{user = "reader", pass = "{password}"}}'
        Path("club.toml").write_text(f'[login]\nurl = "{self.web.url}login"\nfields = {fields}\nlogged_in = "#out"')
        return "--spec", "club.toml"


def test_fetch_follows_links_with_the_same_cookies_and_takes_any_answer(bare, site):
    web = site({"/": moved("/a/", headers={"Set-Cookie": "k=1"}), "/a/": html("A"), "/a/b": Answer("{}", 404)})
    code = "print(response.title, response.cookies['k']); fetch('b'); print(response.status, response.json())"
    assert bare("shell", web.url, "-c", code).out == "A 1\n404 {}\n"
    assert web.visits[-1].headers["Cookie"] == "k=1"
    assert bare("shell", web.url, "-c", "1 / 0", status=1).err.endswith("ZeroDivisionError: division by zero\n")
    assert "is no http or https URL" in bare("shell", web.url, "-c", "fetch('mailto:a@b')", status=2).err


def test_the_prompt_outlasts_a_fetch_that_fails(shell, site):
    web = site({"/": html("Home"), "/robots.txt": Answer("User-agent: *\nDisallow: /shut", kind="text/plain")})
    ran = shell.run("shell", web.url, stdin="fetch('/shut')\nprint(response.title.upper())\n")
    assert "HOME" in ran.out
    assert "--ignore-robots" in ran.err + ran.out


def test_the_shell_logs_in_again_when_its_session_ends(bare, site):
    club = Club(site)
    code = "print(response.title, *(fetch(path).title for path in ['b', 'c', 'd', 'open']))"
    ran = bare("shell", club.web.url + "a", *club.spec(), "-c", code)
    assert ran.out == "/a /b /c /d Open\n"
    assert "just after a login, it has no '#out'" in ran.err
    assert club.logins == 3


def test_try_logs_in_only_for_what_the_cache_lacks(bare, site):
    club = Club(site)
    command = "try", club.web.url + "a", "--cache", "cache", "--json"
    assert bare(*command).records[0]["item"]["title"] == "Log in"
    assert bare(*command, *club.spec()).records[0]["item"]["title"] == "/a"
    club.web.everything.clear()
    assert bare(*command, *club.spec()).records[0]["item"]["title"] == "/a"
    assert not club.web.everything


@pytest.mark.parametrize("command", [["try"], ["shell", "-c", "pass"]])
def test_a_wrong_password_is_sent_once_and_named_in_one_line(bare, site, command):
    club = Club(site)
    [line] = bare(*command, club.web.url, *club.spec("wrong"), status=1).err.splitlines()
    assert "the site refused it" in line
    assert [visit.method for visit in club.web.visits].count("POST") == 1


def test_try_takes_the_main_content(bare, site):
    prose = "Celeriac is a root that keeps all winter in a cool cellar. " * 8
    web = site({"/": html("Roots", extra=f"<nav>Menu</nav><main><h1>Roots</h1><p>{prose}</main><footer>Fine</footer>")})
    [record] = bare("try", web.url, "--extract", "text", "--main-content", "--json").records
    assert record["item"]["text"].split() == ["Roots", *prose.split()]


def test_both_read_a_pdf_with_documents(bare, site):
    web = site({"/": Answer(pdf(lines((10, 700, "Sow early")), "/Title (Leeks)"), kind="application/pdf")})
    assert "only with --documents" in bare("try", web.url, "--cache", "cache", status=1).err
    assert bare("shell", web.url, "--cache", "cache", "--documents", "-c", "print(response.title)").out == "Leeks\n"
    assert bare("try", web.url, "--cache", "cache", "--documents", "--json").records[0]["item"]["title"] == "Leeks"
    assert web.paths == ["/", "/"]  # the first left the body unread
