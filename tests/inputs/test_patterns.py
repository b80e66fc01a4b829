"""A spec's patterns have a time limit, and otherwise mean just what they do in `re`."""

import random
import re

import pytest
from parsel import Selector

from celeriac.crawler.common import patterns
from celeriac.crawler.common.patterns import Pattern
from celeriac.crawler.extraction.exslt import NAMESPACES
from celeriac.crawler.urls.canonical import Canonicalizer
from celeriac.crawler.urls.scope import Scope
from celeriac.settings.errors import Error
from celeriac.settings.spec import Spec
from tests.inputs.pages import page
from tests.inputs.test_rules import compiled

pytestmark = pytest.mark.filterwarnings("ignore:Possible")

ENDLESS = r"(a|aa|\w)+$"
HARD = "a" * 60 + "!"
ATOMS = ("a", "b", "a", "b", ".", "^", "$", "[ab]", "[^a]", r"\1", r"\A", r"\Z", r"\n")
GROUPS = ("(%s)", "(%s)", "(?:%s)", "(?=%s)", "(?!%s)", "(?<=%s)", "(?>%s)", "(?:%s|)")
REPEATS = ("", "", "", "", "*", "+", "?", "*?", "+?", "??", "{1,2}")


def found(matches):
    return [(match.span(), match.groups()) for match in matches]


def any_pattern(rng, depth=0):
    parts = [
        rng.choice(GROUPS) % any_pattern(rng, depth + 1) if depth < 2 and rng.random() < 0.35 else rng.choice(ATOMS)
        for _ in range(rng.randint(1, 3))
    ]
    return ("|" if rng.random() < 0.2 else "").join(part + rng.choice(REPEATS) for part in parts)


def test_random_patterns_match_as_in_re():
    rng, compared = random.Random(1), 0
    while compared < 300:
        try:
            pattern = Pattern(
                rng.choice(("", "", "(?m)", "(?s)")) + any_pattern(rng) + rng.choice(("", "", "(?(1)a|b)"))
            )
        except re.error:
            continue
        compared += 1
        for text in ("".join(rng.choices("aaabbc\n", k=rng.randint(0, 6))) for _ in range(10)):
            assert found(pattern.limited_matches(text)) == found(pattern.plain.finditer(text)), (pattern.plain, text)


@pytest.mark.parametrize(
    "source",
    [
        r"[[:alpha:]]",
        r"(?:a){e<=1}",
        r"\w+",
        r"(?a)\w+",
        r"\d",
        r"\s",
        r"\b",
        r"\B",
        r"(?i)ß",
        r"(?i)[i-k]",
        r"(?i)s(?-i:s)",
        r"[a&&b]",
        r"(?i)(s)\1",
    ],
)
def test_what_the_regex_library_reads_differently_keeps_its_meaning(source):
    pattern = Pattern(source)
    for text in ("", "a{e<=1} a] b& x² e\u0301 हिन्दी ٣\x1c ß ẞ ss Ss sS İ \u0131 I \u212a \U00011f04"):
        assert found(pattern.limited_matches(text)) == found(re.finditer(source, text))


@pytest.mark.parametrize(
    "query",
    [
        "//p[re:test(., '^(ONE|x)+', 'i')]/text()",
        r"re:match(//p, '(\w)+ (x)?(\d)')/text()",
        r"re:match(//p, '(\w)+( )', 'g')/text()",
        r"re:match(//p/@id, '(?:\w)+', 'g')/text()",
        r"re:replace(//p, '(?P<w>\w+?)+ (x)?', 'g', '\g<w>\2[\g<0>]\n')",
        r"re:replace(//h6, '(a*)*', '', '-')",
    ],
)
def test_patterns_in_xpath_give_what_lxmls_give(query):
    markup = Selector('<p id="a-b">one 1 <b>two</b> 2</p>')
    assert markup.xpath(query, NAMESPACES).getall() == markup.xpath(query).getall() != []


@pytest.mark.parametrize(
    ("rule", "key"),
    [
        ({"fields": {"it": {"css": "p", "regex": ENDLESS}}}, "fields.it"),
        ({"fields": {"it": {"xpath": f"//p[re:test(., '{ENDLESS}')]"}}}, "fields.it"),
        ({"match": ENDLESS, "fields": {"it": "p"}}, "match"),
    ],
)
def test_a_rule_that_would_never_end_fails_its_page(monkeypatch, rule, key):
    monkeypatch.setattr(patterns, "TEXT_SECONDS", 0.05)
    response = page(f"<p>{HARD}</p>")
    response.url += HARD
    with pytest.raises(Error, match=rf"rules\[0\].{key}: .*takes too long"):
        list(compiled(rule).extract(response))


@pytest.mark.parametrize("option", ["include", "exclude"])
def test_links_on_which_a_pattern_would_never_end_are_left_out_alone(option):
    scope = Scope(Spec.check({"scope": "any", option: ENDLESS}), lambda name: None)
    hard = [f"https://shop.example/{n}/{HARD}" for n in range(20)]
    assert not any(map(scope.holds, hard))
    assert list(scope.undecided) == hard
    assert scope.holds("https://shop.example/mug") == (option == "include")
    assert scope.holds("http://s.io/") == (option == "exclude")


def test_a_glob_does_not_backtrack_without_end():
    url = f"https://shop.example/?{HARD * 30}=1"
    assert Canonicalizer(["*a" * 30 + "*b"]).canonical(url) == url


@pytest.mark.parametrize("source", [r"\w{100000}", "((a{1000}){1000}){1000}", "(" * 40 + "a" + ")+" * 40], ids="abc")
def test_a_pattern_that_would_fill_the_memory_is_not_built(source):
    with pytest.raises(patterns.PatternTimeout):
        Pattern(source).search("a" * 5000)


def test_a_count_of_an_everyday_size_works_on_a_long_text():
    assert Pattern(r"\b\w{64} (?s:.{5000,})").search(f"{'b' * 64} {'a' * 5000}")
