"""Takes out of a page what changes from one request to the next: tokens, session ids and time stamps.

It errs towards leaving things in, since a figure or a time may be all that tells two real pages apart.
"""

import re
import time

MASK = "\ufffc"
"""It stands where something was taken out."""

_TOKEN_NAME = r"[\w.-]{0,30}(?:csrf|xsrf|nonce|token|sessid|session_?id|sessionkey|request_?id|trace_?id)[\w.-]{0,30}"
# Short names such as `sid` and `ts` also number stories and shows, so they need a value that looks like a token.
_TOKEN_PARAMETER = re.compile(
    rf"([?&;](?:(?:{_TOKEN_NAME}|session|sess|oscsid|zenid|cfid|_)=|(?:sid|ts|timestamp|cb|rand|rnd)="
    r"(?=\d{10}|(?!\d+\b)[\w.-]{6})))[^&;#?\s\x22]*",
    re.IGNORECASE,
)
_TOKEN_MEMBER = re.compile(rf'("{_TOKEN_NAME}"\s*:\s*)"[^"]*"', re.IGNORECASE)
_LONGEST_REMARK = 200
_LABEL = re.compile("srf|nonce|token|session|request|trace|correlation|ray|generat|render|serve|page|cached|quer| time")
_LABELLED_TOKEN = re.compile(
    r"\b((?:(?:csrf|xsrf)(?:[ _-]?token)?|nonce|(?:session|request|trace|correlation|ray)[ _-]?(?:id|token)) ?[:=#]? ?"
    r"|(?:session|token) ?[:=]? ?(?=[\w-]{16}))"
    r"(?:(?<=[:=#] )|(?<=[:=#])|(?=[a-z-]{0,40}\d))(?!\d{1,9}\b(?!-))[\w-]{6,}",
    re.IGNORECASE,
)
_STAMP_LABEL = re.compile(
    r"\b(?:generated|rendered|cached|(?:page|request) (?:was )?(?:served|loaded|created|processed)|served (?:in|by)"
    r"|quer(?:y|ies) (?:took|in)|(?:server|current|load|render|generation|execution) time)\b[^\n]{0,60}",
    re.IGNORECASE,
)
_DURATION_OR_TIME = re.compile(r"\d ?(?:[mµ]?s|secs?|(?:milli)?seconds?)\b|\d:\d\d:\d\d|\d{10}")
_SPLIT_SECOND = re.compile(r"\b0[.,]\d+ ?(?:s|[Ss]e[ckg]\w*)\b|\b\d+(?:[.,]\d+)? ?ms\b|\b\d\d?:\d\d:\d\d(?:\.\d+)?")
_FIGURE = re.compile(r"\d+")
_HAS_CLOCK = re.compile(r":\d\d:\d\d")
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d)(?:\.\d+)?")
_SLACK = 90
"""The seconds by which a server's clock may differ from ours."""


def without_tokens(url: str) -> str:
    """Returns URLs, one on each line, without the values of the parameters that hold a token or a session id."""
    return _TOKEN_PARAMETER.sub(r"\1", url) if "=" in url else url


def steady_data(data: str, fetched_at: float) -> str:
    """Returns JSON without its tokens and the time of its making."""
    return steady_text(without_tokens(_TOKEN_MEMBER.sub(r"\1", data)).replace('",', '"\n'), fetched_at)


def steady_text(text: str, fetched_at: float) -> str:
    """Returns lines of text without labelled tokens, remarks such as "generated in 0.02 s", and the present time."""
    text = "\n".join(map(_steady_line, text.split("\n")))
    if _HAS_CLOCK.search(text):
        text = _CLOCK.sub(lambda clock: MASK if _is_now(clock, fetched_at) else clock[0], text)
    for start in {str(int(fetched_at + slack) // 100) for slack in (-_SLACK, 0, _SLACK)}:
        if start in text:
            text = re.sub(rf"\b{start}\d\d(?:\d{{3}}|\d{{6}}|\d{{9}}|\.\d+)?\b", MASK, text)
    return text


def steady_footer(text: str, fetched_at: float) -> str:
    """Does the same for menus and footers, where a time of day or a split second is a stamp in any language."""
    return _SPLIT_SECOND.sub(MASK, steady_text(text, fetched_at))


def _steady_line(line: str) -> str:
    # The patterns are slow, so they see only the end of a line, and only if that has one of their words.
    start, end = line[:-_LONGEST_REMARK], line[-_LONGEST_REMARK:]
    if not _LABEL.search(end.lower()):
        return line
    return start + _STAMP_LABEL.sub(_without_figures, _LABELLED_TOKEN.sub(r"\1", end))


def _without_figures(remark: re.Match[str]) -> str:
    return _FIGURE.sub("0", remark[0]) if _DURATION_OR_TIME.search(remark[0]) else remark[0]


def _is_now(clock: re.Match[str], now: float) -> bool:
    """Tells whether a time of day is the present one: in UTC or here, or beside this year's date in any zone."""
    hours, minutes, seconds = map(int, clock.groups())
    ahead, local = hours * 3600 + minutes * 60 + seconds - now + _SLACK, time.localtime(now)
    if any((ahead - offset) % 86400 <= 2 * _SLACK for offset in (0, local.tm_gmtoff)):
        return True
    beside = clock.string[max(0, clock.start() - 20) : clock.end() + 10]
    return seconds > 0 and str(local.tm_year) in beside and ahead % 3600 <= 2 * _SLACK
