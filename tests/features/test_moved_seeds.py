"""The summary's notice of a seed that leads to another domain."""

from tests.command.support import LOOPBACK
from tests.support.sites import html, moved


def test_only_a_seed_that_leaves_its_domain_is_reported(command, site):
    parked, linked = site({"/": html("For sale")}), site()
    lapsed = site({"/": moved("/on"), "/on": moved(parked.url)})
    living = site({"/": moved("/home"), "/home": html("Home", "/out"), "/out": moved(linked.url)})
    said = command.crawl(lapsed.url, living.url, *LOOPBACK).err
    notices = [line for line in said.splitlines() if "joined the scope" in line]
    assert notices == [f"The seed {lapsed.url} redirects to another domain, so {parked.host} has joined the scope."]
