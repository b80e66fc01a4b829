"""What is gone after a crawl under `--key`, worked out from made-up records."""

import hashlib

import orjson

from celeriac.crawler.features.changed_only.gone import (
    MAX_FAILURES,
    MAX_FIRST_FAILURES,
    MAX_VANISHED,
    Circumstances,
    Review,
)
from celeriac.crawler.frontier.entries import Entry
from celeriac.crawler.frontier.remembered import HeldItem, Remembered
from celeriac.crawler.request import Request

SITE = "https://shop.example"
DOWN, MISSING = "down", "missing"


def fingerprint(path):
    return hashlib.blake2b(path.encode(), digest_size=8).digest()


def record(path, page, known):
    entry = Entry(Request(SITE + path)) if path == "/" else Entry(Request(SITE + path), 1, SITE + "/")
    if page is DOWN:
        return Remembered(entry.to_bytes(), failures=1)
    if page is MISSING:
        return Remembered(entry.to_bytes(), misses=known.misses + 1, gone=True, links=b"")
    links = b"".join(fingerprint(word) for word in page.split() if word.startswith("/"))
    skus = [word for word in page.split() if not word.startswith("/")]
    items = [HeldItem(orjson.dumps({"sku": sku}), [sku.encode()] * 2, {}) for sku in skus]
    return Remembered(entry.to_bytes(), b"body", items=items, key=["sku"], links=links)


class Name:
    def __init__(self, pages):
        self.memory = {}
        self.night(pages)

    def night(self, pages, **circumstances):
        """Each page is a string of its keys and its links. Returns the keys that are gone."""
        found = {
            fingerprint(path): record(path, page, self.memory.get(fingerprint(path))) for path, page in pages.items()
        }
        review = Review(self.memory, found, Circumstances(["sku"], **circumstances))
        self.memory = {page: known for page, known in review.records.items() if page not in review.unlinked}
        return "".join(sorted(orjson.loads(key)["sku"] for key in review.gone))

    def nights_until_gone(self, pages):
        return next(night for night in range(1, 100) if self.night(pages))


def test_a_key_that_was_held_back_is_gone_once_unless_it_turns_up():
    name = Name({"/": "a b /2", "/2": "c d"})
    assert name.night({"/": "x y /2", "/2": DOWN}) == ""
    assert name.night({"/": "x y /2", "/2": "b c d"}, stopped_by="max-time") == ""
    assert name.night({"/": "x y /2", "/2": "b c d"}) == "a"
    assert name.night({"/": "x y /2", "/2": "b c d"}) == ""


def test_a_page_that_keeps_failing_keeps_its_own_keys_and_in_the_end_no_others():
    name, later = Name({"/": "a b /2", "/2": "c d"}), {"/": "a /2", "/2": DOWN}
    assert name.nights_until_gone(later) == MAX_FAILURES + 1
    assert name.night(later) == ""


def test_a_link_that_has_always_failed_holds_back_nothing_unless_it_continues_the_list():
    assert Name({"/": "a b /admin", "/admin": DOWN}).night({"/": "a /admin", "/admin": DOWN}) == "b"
    assert Name({"/": "a b /page/2", "/page/2": DOWN}).night({"/": "a /page/2", "/page/2": DOWN}) == ""
    assert Name({"/": "a b"}).nights_until_gone({"/": "a /admin", "/admin": DOWN}) == MAX_FIRST_FAILURES + 1


def test_one_product_page_that_is_down_does_not_hide_that_another_has_lost_its_product():
    name = Name({"/": "/a /b", "/a": "a", "/b": "b"})
    assert name.night({"/": "/a /b", "/a": "", "/b": DOWN}) == "a"


def test_pages_that_only_link_to_each_other_are_gone_with_what_they_have_just_led_to():
    name = Name({"/": "h /a", "/a": "a /b", "/b": "b /a"})
    assert name.night({"/": "h", "/a": "a /b", "/b": "b /a /c", "/c": "c"}) == "abc"
    assert list(name.memory) == [fingerprint("/")]


def test_a_page_that_no_link_ever_led_to_stays():
    pages = {"/": "h", "/fallback": "f"}
    assert Name(pages).night(pages) == ""


def test_a_page_is_not_unlinked_while_one_that_may_link_to_it_is_down():
    name = Name({"/": "/a /b", "/a": "a", "/b": "b"})
    assert name.night({"/": "/a", "/a": DOWN, "/b": "b"}) == ""
    assert name.night({"/": "/a", "/a": "a", "/b": "b"}) == "b"


def test_a_site_of_which_every_page_is_missing_is_down_at_first():
    pages = {"/": "h /a", "/a": "a"}
    assert Name(pages).night({"/": MISSING, "/a": "a"}) == "h"
    assert Name(pages).nights_until_gone(dict.fromkeys(pages, MISSING)) == MAX_VANISHED + 1


def test_a_page_that_is_down_gives_up_a_key_that_has_turned_up_elsewhere_and_is_read_again():
    name = Name({"/": "a /2", "/2": "b c"})
    name.night({"/": "a b /2", "/2": DOWN})
    known = name.memory[fingerprint("/2")]
    assert [held.key for held in known.items] == [b'{"sku":"c"}']
    assert known.digest not in (None, b"body")
