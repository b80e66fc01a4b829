import itertools

import pytest

from celeriac.crawler.urls.scope import Scope
from celeriac.settings.spec import Spec

SITE = "https://a.example"
SPELLINGS = [("/caf%C3%A9/", "/caf%c3%a9/"), ("/~bob/", "/%7Ebob/", "/%7ebob/")]


def prefix_scope(grants):
    return Scope(Spec.check({"scope": "prefix"}), dict.fromkeys(grants, "").get)


def scope_of(folder):
    return prefix_scope(prefix_scope([]).grants_of_seed(SITE + folder))


@pytest.mark.parametrize(("seed", "link"), [pair for same in SPELLINGS for pair in itertools.product(same, repeat=2)])
def test_a_prefix_holds_each_spelling_of_its_folder(seed, link):
    assert scope_of(seed).holds(f"{SITE}{link}x")
    assert scope_of(seed).holds(f"{SITE}{link}100%")
    assert not scope_of(seed).holds(f"{SITE}/other{link}x")


def test_an_escaped_slash_ends_no_folder():
    assert not scope_of("/a/").holds(f"{SITE}/a%2Fx")


def test_a_grant_that_was_stored_as_the_seed_was_spelled_still_holds():
    assert prefix_scope(["in a.example", "in a.example/%7ebob/"]).holds(f"{SITE}/%7ebob/x")
