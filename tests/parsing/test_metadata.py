import json

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from celeriac.testing import response
from tests.inputs.pages import page


def script(data):
    return f"<script type='application/ld+json'>{data if isinstance(data, str) else json.dumps(data)}</script>"


def test_meta_tags():
    source = """<html lang=de-AT><base href=/de/><link rel=Canonical href=lauch><meta name=Description content=" A &amp;
        B"><meta property=og:image content=l.jpg><meta property=og:site_name content=Garten><meta name=robots
        content=none><meta name=author content=Redaktion><meta property=article:modified_time content=2024/03/02>
        <meta property=article:published_time content=2024-03-01T08:00:00+0100>"""
    assert page(source).metadata == {
        "description": "A & B",
        "language": "de-AT",
        "canonical": "https://shop.example/de/lauch",
        "author": "Redaktion",
        "published": "2024-03-01T08:00:00+01:00",
        "modified": "2024-03-02",
        "image": "https://shop.example/de/l.jpg",
        "site_name": "Garten",
        "noindex": True,
        "json_ld": [],
    }


def test_headers_count_and_the_rest_is_none():
    found = response("https://shop.example/", headers={"Content-Language": "fr", "X-Robots-Tag": "noindex"}).metadata
    assert {key: value for key, value in found.items() if value} == {"language": "fr", "noindex": True}


def test_references_in_a_graph_are_followed():
    graph = [
        {"@type": "WebPage", "datePublished": "2020-01-01"},
        {"@type": ["NewsArticle"], "datePublished": "2024-03-01", "author": [{"@id": "#a"}, "Q &amp; A desk"]},
        {"@type": "Person", "@id": "#a", "name": "Editors"},
        {"@type": "WebSite", "name": "Garden"},
    ]
    found = page(script({"@graph": graph})).metadata
    assert (found["author"], found["published"], found["site_name"]) == ("Editors, Q & A desk", "2024-03-01", "Garden")


def test_json_ld_that_cannot_be_stored_is_passed_over():
    bad = ["{oops", "3", '{"a":' * 300 + "1" + "}" * 300, "[" * 9999, '{"n": ' + "9" * 30 + "}"]
    good = ['//<![CDATA[\n{"a": "x\ny"}\n//]]>', '[{"b": "\\ud83d"}, 1];']
    assert page("".join(map(script, bad + good))).metadata["json_ld"] == [{"a": "x\ny"}, {"b": "\ufffd"}]


@pytest.mark.parametrize(
    ("source", "day"),
    [
        ("<p>Posted on 3 March 2021</p>", "2021-03-03"),
        ("<meta property=article:published_time content=0001-01-01><time datetime=2021-03-03></time>", "2021-03-03"),
        ("<p>Leeks</p><footer>Made on 3 March 2021</footer>", None),
    ],
)
def test_a_day_is_guessed_but_not_from_the_footer(source, day):
    assert page(source).metadata["published"] == day


@pytest.mark.parametrize(
    ("source", "modified"),
    [
        ("<meta http-equiv=Last-Modified content='Tue, 05 Mar 2024 10:00:00 GMT'>", "2024-03-05T10:00:00+00:00"),
        ("<meta property=og:updated_time content='2024-03-05 10:00:00 EST'>", "2024-03-05"),
        ("<time itemprop=dateModified datetime=2024-03-05>Tuesday</time>", "2024-03-05"),
        ("<meta property=og:updated_time content=soon>", None),
        ("<meta property=og:updated_time content=1709121234>", "2024-02-28T11:53:54+00:00"),
        ("<meta property=og:updated_time content=1709121234000>", "2024-02-28T11:53:54+00:00"),
        ("<meta property=og:updated_time content=20240305>", "2024-03-05"),
    ],
)
def test_a_time_is_stored_as_iso_8601_or_not_at_all(source, modified):
    assert page(source).metadata["modified"] == modified


KEYS = st.sampled_from(["@type", "@id", "@graph", "author", "name", "url", "image", "datePublished", "description"])
LEAVES = st.none() | st.integers() | st.sampled_from(["Article", "WebSite", "2024-13-01", "//[", ""])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))))
def test_json_ld_of_any_shape_gives_texts(data):
    found = orjson.loads(orjson.dumps(page(script({"@type": "Article"} | data)).metadata))
    assert all(isinstance(found[key], str | None) for key in found.keys() - {"noindex", "json_ld"})
