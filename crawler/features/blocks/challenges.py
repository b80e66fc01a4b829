"""Recognises the page that a bot wall serves in place of the one that was asked for.

A mistake would lose a real page. So a body counts only if it is small, has hardly any links or text, and either has a
wall's own markup or says what such walls say.
"""

import itertools
import re

from ...response import Response

_LARGEST, _MOST_LINKS, _MOST_TEXT = 64 << 10, 3, 800
_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action")
_LINK = re.compile(rb"<a\s")
_MARKUP = (
    b"_cf_chl_opt", b"cf-browser-verification", b"cf-challenge", b"captcha-delivery.com", b"px-captcha",
    b"anubis_challenge", b"/.well-known/sgcaptcha", b"/.well-known/ddos-guard", b"incapsula incident id",
)  # fmt: skip
_CLUES = (
    b"a moment", b"attention required", b"pardon our", b"your browser", b"human", b"a robot", b"a bot",
    b"cookies to continue", b"unusual traffic", b"security check",
)  # fmt: skip
"""Each phrase has one of these, and they are far quicker to look for."""
_OWN_FORM = "input[type=email], input[type=password], textarea:not([name*=captcha])"
"""A form to sign up or to write in may ask the same question, and is no wall."""
_TITLE = re.compile(r"just a moment\W*|attention required!.*|pardon our interruption\W*")
_PHRASES = re.compile(
    r"checking your browser|(verify|verifying|confirm|prove|making sure) (that )?you( are|.re) (a human|human|not a)"
    r"|are you a (robot|human)\?|enable javascript and cookies to continue|unusual traffic from your"
    r"|complete the security check"
)


def is_challenge(response: Response) -> bool:
    headers, body = response.headers, response.body
    if any(name in headers for name in _HEADERS):
        return True
    if len(body) > _LARGEST or next(itertools.islice(_LINK.finditer(body), _MOST_LINKS, None), None):
        return False
    body = body.lower()
    has_markup = any(mark in body for mark in _MARKUP)
    if not (has_markup or any(clue in body for clue in _CLUES)) or "html" not in headers.get("Content-Type", "html"):
        return False
    if response.css(_OWN_FORM):
        return False
    from ...extraction.queries import text_of  # few crawls get this far, and lxml is slow to import

    title, text = (" ".join(text_of(each.root) for each in response.css(tag)).lower() for tag in ("title", "body"))
    return len(text) <= _MOST_TEXT and bool(has_markup or _TITLE.fullmatch(title) or _PHRASES.search(f"{title} {text}"))
