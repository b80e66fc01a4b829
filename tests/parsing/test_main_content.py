import pytest

from celeriac import BadInput
from tests.inputs.pages import page

PROSE = "<p>Sow the leeks early, in rows, and keep the bed moist until they show.</p>" * 4


def markdown(body):
    return page(body).content("markdown", main=True)


@pytest.mark.parametrize("frame", ["<main>{}</main>", "<div>{}</div>", "{}"])
@pytest.mark.parametrize(
    "furniture",
    [
        "<nav>Junk</nav>",
        "<footer>Junk</footer>",
        "<aside><p>Junk</aside>",
        "<div role=navigation>Junk</div>",
        "<div class='cookieBanner x'>Junk</div>",
        "<div id=footer>Junk</div>",
        "<div class=navheader><table><tr><th>Junk<tr><td>Junk</table></div>",
        "<p hidden>Junk</p>",
        f"<div hidden>Junk{PROSE * 5}</div>",
        "<p style='color: red; DISPLAY : none !important'>Junk</p>",
        "<span style='visibility:hidden'>Junk</span>",
        "<dialog>Junk</dialog>",
        "<button>Junk</button>",
        "<noscript>Junk</noscript>",
    ],
)
def test_furniture_goes(frame, furniture):
    response = page(frame.format(f"<h1>Leeks</h1>{PROSE}{furniture}"))
    assert response.content(main=True).split() == page(f"<h1>Leeks</h1>{PROSE}").content().split()
    assert "Junk" in response.content()


@pytest.mark.parametrize(
    "content",
    [
        "<section id=comments><h2>Kept</h2></section>",
        "<div class=section id=cookies><ul><li>Kept</ul></div>",
        "<div class=download-address><ul><li>Kept</ul></div>",
        "<section><nav class=contents><ul><li>Kept</ul></nav></section>",
        "<aside role=note>Kept</aside>",
        "<aside class=sidebar><p class=sidebar-title>Kept</aside>",
        "<div role=tabpanel hidden><pre>Kept</pre></div>",
        "<p hidden=until-found>Kept</p>",
        "<p style='overflow: hidden; border: none'>Kept</p>",
        "<details><summary>More</summary>Kept</details>",
        "<div><ul><li>Kept</ul></div>",
        "<div><table><tr><th>Kept<tr><td>1</table></div>",
        "<div class=share><pre>Kept</pre></div>",
    ],
)
def test_what_only_resembles_furniture_stays(content):
    assert "Kept" in markdown(f"<div class=text>{PROSE}</div>{content}")


@pytest.mark.parametrize(
    "frame",
    ["<body hidden>{}", "<div hidden>{}</div>", "<noscript>{}</noscript>", "<header>{}", "<div class=has-sidebar>{}"],
)
def test_a_wrapper_does_not_take_the_page_with_it(frame):
    assert markdown("<body>" + frame.format(f"<h1>Leeks</h1>{PROSE}")).count("Sow") == 4


def test_an_unmarked_page_is_narrowed_to_its_prose_and_keeps_its_title():
    text = markdown(f"<div><h1>Leeks</h1><a href=/>Home</a></div><div class=a>{PROSE}</div><div><a href=/x>Junk</a>")
    assert (text.startswith("# Leeks\n\nSow"), "Junk" in text, "Home" in text) == (True, False, False)


def test_a_short_section_beside_a_long_one_stays():
    assert "Kept" in markdown(f"<div class=part><div>{PROSE * 3}</div></div><div class=part>Kept</div>")


@pytest.mark.parametrize(
    ("block", "language"),
    [
        ("<div class='highlight-python3 x'><div class=highlight><pre>{}</pre></div></div>", "python3"),
        ("<div class=highlight-default><pre>{}</pre></div>", ""),
        ("<pre><code class='hljs language-c++'>{}</code></pre>", "c++"),
        ("<pre class='brush: js'>{}</pre>", "js"),
        ("<pre data-lang=Rust><code><span class=ln>1</span>{}</code></pre>", "rust"),
        ("<pre data-lang='a b'>{}</pre>", ""),
        ("<table><tr><td class=linenos><pre>1</pre><td><pre class=lang-go>{}</pre></table>", "go"),
        ("<body class=lang-en><pre>{}</pre>", ""),
    ],
)
def test_code_keeps_its_language(block, language):
    assert markdown(block.format("if a:\n    <span class=comment>b</span>")) == f"```{language}\nif a:\n    b\n```"


