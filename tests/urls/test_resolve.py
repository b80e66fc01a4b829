import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celeriac.crawler.urls.resolve import host_port, location, resolve, resolve_all, split, without_login

BASE = "https://shop.example/tea/list?page=1"


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("green", "https://shop.example/tea/green"),
        ("", BASE),
        ("#top", BASE),
        ("?page=2", "https://shop.example/tea/list?page=2"),
        ("../../../up", "https://shop.example/up"),
        (" \\cups\n\\red ", "https://shop.example/cups/red"),
        ("//Bücher.example:443", "https://xn--bcher-kva.example/"),
        ("HTTP://0x7f.1:80/thé vert?q=5%", "http://127.0.0.1/th%C3%A9%20vert?q=5%"),
        ("mailto:tea@shop.example", None),
        ("javascript:void(0)", None),
        ("http://[oops/", None),
        ("/\ud800", None),
    ],
)
def test_resolve(href, url):
    assert resolve(href, BASE) == url


def test_without_a_base_only_absolute_urls_resolve():
    assert resolve("http://shop.example#a") == "http://shop.example/"
    assert [resolve(href) for href in ("", "#a", "/a", "//shop.example/", "shop.example")] == [None] * 5


@pytest.mark.parametrize(
    ("href", "encoding", "rest"),
    [
        ("/é?é", "cp1252", "/%C3%A9?%E9"),
        ("/?q=表#表", "cp932", "/?q=%95\\"),
        ("/?q=Ж&a", "cp1252", "/?q=%26%231046%3B&a"),
        ("/?é", "utf-16-le", "/?%C3%A9"),
    ],
)
def test_only_the_query_is_in_the_documents_encoding(href, encoding, rest):
    assert resolve(href, BASE, encoding) == "https://shop.example" + rest


@settings(max_examples=500)
@given(
    st.lists(
        st.lists(st.sampled_from(["a", "B.c", "../", "/", ".", "~", "-", *":?#%\\ é\n"]), max_size=6).map("".join)
    ),
    st.sampled_from([BASE, "http://u:p@a.example:81", "http://a.example/b//c/?d/e#f/g", "ftp://a.example/", "junk"]),
)
def test_the_fast_path_agrees_with_the_url_standard(hrefs, base):
    assert list(resolve_all(hrefs, base)) == [url for href in hrefs if (url := resolve(href, base))]


@pytest.mark.parametrize(
    ("header", "url"),
    [
        ("/köln".encode().decode("latin-1"), "https://shop.example/k%C3%B6ln"),
        ("/k\xf6ln?\xff", "https://shop.example/k%F6ln?%FF"),
        ("//bücher.example/".encode().decode("latin-1"), "https://xn--bcher-kva.example/"),
        ("/東", "https://shop.example/%E6%9D%B1"),
        ("app://open", None),
    ],
)
def test_location_keeps_the_servers_bytes(header, url):
    assert location(header, BASE) == url


def test_split():
    assert split("http://a/") == ("http://a", "/")
    assert split("https://me:pw@a.example:8443/@b?c=/d") == ("https://a.example:8443", "/@b?c=/d")


@pytest.mark.parametrize(
    ("origin", "address"),
    [
        ("http://a.example", ("a.example", 80)),
        ("https://a.example:80", ("a.example", 80)),
        ("https://[::1]", ("::1", 443)),
        ("http://[::1]:81", ("::1", 81)),
    ],
)
def test_host_port(origin, address):
    assert host_port(origin) == address


def test_without_login():
    assert without_login("http://m%40e:p%3Aw@a.example/@b") == ("http://a.example/@b", ("m@e", "p:w"))
    assert without_login("https://me@a.example/") == ("https://a.example/", ("me", ""))
    assert without_login("http://a.example/@b") == ("http://a.example/@b", None)
