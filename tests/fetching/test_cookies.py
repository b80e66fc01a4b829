import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from celeriac.crawler.fetching.cookies import MAX_COOKIE_BYTES, cookie_changes, cookie_header

HOME = "https://www.shop.co.uk/cart/view"


def jar_after(*values, url=HOME):
    return {key: cookie for key, cookie in cookie_changes(url, list(values)).items() if cookie is not None}


@pytest.mark.parametrize(
    ("attributes", "url", "sent"),
    [
        ("", "http://www.shop.co.uk:8080/cart?x=1", True),
        ("", "https://www.shop.co.uk/", False),
        ("", "https://www.shop.co.uk/cartoon", False),
        ("", "https://a.www.shop.co.uk/cart/", False),
        ("Path=/", "https://www.shop.co.uk/other", True),
        ("Path=relative", "https://www.shop.co.uk/cart/x", True),
        ("Domain=.SHOP.co.uk", "https://api.shop.co.uk/cart", True),
        ("Domain=shop.co.uk", "https://myshop.co.uk/cart", False),
        ("Secure", HOME, True),
        ("Secure", "http://www.shop.co.uk/cart", False),
        ("Expires=soon", HOME, True),
        ("Expires=Thu, 01-Jan-1970 00:00:01 GMT; Max-Age=600", HOME, True),
    ],
)
def test_where_a_cookie_goes(attributes, url, sent):
    assert cookie_header(jar_after(f"a=1; {attributes}"), url) == ("a=1" if sent else None)


@pytest.mark.parametrize(
    ("url", "value"),
    [
        (HOME, "a=1; Domain=co.uk"),
        (HOME, "a=1; Domain=other.co.uk"),
        (HOME, "a=\0"),
        (HOME, "="),
        pytest.param(HOME, "a=" + "x" * MAX_COOKIE_BYTES, id="large"),
        (HOME, "__Secure-a=1"),
        (HOME, "__Host-a=1; Secure; Path=/; Domain=shop.co.uk"),
        ("http://shop.co.uk/", "a=1; Secure"),
        ("http://1.2.3.4/", "a=1; Domain=3.4"),
    ],
)
def test_what_a_browser_ignores(url, value):
    assert cookie_changes(url, [value]) == {}


@pytest.mark.parametrize("ending", ["Max-Age=0", "Max-Age=-1", "Expires=Thu, 01 Jan 1970 00:00:00 GMT"])
def test_a_past_date_deletes(ending):
    assert cookie_changes(HOME, [f"a=; {ending}"]) == dict.fromkeys(jar_after("a=1"))


def test_a_cookie_expires(monkeypatch):
    jar, later = jar_after("short=1; Max-Age=600", "long=2"), time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert cookie_header(jar, HOME) == "long=2"


def test_longer_paths_go_first_and_values_are_untouched():
    jar = jar_after("a=old; Path=/", 'a="x y"=\xff; Path=/', "z=2; Path=/cart")
    assert cookie_header(jar, HOME) == 'z=2; a="x y"=\xff'


@given(st.sampled_from(["", "a=1; Expires=", "a=1; Max-Age=", "a=1; Domain=", "a=1; Path="]), st.binary())
def test_no_header_raises_or_breaks_a_line(start, rest):
    assert not {"\r", "\n"} & set(cookie_header(jar_after(start + rest.decode("latin-1")), HOME) or "")
