"""Makes the request that fills in a login's form and sends it.

A form that is bound to be refused is not sent, since that would count towards locking the account.
"""

import json

from parsel import Selector

from ....settings.errors import BadInput, near_miss
from ....settings.login import Login
from ....settings.secrets import fill
from ...parsing.forms import HtmlForm, find_form, forms_of
from ...request import Request
from ...response import Response
from .signs import asks_for_password, page_of

_TYPED = ("password", "text", "email", "tel")
_USE_BROWSER = "use --fetcher browser"


def login_request(login: Login, page: Response, has_browser: bool) -> Request:
    """Posts the form. One that only the page's scripts can send is typed into, if the crawl has a browser."""
    form, where = _login_form(login, page), page_of(page.url)
    if has_browser and asks_for_password(page) and (form is None or _has_script(form)):
        return _typed(login, page)
    if form is None:
        advice = f"if scripts draw it, {_USE_BROWSER}; for a login in several steps, write a callback"
        raise BadInput(f"{where} has no form with a password field; {advice}")
    if not {"method", "action"} & set(form.element.attrib):  # as it stands, it would put the password in a URL
        raise BadInput(f"the form at {where} is sent by a script; {_USE_BROWSER}")
    _check_names(login, form, where)
    filled = login.fields | {name: fill(text) for name, text in login.texts.items()}
    request = page.submit(filled, form=Selector(root=form.element))
    if request.url.startswith("http:") and page.url.startswith("https:"):
        raise BadInput(f"the form at {where} would send the password unencrypted, to {page_of(request.url)}")
    return request


def _login_form(login: Login, page: Response) -> HtmlForm | None:
    if login.form:
        return find_form(page.selector, login.form, login.fields)
    forms = [form for form in forms_of(page.selector) if form.of_kind("password")]
    # A form to sign up asks for the password twice.
    return max(forms, key=lambda it: (len(it.names & login.fields.keys()), -len(it.of_kind("password"))), default=None)


def _has_script(form: HtmlForm) -> bool:
    return form.element.get("method", "").lower() != "post" or "onsubmit" in form.element.attrib


def _check_names(login: Login, form: HtmlForm, where: str) -> None:
    blank = {control.get("name") for control in form.of_kind(*_TYPED) if not control.get("value")}
    unfilled = [name for name in form.named(*_TYPED) if name in blank and name not in login.fields]
    # A name that the form lacks may be meant, as for a field that a script adds, unless it leaves another blank.
    if unfilled and (unknown := [name for name in login.fields if name not in form.names]):
        hint = near_miss(unknown[0], unfilled) or f"; it asks for {', '.join(map(repr, unfilled))}"
        raise BadInput(f"the form at {where} has no field {unknown[0]!r}{hint}")
    if (passwords := form.named("password")) and login.fields.keys().isdisjoint(passwords):
        raise BadInput(f"the form at {where} asks for {passwords[0]!r}, which is not among the fields")


def _typed(login: Login, page: Response) -> Request:
    """Such a form often has no names, so a field may be given by its id. The browser fills the secrets in."""
    actions: list[dict[str, str]] = []
    within = f"{login.form} " if login.form else ""
    # Enter sends the form from the last field that was typed in, so the boxes come first.
    for name, value in sorted(login.fields.items(), key=lambda field: isinstance(field[1], str)):
        quoted = json.dumps(name, ensure_ascii=False)
        ways = (f"{within}{tag}[{key}={quoted}]" for key in ("name", "id") for tag in ("input", "select"))
        if (css := next((each for each in ways if page.css(each)), None)) is None:
            raise BadInput(f"the form at {page_of(page.url)} has no field with the name or id {name!r}")
        if isinstance(value, str):
            actions.append({"fill": css, "value": value})
        elif value != ("checked" in page.css(css).attrib):
            actions.append({"click": css})
    return Request(page.url, actions=[*actions, {"press": "Enter"}])
