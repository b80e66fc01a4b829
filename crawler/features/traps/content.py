"""Reduces a page's text to hashes, leaving out what changes from page to page without being content."""

import re
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote_plus

from ...parsing.visible import VisibleText, words_of
from .memory import hash_of

MAX_CHARACTERS = 50_000
"""A page with more text than this is not read, and is taken to have content."""
_SENTENCE_WORDS = 10
_NOISE = re.compile(
    r"""(?<![\w.,])(?:
        \d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?                        # the time of day
      | \d{4}-\d\d-\d\d(?:t[\d:.+z-]+)? | \d\d?[./]\d\d?[./]\d{4}  # a date
      | \d[\d.,]*\ ?(?:ms|µs|milliseconds|seconds|secs?)\b | \d+[.,]\d+\ ?s\b  # how long the page took
      | \d[\d.]*\ (?:second|minute|hour|day|week|month|year)s?\ ago\b  # an age
      | \d[\d,]*\ ?(?:-|\u2013|to)\ ?\d[\d,]*\ (?:of|von|de|sur)\ \d[\d,]*  # the place in a list
      | (?=[a-z-]{0,15}\d)[a-z\d-]{16,} | 1\d{9}(?:\d{3})?\b    # a token, or a timestamp
      | (?=[\da-f]{0,14}\d[a-f])(?=[\da-f]{0,14}[a-f]\d)[\da-f]{7,}\b  # a hash, cut short
    )""",
    re.VERBOSE,
)
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NAMES = f"{_MONTHS} {_DAYS} sept".split()
_DATE_WORDS = frozenset([*_NAMES, *(name[:3] for name in _NAMES), *map(str, range(1900, 2100))])
_DIGIT = re.compile(r"\d")
_DAY_OR_WEEK = frozenset(form.format(number) for number in range(1, 54) for form in ("{}", "{:02}"))


class Content(NamedTuple):
    """The hashes of a page's text. Dates, times and tokens count nowhere, and what the URL says only in `whole`."""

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
        has_digit = _DIGIT.search(line)
        tokens = _without_dates(words_of(_NOISE.sub(" ", line.lower()) if has_digit else line))
        whole += tokens
        if not has_digit and len(tokens) < _SENTENCE_WORDS:
            continue
        own = [token for token in tokens if token not in echoes]
        figure_count = sum(token[0].isdigit() for token in own) if has_digit else 0
        if len(own) - figure_count >= _SENTENCE_WORDS:
            sentences.append(hash_of(" ".join(tokens)))
        elif figure_count > 1 and len(_without_counting(tokens)) > 1:
            rows.append(hash_of(" ".join(tokens)))
    whole = _without_counting(whole)
    words = [token for token in dict.fromkeys(whole) if token not in echoes and not token[0].isdigit()]
    figures = [token for token in whole if token[0].isdigit() and token not in echoes]
    images = [_NOISE.sub(" ", query) + path for path, _, query in (image.partition("?") for image in text.images)]
    return Content(
        list(map(hash_of, words)),
        sentences,
        rows,
        hash_of(" ".join(["figures", *figures, *images])),
        hash_of(" ".join(["whole", *whole, *images])),
    )


def _echoes(url: str) -> set[str]:
    """Returns the words of a URL, and the neighbours of its numbers: a site may count from 0 there, and from 1 here."""
    written = unquote_plus(url.split("/", 3)[3])
    numbers = [int(number) for number in re.findall(r"[0-9]{1,18}", written)]
    return {*words_of(written), *(str(number + step) for number in numbers for step in (-1, 0, 1))}


def _without_dates(tokens: list[str]) -> list[str]:
    """Leaves out years and English names of months and days, and the small numbers that stand near one."""
    if _DATE_WORDS.isdisjoint(tokens):
        return tokens
    dates = {at for at, token in enumerate(tokens) if token in _DATE_WORDS}
    near = {at + step for at in dates for step in range(-4, 5)}
    return [token for at, token in enumerate(tokens) if at not in dates and not (at in near and token in _DAY_OR_WEEK)]


def _without_counting(tokens: list[str]) -> list[str]:
    """Leaves out four or more numbers that count up by one, as in a pager or the weeks of a month."""
    numbers = [(at, int(token) - at) for at, token in enumerate(tokens) if token.isdecimal() and len(token) < 10]
    # In such a run, both the place among the numbers and the value keep step with the place among the tokens.
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda each: (each[1][0] - each[0], each[1][1])))
    counted = {at for run in runs if len(run) >= 4 for _, (at, _) in run}
    return [token for at, token in enumerate(tokens) if at not in counted] if counted else tokens
