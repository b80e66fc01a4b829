"""What an answer to the request for robots.txt allows, and whom it binds."""

import pytest

from tests.support.sites import Answer, html, in_turn, plain

ROUTES = {"/": html("Home", "/a", "/b"), "/a": html("A"), "/b": html("B")}


def forbidding(path):
    return plain(f"User-agent: *\nDisallow: {path}")


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_busy_server_has_given_no_permission(command, site, name, status):
    web = site(ROUTES | {"/robots.txt": Answer(status=status)})
    command.crawl(web.url, "--retries", 0, "--name", name, status=1)
    assert (command.reasons(name), web.paths) == ({"/": "robots-unreachable"}, [])


def test_failed_requests_for_it_count_as_a_pages_attempts(command, site, name):
    web = site(ROUTES | {"/robots.txt": Answer(status=500)})
    command.crawl(web.url, "--retries", 1, "--name", name, status=1)
    assert [failure["attempts"] for failure in command.ask("failures", name)] == [2]


@pytest.mark.parametrize("first", [Answer(status=401), Answer(status=403), Answer(status=404), forbidding("/b")])
def test_each_crawl_reads_it_afresh(command, site, first):
    web = site(ROUTES | {"/robots.txt": in_turn(first, forbidding("/a"))})
    assert "A" in command.crawl(web.url).titles
    assert command.crawl(web.url).titles == ["B", "Home"]


def test_it_is_read_with_the_crawls_own_login(command, site):
    def robots(visit):
        return forbidding("/a") if visit.headers["Authorization"] else Answer(status=401)

    web = site(ROUTES | {"/robots.txt": robots})
    assert command.crawl(web.url.replace("://", "://reader:pw@")).titles == ["B", "Home"]
