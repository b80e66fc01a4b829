"""What pages and style sheets load, and their anchors."""

import pytest
from urllib3 import HTTPHeaderDict

from celeriac import Request, Response
from celeriac.crawler.parsing.anchors import anchors_in, fragment_links, has_anchor
from celeriac.crawler.parsing.assets import needed_by
from celeriac.crawler.parsing.css import MAX_CSS_CHARACTERS, css_hrefs
from celeriac.crawler.parsing.html import TooManyLinks

BASE = "http://a.example/"


def response(body, kind="text/html; charset=utf-8"):
    return Response(Request(BASE), 200, HTTPHeaderDict({"Content-Type": kind}), body)


def names(page, lazy=False):
    return sorted(url.removeprefix(BASE) for url in needed_by(page, lazy))


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ('@import "a" print; @IMPORT URL( b ) layer(x); @import url("c");', "a b c"),
        ("@media print { p { background: url('a'), url(b\\.png) } }", "a b.png"),
        ('@font-face { src: local("No"), url(a) format("woff2") }', "a"),
        ('p { background: image-set("a" 1x type("image/avif"), url(b) 2x) }', "a b"),
        ('/* url(no) */ p { content: "url(no)"; filter: url(#no); x: url() }', ""),
        ("@namespace svg url(no); @supports (x: url(no)) { p { x: url(a) } }", "a"),
        ("p { x: " + "f(" * 5000 + "url(a)", "a"),
    ],
    ids=range(7),
)
def test_a_style_sheet_loads_what_a_browser_would(css, expected):
    assert css_hrefs(css) == expected.split()


def test_a_style_sheet_is_decoded_and_only_its_own_text_counts_against_the_limit():
    assert names(response(b'@charset "latin1"; p { x: url(caf\xe9.png) }', "text/css")) == ["caf%C3%A9.png"]
    assert names(response('@import "a";'.encode("utf-16"), "text/css")) == ["a"]
    embedded = b"p { x: url(data:font/woff;base64,%b), url(a) }" % (b"A" * MAX_CSS_CHARACTERS)
    assert names(response(embedded, "text/css")) == ["a"]
    with pytest.raises(TooManyLinks, match="style sheet"):
        css_hrefs("url(a)" + " " * MAX_CSS_CHARACTERS)


@pytest.mark.parametrize(
    ("markup", "expected", "lazy"),
    [
        ("<style>p { x: URL(a) }</style><p>url(no)</p><script>url(no)</script>", "a", ""),
        ('<style>@import "a";</style>', "a", ""),
        ('<p style="x: url(&quot;a&quot;)">', "a", ""),
        ("<p style='x: image-set(\"a\" 1x)'>", "a", ""),
        ("<base href=in/><BODY BACKGROUND = a>", "in/a", ""),
        ("<svg><use href=a#icon /><use href=#no /></svg>", "a", ""),
        ("<svg><image xlink:href=a /></svg>", "a", ""),
        ("<link rel=preload imagesrcset='a 1x, b 2x'>", "a b", ""),
        ("<link rel=mask-icon href=a><link rel=next href=no>", "a", ""),
        ("<link rel=apple-touch-icon-precomposed href=a>", "a", ""),
        ("<video poster=a></video><noscript><img src=b></noscript>", "a b", ""),
        ("<img src=data:, data-src=a.png data-srcset='b 2x' data-lazy=true>", "", "a.png b"),
        ("<p data-bg=a.png><p data-bg=dark><p data-src=/no><img data-src={{no.png}}>", "", "a.png"),
    ],
)
def test_a_page_loads_what_a_browser_and_the_usual_scripts_would(markup, expected, lazy):
    assert names(response(markup.encode())) == expected.split()
    assert names(response(markup.encode()), lazy=True) == sorted(expected.split() + lazy.split())


def test_fragments_are_matched_as_a_browser_does():
    anchors = anchors_in("<p id=é><a name=old><input name=field><p id=user-content-a><p id=50%25><!-- <p id=no> -->")
    fragments = "%C3%A9", "old", "a", "50%25", "OLD", "field", "no"
    assert [each for each in fragments if not has_anchor(anchors, each)] == ["OLD", "field", "no"]
    hrefs = "#", "#TOP", "#/route", "#!/route", "#:~:text=x", "mailto:a#b", "#own", " b#one:~:text=x ", "b#two"
    page = response("".join(f'<a href="{href}">' for href in hrefs).encode())
    assert fragment_links(page.scanned, page.encoding) == {BASE: ["own"], BASE + "b": ["one", "two"]}
