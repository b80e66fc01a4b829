"""Checks a `[login]` table before any request is made, and keeps a password that is written in it out of Redis."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ...settings.errors import BadInput
from ...settings.login import Login
from ...settings.spec import Spec
from ..frontier.options import StoredOptions
from ..urls.resolve import without_login
from ..urls.seed import parse_seed


def check_login(login: Login) -> None:
    from ..extraction.queries import check_css

    try:
        url = parse_seed(login.url)
    except BadInput:
        raise BadInput("login.url is the address of the page with the form, as in https://shop.example/login") from None
    if without_login(url)[1]:
        raise BadInput("login.url has a user name in it; give that in login.fields, or for Basic auth in the seed")
    for name, css in (("logged_in", login.logged_in), ("form", login.form)):
        try:
            check_css(css or "form")
        except ValueError as error:
            raise BadInput(f"login.{name}: {error}") from None


def written_password_warnings(spec: Spec) -> Iterator[str]:
    """Yields a warning if the options, as they will be stored, have a password written out."""
    if spec.login and (names := spec.login.written_secrets):
        yield (
            f"the login's {' and '.join(map(repr, names))} will be stored in Redis with the crawl's options; write "
            '"${NAME}" in its place, and set CELERIAC_SECRET_NAME where the workers run'
        )


@contextmanager
def passwords_in_environment(options: StoredOptions) -> Iterator[None]:
    """Turns the passwords that are written out into secrets, which a fleet that is started in the block inherits."""
    login = options.spec().login if options.given.get("login") else None
    variables: dict[str, str] = {}
    for name in login.written_secrets if login else ():
        secret, fields = "LOGIN_" + re.sub(r"\W", "_", name, flags=re.ASCII), options.given["login"]["fields"]
        while f"CELERIAC_SECRET_{secret}" in variables.keys() | os.environ.keys():
            secret += "_"
        variables[f"CELERIAC_SECRET_{secret}"], fields[name] = fields[name], f"${{{secret}}}"
    os.environ.update(variables)
    try:
        yield
    finally:
        for variable in variables:
            del os.environ[variable]
