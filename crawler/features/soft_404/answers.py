"""What a site answered to a probe, as a template that other responses can be compared with."""

import re
from urllib.parse import unquote_plus

from ...frontier.packing import Record
from ...parsing.main_part import is_shell
from ...parsing.media import is_html
from ...parsing.visible import VisibleText, words_of
from ...parsing.volatile import MASK, steady_footer, without_tokens
from ...response import Response
from .sections import MADE_UP_NUMBER, MADE_UP_WORD

MAX_TEXT = 100_000
_MAX_LINKS = 1000
_SHELL_TEXT = 200
_MADE_UP = re.compile(f"{MADE_UP_WORD}|{MADE_UP_NUMBER}", re.IGNORECASE)
_HEX_TOKEN = re.compile(r"\b(?=[\d-]{0,40}[a-f])[\da-f][\da-f-]{15,}\b")


class Answer(Record):
    """With no field set, it is an answer that no page can be mistaken for, such as a 404."""

    redirect: str | None = None
    pieces: list[str] = []
    """The text, cut at each echo of the URL that was asked for."""
    around_echoes: list[str] = []
    """The words that were joined to an echo."""
    images: list[str] = []
    links: list[str] = []
    runs_scripts: bool = False

    @property
    def length(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def may_be_shell(self) -> bool:
        return self.runs_scripts and self.length < _SHELL_TEXT

    def is_like(self, other: "Answer", urls: list[str]) -> bool:
        """Tells whether `other`, which came from these URLs, is this page but for its echoes of them."""
        if self.redirect or other.redirect or not (self.pieces and other.pieces):
            return self.redirect is not None and self.redirect == other.redirect
        echoing_links = sum(has_echo(link) for link in self.links)
        if self.images != other.images or len(set(other.links) - set(self.links)) > echoing_links:
            return False
        echoes = _between(self.pieces, MADE_UP_WORD.join(other.pieces))
        written = " ".join(urls)
        allowed = {*self.around_echoes, MADE_UP_WORD, *words_of(f"{written} {unquote_plus(written)}")}
        return echoes is not None and all(allowed.issuperset(words_of(echo)) for echo in echoes)


def has_echo(text: str) -> bool:
    return bool(_MADE_UP.search(text))


def answer_of(response: Response, text: VisibleText, fetched_at: float) -> Answer:
    lines = "\n".join(text.lines)
    if not is_html(response.headers) or len(lines) > MAX_TEXT or is_shell(response.text):
        return Answer()
    if len(text.lines) <= bool(response.scanned.title) and (text.furniture or "<frame" in response.text):
        return Answer()
    steady = _HEX_TOKEN.sub(MASK, steady_footer(lines, fetched_at))
    pieces, echoes = [""], []
    for word in re.split(r"(\s+)", steady) if has_echo(steady) else [steady]:
        if has_echo(word):
            pieces.append("")
            echoes += words_of(word)
        else:
            pieces[-1] += word
    own = response.url.partition("?")[0]
    links = sorted({link.partition("?")[0].partition(";")[0] for link in response.scanned.links} - {own})
    images = list(map(without_tokens, text.images))
    return Answer(None, pieces if steady else [], echoes, images, links[:_MAX_LINKS], "<script" in response.text)


def _between(pieces: list[str], text: str) -> list[str] | None:
    """Returns what the text has between the pieces, or None if it is not made of them."""
    if len(pieces) == 1:
        return [] if text == pieces[0] else None
    if not (text.startswith(pieces[0]) and text[len(pieces[0]) :].endswith(pieces[-1])):
        return None
    rest, gaps = text[len(pieces[0]) : len(text) - len(pieces[-1])], []
    for piece in pieces[1:-1]:
        gap, found, rest = rest.partition(piece)
        if not found:
            return None
        gaps.append(gap)
    return [*gaps, rest]
