import pytest

from celeriac.crawler.extraction.rules import Rules
from celeriac.settings.errors import BadInput, Error
from celeriac.settings.spec import Spec
from tests.inputs.pages import URL, page

CARD = """<base href="/en/"><div id=card><h2>
  Blue <b>mug</b><script>track()</script><!-- note -->s </h2><div class=about><p>One.</p><p>Two.</p></div>
  <a href=" mug?a=1 ">x</a><i> </i><i>SKU-12</i><i>SKU-13</i><u>Yes</u><s data-info='{"stock": 0}'></s></div>"""


def compiled(*rules):
    return Rules(Spec.check({"rules": rules}).rules)


def value(field, body, content_type="text/html"):
    [item] = compiled({"fields": {"it": field}}).extract(page(body, content_type))
    return item["it"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("h2", "Blue mugs"),
        ("h2::text", "Blue"),
        (".about", "One. Two."),
        ("script", "track()"),
        ("i", "SKU-12"),
        ("h6", None),
        ({"css": "h6", "all": True}, []),
        ({"css": "h6", "default": 0}, 0),
        ({"css": "i", "type": "int", "all": True}, [12, 13]),
        ({"css": "i", "regex": r"-(\d3)"}, "13"),
        ({"regex": r"(\w+)\(\)"}, "track"),
        ({"css": "a::attr(href)", "type": "url"}, "https://shop.example/en/mug?a=1"),
        ({"css": "a", "type": "url"}, "https://shop.example/en/mug?a=1"),
        ({"css": "u", "type": "bool"}, True),
        ({"xpath": "count(//i)"}, 3),
        ({"xpath": "boolean(//h6)"}, False),
        ({"xpath": "//p[has-class('a') or (re:test(., 'no-such(x)?|Two'))]/text()"}, "Two."),
        ({"css": "s::attr(data-info)", "json": "stock", "required": True}, 0),
    ],
)
def test_a_field_of_a_page(field, expected):
    found = value(field, CARD)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "keys", "number"),
    [
        *((text, {}, 1299.5) for text in ("£1,299.50", "1.299,50 €", "1&nbsp;299,5", "CHF 1'299.50", "1.2995e3")),
        ("Rs.1,23,456.5", {}, 123456.5),
        ("-$5.25", {}, -5.25),
        ("− or −3", {}, -3),
        *((text, {}, -5.25) for text in ("-R$ 5,25", "-US$5.25", "-CHF 5.25")),
        ("<b>12</b><i>.99</i>", {}, 12.99),
        *((text, {}, 1299) for text in ("1<!-- -->299", "1<wbr>299", "Mug -SKU 1299")),
        ("1.2 km", {}, 1.2),
        ("$.99", {}, 0.99),
        ("0,125 kg", {}, 0.125),
        ("1.234.567", {}, 1234567),
        ("1,299", {"decimal": ","}, 1.299),
        ("1,299", {"decimal": "."}, 1299),
        ("1,299 reviews", {"type": "int"}, 1299),
        ("Sold out", {}, None),
    ],
)
def test_numbers_as_sites_write_them(text, keys, number):
    assert value({"css": "p", "type": "float"} | keys, f"<p>{text}") == number


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        *((text, {}) for text in ("1,299", "1.299", "12 or 10", "1.2k", "1.2.3", "12<sup>99</sup>", "1e999")),
        *((text, {}) for text in ("12<span>99</span>", "12 <ins>100</ins>", "1.5 M")),
        ("4,50", {"decimal": "."}),
        ("4.5", {"type": "int"}),
        ("9" * 30, {"type": "int"}),
        ("maybe", {"type": "bool"}),
    ],
)
def test_a_value_in_doubt_is_an_error(text, keys):
    with pytest.raises(Error, match=rf"rules\[0\].fields.it: '{text[:2]}"):
        value({"css": "p", "type": "float"} | keys, f"<p>{text}")


def test_match_each_and_required():
    fields = {"n": {"css": "i", "type": "int"}, "name": {"css": "b", "required": True}}
    rules = compiled({"match": "/catalog/", "each": "li", "fields": fields})
    body = "<ul><li><b>A</b><i>1</i><li><i>2 or 3</i><li><b>C</b></ul>"
    assert list(rules.extract(page(body))) == [{"url": URL, "n": 1, "name": "A"}, {"url": URL, "n": None, "name": "C"}]
    assert list(rules.extract(page(body, url="https://shop.example/"))) == []
    assert not rules.reads_json


@pytest.mark.parametrize("content_type", ["application/json", "text/html"])
def test_each_rule_reads_its_own_kind_of_body(content_type):
    rules = compiled(
        {"each": "rows[*]", "fields": {"n": {"json": "n", "type": "float"}, "tags": {"json": "tags"}}},
        {"fields": {"title": "h1"}},
    )
    assert rules.reads_json
    assert list(rules.extract(page('{"rows": [{"n": 1.299, "tags": ["a"]}, {}]}', content_type))) == [
        {"url": URL, "n": 1.299, "tags": ["a"]},
        {"url": URL, "n": None, "tags": None},
    ]
    assert list(rules.extract(page("<h1>Hi</h1>"))) == [{"url": URL, "title": "Hi"}]


def test_broken_json_fails_the_page():
    with pytest.raises(Error, match="not valid JSON"):
        value({"json": "a"}, '{"a": ', "application/json")


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("h2[[", "no CSS selector"),
        ("h2::txet", "no CSS selector"),
        ("//h2", "for XPath"),
        ({"xpath": "//a["}, "no XPath"),
        ({"xpath": "//a[ends-with(@href, 'x')]"}, r"no function ends-with\(\)"),
        ({"xpath": "//a[og:title]"}, "prefix 'og'"),
        ({"xpath": "//a[@id = $id]"}, "variable"),
        ({"json": "$.a"}, "no JMESPath"),
        ({"json": "a[?lenght(b)]"}, "did you mean 'length'"),
        ({"css": "a", "regex": "("}, "no regular expression"),
        ({"css": "a", "requierd": True}, "did you mean 'required'"),
        ({"css": "a", "xpath": "a"}, "not both"),
        ({"type": "int"}, "say where"),
        (["a"], "must be a CSS selector"),
    ],
)
def test_a_wrong_field_is_named_before_any_page(field, cause):
    with pytest.raises(BadInput, match=rf"^rules\[0\].fields.headline.*{cause}"):
        compiled({"fields": {"headline": field}})


def test_rules_survive_the_trip_to_a_worker():
    rules = [{"each": "rows", "fields": {"a": {"json": "a", "all": True}}}, {"each": "li", "fields": {"b": "b"}}]
    spec = Spec.check({"rules": rules})
    assert Spec.check(spec.model_dump(mode="json", exclude_unset=True)) == spec
    assert Spec.model_validate_json(spec.model_dump_json()).model_dump() == spec.model_dump()


def test_a_backspace_that_was_meant_as_a_words_edge_is_refused():
    with pytest.raises(BadInput, match="backspace"):
        compiled({"fields": {"it": {"regex": "\bmug\b"}}})


def test_half_an_emoji_is_replaced():
    body = r'{"it": "cut \ud83d, whole \uD83D\uDE00, late \ude00, none \\ud83d"}'
    expected = "cut \ufffd, whole 😀, late \ufffd, none \\ud83d"
    assert value({"json": "it"}, body, "application/json") == expected
    assert page(body, "application/json").json() == {"it": expected}
