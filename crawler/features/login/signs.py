"""What a response shows of the session. Nothing here makes a request."""

from collections.abc import Collection
from typing import Literal

from ....settings.login import Login
from ...middlewares.redirects import redirect_target
from ...parsing.main_part import is_login_form
from ...parsing.media import is_html, looks_like_html
from ...response import Response
from ...urls.resolve import split
from ..logged_out import names_login

Sign = Literal["logged-in", "logged-out", "doubtful", "works", "none"]
"""`works` is content that cannot have the mark. `doubtful` is what some sites give to a visitor who is logged out."""

_TEMPORARY = (302, 303, 307)
_REFUSALS = (401, 403, 419, 440)


def is_markup(response: Response) -> bool:
    return bool(response.body) and (
        is_html(response.headers) if response.content_type else looks_like_html(response.body)
    )


def is_marked(login: Login, response: Response) -> bool:
    return is_markup(response) and bool(response.css(login.logged_in))


def asks_for_password(response: Response) -> bool:
    return is_markup(response) and bool(response.css("input[type=password i]"))


def page_of(url: str) -> str:
    """Returns a URL without what may hold a password or a token."""
    return "".join(split(url)).partition("?")[0].partition(";")[0]


def sign_of(login: Login, response: Response, login_pages: Collection[str], is_page: bool = True) -> Sign:
    """Judges a response. A file or a sitemap, which is no page, need not have the mark even if it is HTML."""
    if target := redirect_target(response):
        return _sign_of_redirect(response, target, login_pages)
    if is_marked(login, response):
        return "logged-in"
    # Some sites deny that a members' page exists.
    if response.status in _REFUSALS or (is_page and response.status == 404):
        return "doubtful"
    if response.status == 304:
        return "works"
    if not 200 <= response.status < 300:
        return "none"
    return "logged-out" if is_markup(response) and (is_page or is_login_form(response.text)) else "works"


def _sign_of_redirect(response: Response, target: str, login_pages: Collection[str]) -> Sign:
    path = split(target)[1]
    if page_of(target).rstrip("/") == page_of(response.url).rstrip("/") and response.status not in _TEMPORARY:
        return "none"
    # A home page with a form on it is also where many other redirects lead.
    if page_of(target) in login_pages and names_login(path):
        return "logged-out"
    return (
        "doubtful" if response.status in _TEMPORARY or page_of(target) in login_pages or names_login(path) else "none"
    )
