"""The warning `logged-out`: pages give a login form, or send us to one, where content was expected."""

import re
from collections.abc import Iterator

from ...settings.spec import Spec
from ..parsing.main_part import is_login_form
from ..parsing.media import is_html
from ..urls.resolve import split
from .base import Feature
from .points import Page
from .warnings import CrawlWarning, Totals

_LOGIN = (
    r"log[-_]?[io]n|sign[-_]?in|authenticate|authori[sz]e|auth/?(?![^?])|sso|saml2?|sessions?/new"
    r"|anmeld(?:en|ung)|connexion"
)
_IS_LOGIN = re.compile(rf"(?:(?<![a-z])|user|service)(?:{_LOGIN})(?![a-z])", re.IGNORECASE)
_SLUG = re.compile(r"[^\W_]+(?:[-_+][^\W_]+){3,}")
_FORMS = r"log[-_]?out|register|sign[-_]?up|password"
_IS_FORM = re.compile(rf"(?<![a-z-])(?:{_FORMS})(?![a-z-])", re.IGNORECASE)
# A public site has many such links too, and whoever follows one expects no content.
_ACTIONS = rf"{_FORMS}|account(?!/\w)|edit|reply|new|add|delete|vote|watch|subscribe"
_IS_ACTION = re.compile(rf"(?<![a-z-])(?:{_ACTIONS})(?![a-z-])", re.IGNORECASE)
_ADVICE = "give a [login] table or fresh --cookies, or --exclude those pages"
_PASSWORD_FIELD = re.compile(rb"""type\s*=\s*["']?password""")
_LEAST = 5
_SHARES = {"logins met": 0.25, "logins met in a session": 0.05}
"""For each counter, the share of all pages from which it warns. A crawl that logs in should meet hardly any."""


class LoggedOut(Feature):
    @staticmethod
    def is_on(spec: Spec) -> bool:
        return True

    def after_parse(self, page: Page) -> None:
        entry, spec = page.entry, self.crawl.spec
        if not entry.is_page or entry.request.method != "GET" or not _meets_login(page):
            return
        # A chain counts at its first sight of a login, and not at all if it set out for one.
        paths = [split(url)[1] for url in (*entry.chain, entry.request.url)]
        is_seed = entry.parent is None and not spec.spider  # a spider may go there to log in
        if any(map(names_login, paths)) or (_IS_FORM if is_seed else _IS_ACTION).search(paths[0]):
            return
        if is_seed:
            detail = f"the seed {entry.redirected_from or entry.request.url} asks for a login; {_ADVICE}"
            page.batch.warn("logged-out", page.fetched.domain, detail)
        has_header = any(name.lower() in ("cookie", "authorization") for name in spec.header)
        has_session = spec.spider or spec.login or spec.cookies or has_header
        page.batch.stats["logins met" + " in a session" * bool(has_session)] += 1

    @staticmethod
    def warnings(totals: Totals) -> Iterator[CrawlWarning]:
        for counter, share in _SHARES.items():
            if (met := totals.counters.get(counter, 0)) >= max(_LEAST, share * totals.pages):
                yield CrawlWarning("logged-out", None, f"{met:,} pages asked for a login instead; {_ADVICE}")


def without_slugs(path: str) -> str:
    """Returns a path without its runs of four words or more, which are titles and not the names of functions."""
    return _SLUG.sub("", path)


def names_login(path: str) -> bool:
    """Tells whether a path and query are those of a login, and not of an article such as /how-to-log-in-faster."""
    return bool(_IS_LOGIN.search(without_slugs(path)))


def _meets_login(page: Page) -> bool:
    if page.fetched.ending == "redirect":
        return names_login(split(page.fetched.url or page.entry.request.url)[1])
    if page.fetched.ending != "body" or not is_html(page.response.headers):
        return False
    body = page.response.body
    has_field = (first := body.find(b"password")) >= 0 and _PASSWORD_FIELD.search(body, max(0, first - 20))
    return bool(has_field) and is_login_form(page.response.text)
