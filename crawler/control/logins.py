"""Checks a `[login]` table before any request is made."""

from ...settings.errors import BadInput
from ...settings.login import Login
from ..extraction.queries import check_css
from ..urls.resolve import resolve


def check_login(login: Login) -> None:
    if resolve(login.url) is None:
        raise BadInput("login.url is the address of the page with the form, such as https://shop.example/login")
    for name, css in (("logged_in", login.logged_in), ("form", login.form)):
        try:
            check_css(css or "form")
        except ValueError as error:
            raise BadInput(f"login.{name}: {error}") from None
