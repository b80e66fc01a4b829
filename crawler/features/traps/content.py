"""Reduces a page's text to marks, leaving out what changes from page to page without being content."""

import re
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote_plus

from ...parsing.visible import VisibleText, words_of
from .families import MONTH, YEAR
from .memory import mark

MAX_CHARACTERS = 200_000
"""A page with more text than this is not read, and is taken to have content."""
_SENTENCE_WORDS = 10
_NOISE = re.compile(
    r"""(?<![\w.,])(?:
        \d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?                        # the time of day
      | \d{4}-\d\d-\d\d(?:t[\d:.+z-]+)? | \d\d?[./]\d\d?[./]\d{4}  # a date
      | \d[\d.,]*\ ?(?:ms|µs|milliseconds|seconds|secs?)\b | \d+[.,]\d+\ ?s\b  # how long the page took
      | \d[\d,]*\ ?(?:-|\u2013|to)\ ?\d[\d,]*\ (?:of|von|de|sur)\ \d[\d,]*  # the place in a list
      | (?=[a-z-]{0,15}\d)[a-z\d-]{16,} | 1\d{9}(?:\d{3})?\b    # a token, or a timestamp
    )""",
    re.VERBOSE,
)
_CALENDAR_WORD = re.compile(rf"{MONTH}|(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun")
_YEAR = re.compile(YEAR)
_DAY_OR_WEEK = frozenset(form.format(number) for number in range(1, 54) for form in ("{}", "{:02}"))


class Content(NamedTuple):
    """The marks of a page's text. Dates, times and tokens count nowhere, and what the URL says only in `whole`."""

    words: list[int]
    sentences: list[int]
    rows: list[int]
    """Short lines with several figures, as in a table of data."""
    figures: int
    """All its figures and images, together."""
    whole: int


def content_of(url: str, text: VisibleText) -> Content:
    echoes = _echoes(url)
    sentences, rows, whole = [], [], []
    for line in text.lines:
        tokens = _without_dates(words_of(_NOISE.sub(" ", line.lower())))
        whole += tokens
        own = [token for token in tokens if token not in echoes]
        figure_count = sum(token[0].isdigit() for token in own)
        if len(own) - figure_count >= _SENTENCE_WORDS:
            sentences.append(mark(" ".join(tokens)))
        elif figure_count > 1 and len(_without_counting(tokens)) > 1:
            rows.append(mark(" ".join(tokens)))
    whole = _without_counting(whole)
    words = dict.fromkeys(token for token in whole if token not in echoes and not token[0].isdigit())
    figures = [token for token in whole if token not in echoes and token[0].isdigit()]
    images = [_NOISE.sub(" ", query) + path for path, _, query in (image.partition("?") for image in text.images)]
    return Content(
        list(map(mark, words)),
        sentences,
        rows,
        mark(" ".join(["figures", *figures, *images])),
        mark(" ".join(["whole", *whole, *images])),
    )


def _echoes(url: str) -> set[str]:
    """Returns the words of a URL, and the neighbours of its numbers: a site may count from 0 there, and from 1 here."""
    written = unquote_plus(url.split("/", 3)[3])
    numbers = [int(number) for number in re.findall(r"[0-9]{1,18}", written)]
    return {*words_of(written), *(str(number + step) for number in numbers for step in (-1, 0, 1))}


def _without_dates(tokens: list[str]) -> list[str]:
    """Leaves out years and English names of months and days, and the small numbers that stand near one."""
    dates = {at for at, token in enumerate(tokens) if _YEAR.fullmatch(token) or _CALENDAR_WORD.fullmatch(token)}
    near = {at + step for at in dates for step in range(-4, 5)}
    return [token for at, token in enumerate(tokens) if at not in dates and not (at in near and token in _DAY_OR_WEEK)]


def _without_counting(tokens: list[str]) -> list[str]:
    """Leaves out four or more numbers that count up by one, as in a pager or the weeks of a month."""

    def offset(numbered: tuple[int, str]) -> int | None:
        at, token = numbered
        return int(token) - at if token.isdecimal() and len(token) < 10 else None

    runs = ((key, [token for _, token in run]) for key, run in groupby(enumerate(tokens), offset))
    return [token for key, run in runs if key is None or len(run) < 4 for token in run]