@pytest.mark.parametrize(
    "image",
    [
        "<img alt=A src='data:,' data-src=/a.png>",
        "<img alt=A src=/blank.gif data-lazy-src=/a.png><noscript><img alt=A src=/a.png></noscript>",
        "<img alt=A data-srcset='/a.png 1x, /b.png 2x'>",
        "<img alt=A src='data:,'><noscript><img alt=A src=/a.png><img width=1 src=/count.gif></noscript>",
    ],
)
def test_a_lazy_image_is_there_once(image):
    assert markdown(f"{PROSE}<div>{image}</div>").split("\n\n")[4:] == ["![A](https://shop.example/a.png)"]


@pytest.mark.parametrize(
    "lines",
    [
        "<div>a</div><div>b</div><div>c</div>",
        "<code><span class=line>a</span><span class=line>b</span>\n<span class=line>c</span></code>",
        "<code><span class=token-line>a<br></span><span class=token-line>b<br></span>c</code>",
        "<code>a\nb</code><code>c</code>",
    ],
)
def test_lines_of_code_stay_apart(lines):
    assert markdown(f"<pre>{lines}</pre>") == "```\na\nb\nc\n```"
    assert page(f"<pre>{lines}</pre>").content(main=True).split() == ["a", "b", "c"]


def test_a_table_with_short_rows_is_still_a_markdown_table():
    table = "<table><tr><th>a<th rowspan=2>b<tr><td>c<tr><td>d</table>"
    assert markdown(table) == "| a | b |\n| --- | --- |\n| c |  |\n| d |  |"


def test_a_link_loses_its_tooltip_only_in_the_main_content():
    link = "<a href=/a title=Tip>A</a>"
    assert (markdown(link), "Tip" in page(link).content("markdown")) == ("[A](https://shop.example/a)", True)


def test_headings_lose_their_permalinks():
    assert markdown("<h2>1.&nbsp;Tea<a href=#tea>¶</a></h2><p><a href=#n>#</a>").startswith("## 1. Tea\n\n[")


@pytest.mark.parametrize("body", ["", "<frameset><frame src=a></frameset>", "<nav>Menu</nav>"])
def test_a_page_may_have_no_content(body):
    assert markdown(body) == ""


def test_a_response_has_a_title_and_links_and_refuses_other_formats():
    response = page("<title>Tea</title><a href=a#b>A</a>")
    response.links.clear()
    assert (response.title, response.links) == ("Tea", ["https://shop.example/catalog/a"])
    with pytest.raises(BadInput, match="'text' or 'markdown', not 'md'"):
        response.content("md")


@pytest.mark.parametrize(
    "body",
    [
        f"<main>{PROSE}<div class=tab style='display:none'><pre>Kept</pre></div></main>",
        f"<header><h1>Kept</h1><p>Junk</header><div>{PROSE}</div>",
        f"<header><h1><a href=/>Junk</a></h1></header><div>{PROSE}Kept</div>",
        f"<main>{PROSE}<div id=cookies><h2>Cookies</h2><p>Kept</div><div id=comments><h2>Junk</h2></div></main>",
        f"<main>{PROSE}<div id=ad-hoc-queries><p>Kept</div></main>",
        f"<main><div class='post tag-social-media'><ul><li>Kept</ul></div><div class=post>{PROSE}</div></main>",
        f"<main>{PROSE}<div class=share-price>Kept</div></main>",
        f"<div role=main>{PROSE}</div><p>Junk</p><div role=main class=more><p>Kept</div>",
        f"<main><h1>Leeks</h1></main><div hidden id='S:0'>{PROSE}Kept</div>",
    ],
)
def test_content_is_told_from_the_furniture_beside_it(body):
    assert ("Kept" in markdown(body), "Junk" in markdown(body)) == (True, False)


def test_the_parts_of_a_streamed_page_take_their_places():
    shell = "<main><p>One</p><!--$?--><template id='B:0'></template><p>Loading</p><!--/$--><p>Four</p></main>"
    parts = "<div hidden id='S:0'><template id='P:1'></template><p>Three</div><div hidden id='S:1'><p>Two</div>"
    assert markdown(shell + parts).split() == ["One", "Two", "Three", "Four"]
