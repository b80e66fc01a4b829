"""A `cookies.txt`, as people really come by one."""

import pytest

import celeriac
from celeriac.crawler.fetching.cookie_file import load_cookies, starting_cookies
from celeriac.crawler.fetching.cookies import cookie_header

CLEAN = (
    "# Netscape HTTP Cookie File\n\n"
    "#HttpOnly_.shop.example\tTRUE\t/\tTRUE\t0\tsession\ta=b\n"
    "www.shop.example\tFALSE\t/cart\tFALSE\t99999999999.5\tempty\t\n"
    "www.shop.example\tFALSE\t/\tFALSE\t1\texpired\t1\n"
)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\t", "   ").partition("\n")[2].strip().encode(),
    ],
    ids=["clean", "notepad", "powershell", "pasted"],
)
def test_each_cookie_goes_where_a_browser_would_send_it(saved, tmp_path):
    (path := tmp_path / "cookies.txt").write_bytes(saved)
    jar = starting_cookies(load_cookies(str(path)))["shop.example"]
    assert cookie_header(jar, "https://www.shop.example/cart") == "empty=; session=a=b"
    assert cookie_header(jar, "https://shop.example/cart") == "session=a=b"
    assert cookie_header(jar, "http://www.shop.example/") is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"value": "s3cret"}]', "line 1: this is JSON"),
        ("Cookie: a=s3cret", "line 1: this is a Cookie header"),
        ("# heading\nshop.example\tTRUE\t/\ts3cret", "line 2: a cookie is seven fields"),
        ("shop.example\tTRUE\t/\tFALSE\t1\ta\ts3cret", "no cookie that has not expired"),
        ("", "is empty"),
    ],
)
def test_a_broken_file_is_named_and_not_quoted(text, said, tmp_path):
    (path := tmp_path / "cookies.txt").write_text(text)
    with pytest.raises(celeriac.BadInput, match=said) as caught:
        load_cookies(str(path))
    assert "cookies.txt" in str(caught.value)
    assert "s3cret" not in str(caught.value)
