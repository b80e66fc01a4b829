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
