from types import SimpleNamespace

import pytest

from celeriac.crawler.parsing.visible import visible_text, visible_text_of, words_of

from ..inputs.pages import page


def test_lines_furniture_and_images():
    text = visible_text(
        page(
            "<title>Roots</title><script>let a = '<p>code'</script><nav><a>Home</a><nav>Inner</nav><img src=logo></nav>"
            "<h1>Swede</h1><p>Dug\n <b>today</b><table><tr><td>1<td>kg<tr><td>2<td>kg</table><img src=swede.png>"
            "<footer>Fine print</footer>"
        )
    )
    assert text == (["Roots", "Swede", "Dug today", "1 kg", "2 kg"], ["Home", "Inner", "Fine print"], ["swede.png"])


def test_a_page_with_too_many_tags_for_a_tree():
    assert visible_text(page("<style>p {}</style>" + "<p>leek" * 50_000)).lines == ["leek"] * 50_000


def test_a_body_that_is_not_html():
    assert visible_text(page('{"a": "<p>",\n"b": 2}', "application/json")).lines == ['{"a": "<p>",', '"b": 2}']


def test_a_page_is_read_once():
    noted = SimpleNamespace(notes={}, response=page("<p>leek"))
    assert visible_text_of(noted) is visible_text_of(noted)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Screw 5x3, at £1,200.50.", ["screw", "5", "x", "3", "at", "1,200.50"]),
        ("大根は3本", ["大", "根", "は", "3", "本"]),
        ("Größe हिन्दी", ["größe", "हिन्दी"]),
    ],
)
def test_words(text, words):
    assert words_of(text) == words
