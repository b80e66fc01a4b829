import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celeriac.crawler.parsing.robots import MAX_ROBOTS_BYTES, Robots

AT = "http://a.example"


def forbidden(body, paths=("/a", "/b", "/c"), agent="celeriac/0.1.0"):
    robots = Robots(body, agent)
    return [path for path in paths if not robots.allows(AT + path)]


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        (b"", []),
        (b"<!doctype html><p>Disallow: /</p>", []),
        (b"Disallow: /a\nUser-agent: *\nDisallow: /b # no", ["/b"]),
        (b"\xef\xbb\xbfUSER-AGENT : *\rDisallow:/a\r\xff\xfe\x00\r\ndisalow /b", ["/a", "/b"]),
        (b"User-agent: *\nDisallow: /\nUser-agent: Celeriac/2\nDisallow:", []),
        (b"User-agent: cel\nUser-agent: celeriac-news\nDisallow: /a\nUser-agent: *\nDisallow: /b", ["/b"]),
        (
            b"User-agent: celeriac\nDisallow: /a\nUser-agent: x\nDisallow: /b\nUser-agent: celeriac\nDisallow: /c",
            ["/a", "/c"],
        ),
        (b"User-agent: celeriac\nSitemap: /s\nCrawl-delay: 1\n\nUser-agent: x\nDisallow: /a", ["/a"]),
        ("User-agent: *\nDisallow: /a\u2028Disallow: /b".encode(), []),
    ],
)
def test_groups(body, paths):
    assert forbidden(body) == paths


@pytest.mark.parametrize(
    "agent",
    [
        "MyBot",
        "mybot/1.0 (+https://celeriac.example)",
        "Mozilla/5.0 (compatible; mybot/1.0)",
        "Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36 mybot/1.0",
    ],
)
def test_the_product_token(agent):
    body = b"User-agent: Mozilla\nUser-agent: celeriac\nDisallow: /a\nUser-agent: mybot\nDisallow: /b"
    assert forbidden(body, agent=agent) == ["/b"]


def test_rules():
    body = "User-agent: *\nDisallow: /a\nAllow: /a/b\nDisallow: /*.pdf$\nDisallow: /é\nDisallow: /*?s=\nDisallow: /r"
    shut = ["/a/c", "/x.pdf", "/%C3%A9", "/x?s=1"]
    assert forbidden(body.encode(), [*shut, "/a/b", "/x.pdf?", "/x?t=1", "/robots.txt", "//a"]) == shut


@pytest.mark.parametrize(
    ("rules", "path", "allowed"),
    [
        ("Disallow: /*?\nAllow: /shop", "/shop?page=2", True),
        ("Allow: /*?\nDisallow: /cart", "/cart?add=2", False),
        ("Allow: /*&*;*:\nDisallow: /account", "/account?a&b;c:d", False),
        ("Disallow: /a?b\nAllow: /a*b", "/a?b", True),
        ("Disallow: /*?", "/why%3f", True),
        ("Disallow: /a/b", "/a%2Fb", True),
        ("Disallow: /a%2fb", "/a%2Fb", False),
        ("Disallow: /go?to=https://b.example", "/go?to=https%3A//b.example", False),
        ("Disallow: /%7Eann", "/~ann", False),
        ("Disallow: /a%2Ab", "/a*b", False),
        ("Disallow: /a%2Ab", "/axb", True),
        ("Disallow: /a%24", "/a$b", False),
        ("Disallow: /a$", "/a$", True),
        ("Disallow: /*a$", "/a/a", False),
        ("Disallow: /a*a$", "/a", True),
        ("Disallow: /a$\nAllow: /a", "/a", False),
        ("Disallow: /\nAllow: /docs/index.html", "/docs/", True),
        ("Disallow: /\nAllow: /docs/index.html", "/docs/more", False),
    ],
)
def test_the_longest_match_decides(rules, path, allowed):
    assert Robots(f"User-agent: *\n{rules}".encode(), "celeriac").allows(AT + path) is allowed


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_unicode_encodings(encoding, bom):
    body = f"{bom}User-agent: *\r\nDisallow: /é\r\nDisallow: /b".encode(encoding)
    assert forbidden(body, ["/a", "/%C3%A9", "/b"]) == ["/%C3%A9", "/b"]


def test_bytes_that_are_not_utf8_match_their_own_escapes():
    assert forbidden(b"User-agent: *\nDisallow: /caf\xe9", ["/caf%E9", "/caf%E8"]) == ["/caf%E9"]


@pytest.mark.parametrize(
    ("value", "delay"), [("2.5", 2.5), ("0", 0), ("1e9", 1e9), ("-1", None), ("nan", None), ("inf", None), ("x", None)]
)
def test_delay(value, delay):
    body = f"User-agent: x\nCrawl-delay: 7\nUser-agent: *\nCrawl-delay: {value}"
    assert Robots(body.encode(), "celeriac").delay == delay


@pytest.mark.parametrize(
    ("body", "delay"),
    [
        (b"User-agent: *\nCrawl-delay: 1\n\nUser-agent: x\nCrawl-delay: 60", 1),
        (b"User-agent: celeriac\nUser-agent: x\nDisallow: /a\nCrawl-delay: 2", 2),
        (b"User-agent: *\nCrawl-delay: 60\nDisallow: /a\nUser-agent: celeriac\nDisallow: /b", None),
        (b"User-agent: *\nCrawl-delay: 3\nUser-agent: *\nCrawl-delay: 1\nCrawl-delay: soon", 3),
    ],
)
def test_the_delay_is_the_longest_that_is_meant_for_us(body, delay):
    assert Robots(body, "celeriac").delay == delay


def test_digits_are_part_of_a_robots_name():
    body = b"User-agent: r2bot\nDisallow: /a"
    assert (forbidden(body, agent="R2bot/1.0"), forbidden(body, agent="r")) == (["/a"], [])


def test_sitemaps():
    body = b"Sitemap: http://a.example/1\nUser-agent: x\nsitemap:/2\nSitemap:\nSitemap: /2"
    assert Robots(body, "celeriac").sitemaps == ["http://a.example/1", "/2"]


@pytest.mark.parametrize("rest", [b"", b"b/public\nAllow: /c\n"])
def test_a_line_cut_by_the_size_limit_is_dropped(rest):
    cut = b"\nAllow: /a\nAllow: /"
    body = b"User-agent: *\nDisallow: /\n".ljust(MAX_ROBOTS_BYTES - len(cut), b"#") + cut
    assert forbidden(body + rest) == ["/b", "/c"]


def test_hostile_files_end():
    assert forbidden(b"User-agent: *\nDisallow: /" + b"*a" * 2000 + b"*b$", ["/" + "a" * 8000]) == []
    agents = b"".join(b"User-agent: bot%d\n" % n for n in range(10_000))
    assert forbidden(agents + b"User-agent: *\n" + b"Disallow: /a\n" * 10_000) == ["/a"]


PIECES = b"\nUser-agent: *|\nDisallow: /|\nAllow:|\nCrawl-delay:|\nSitemap:|*|$|%|//[|9"


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES.split(b"|")) | st.binary(max_size=4)).map(b"".join), st.text(max_size=5))
def test_no_bytes_make_it_raise(body, agent):
    robots = Robots(body, agent)
    assert robots.allows(AT + "/robots.txt")
    assert robots.allows(AT + "//[%?") in (True, False)
