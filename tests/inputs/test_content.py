import pytest

from celeriac.crawler.extraction.content import content_fields
from tests.inputs.pages import page


def test_only_the_fields_asked_for():
    body = '<a href="a">A</a>'
    assert content_fields(page(body), ["links", "html"]) == {"links": ["https://shop.example/catalog/a"], "html": body}
    assert content_fields(page(""), ["text", "markdown"]) == {"text": "", "markdown": ""}


def test_text_is_what_a_reader_sees():
    body = """<title>T</title><style>p {}</style><h1>Tea</h1><div>un<b>cut</b></div><div>leaf</div><script>x()</script>
        <table><tr><td>a<td>b<tr><td>c</table><button>Buy</button><button>Save</button><template>t</template></html>end"""
    assert " ".join(content_fields(page(body), ["text"])["text"].split()) == "Tea uncut leaf a b c Buy Save end"


def test_markdown_has_headings_tables_and_absolute_links():
    body = """<base href="/en/"><h2>Tea</h2><p><a href="a#b">A</a> <a href="javascript:x()">B</a> <img src=i.png alt=I>
        <img src="data:image/png;base64,AAAA"></p><table><tr><th>k<th>v<tr><td>1<td>2</table>"""
    assert content_fields(page(body), ["text", "markdown"])["markdown"].split("\n\n") == [
        "## Tea",
        "[A](https://shop.example/en/a#b) B ![I](https://shop.example/en/i.png)",
        "| k | v |\n| --- | --- |\n| 1 | 2 |",
    ]


def test_a_page_laid_out_in_a_table_keeps_its_headings():
    body = "<table><tr><td>menu<td><h1>Tea</h1><p>Leaf</table>"
    assert content_fields(page(body), ["markdown"])["markdown"] == "menu\n\n# Tea\n\nLeaf"


@pytest.mark.parametrize("tags", ["<div>", "<b>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<span><h1>"])
def test_deep_nesting_loses_nothing(tags):
    for content in content_fields(page(f"{tags}word " * 3000), ["text", "markdown"]).values():
        assert content.count("word") == 3000


def test_unclosed_formatting_is_not_repeated_without_bound():
    body = "<p>" + "".join(f"<b id={n}>" for n in range(400)) + "<p>word" * 20_000
    assert content_fields(page(body), ["markdown"])["markdown"].split() == ["word"] * 20_000


def test_spanning_cells_leave_a_pipe_table_whose_columns_line_up():
    body = "<table><tr><th colspan=2>Tea<th>n<tr><td rowspan=2>a<td>b<td>1<tr><td>c<td onclick=x>2</table>"
    rows = content_fields(page(body), ["markdown"])["markdown"].splitlines()
    cells = [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]
    assert [cells[0], *cells[2:]] == [["Tea", "", "n"], ["a", "b", "1"], ["", "c", "2"]]


def test_spans_cannot_fill_the_memory():
    body = "<table>" + "<tr><td colspan=999 rowspan=999>word" * 2000
    markdown = content_fields(page(body), ["markdown"])["markdown"]
    assert (markdown.count("word"), len(markdown) < 5_000_000) == (2000, True)


def test_a_power_and_centred_blocks_are_not_run_together():
    text = content_fields(page("<center>10<sup>3</sup></center><center>1<sup>st</sup></center>"), ["text"])["text"]
    assert text.split() == ["10^3", "1st"]
