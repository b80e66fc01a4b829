"""Puts secrets into a database's URL, so that no character of theirs is read as part of its syntax."""

import re
from urllib.parse import quote

from ...settings.secrets import PLACEHOLDER, fill

_PARTS = re.compile(
    r"(?P<scheme>.*?://)(?:(?P<login>[^:/]*(?::[^@]*)?(?:@[^@/?]*)*)@)?(?P<place>[^?]*)(?P<query>.*)", re.DOTALL
)


def fill_url(url: str) -> str:
    """Fills in secrets: escaped in the login and the query, and unchanged in the host and path, for `db:5432`."""
    return "".join(PLACEHOLDER.sub(_escaped, part) if escape else fill(part) for part, escape in _split(url))


def with_dummy_secrets(url: str) -> str:
    """Makes `url` parse where its secrets are unknown. Each becomes a digit, which is valid even as a port."""
    return PLACEHOLDER.sub("1", "".join(part for part, _ in _split(url)))


def query_of(url: str) -> str:
    return _split(url)[-1][0].removeprefix("?")


def _escaped(placeholder: re.Match[str]) -> str:
    return quote(fill(placeholder[0]), safe="")


def _split(url: str) -> list[tuple[str, bool]]:
    """Returns the URL's parts, each with whether a secret in it must be escaped."""
    parts = _PARTS.fullmatch(url)
    assert parts, "only a target with a scheme is a database"
    # SQLAlchemy would take what follows an @ in a password for the host, and show it in errors.
    login = "" if parts["login"] is None else parts["login"].replace("@", "%40") + "@"
    return [(parts["scheme"], False), (login, True), (parts["place"], False), (parts["query"], True)]
