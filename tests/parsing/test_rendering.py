"""A page's text and Markdown say what the page says."""

import pytest

from tests.inputs.pages import page


@pytest.mark.parametrize(
    ("body", "kind"),
    [('{"a":"x<b y","c":1}', "application/ld+json"), ("if a<b and c>d:\n  *x* &amp;", "text/plain")],
)
def test_a_body_without_tags_is_its_own_text(body, kind):
    assert page(body, kind).content() == page(body, kind).content("markdown", main=True) == body


def test_xml_loses_its_tags():
    assert page("<note>Leeks</note>", "text/xml").content() == "Leeks"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("10<sup>-3</sup>", "10^-3"),
        ("<del>20</del><ins>15</ins>", "20 15"),
        ("$15<s>$20</s>", "$15 $20"),
        ("colo<del>u</del>r <s>20</s>.", "colour 20."),
    ],
)
def test_numbers_do_not_run_together(body, text):
    assert page(body).content() == text


def test_a_table_of_data_keeps_a_line_of_code_and_gives_way_to_a_block():
    table = "<table><tr><th>Option<th>Use<tr><td>a<td><pre><code>{}</code></pre></table>"
    assert page(table.format("x\n")).content("markdown") == "| Option | Use |\n| --- | --- |\n| a | `x` |"
    assert "```\nif x:\n  y\n```" in page(table.format("if x:\n  y")).content("markdown")
