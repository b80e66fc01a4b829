"""Puts secrets into a database's URL, so that no character of theirs is read as part of its syntax."""

import re
from urllib.parse import quote

from ...settings.secrets import fill

PLACEHOLDER = re.compile(r"\$\{\w+\}")

_PARTS = re.compile(
    r"(?P<scheme>.*?://)(?:(?P<login>[^:/]*(?::[^@]*)?(?:@[^@/?]*)*)@)?(?P<place>[^?]*)(?P<query>.*)", re.DOTALL
)


def fill_url(url: str) -> str:
    """A secret is escaped in the login and the query. In the host and path it stands as it is, as `db:5432` must."""
    return "".join(PLACEHOLDER.sub(_escaped, part) if escape else fill(part) for part, escape in _split(url))


def with_stand_ins(url: str) -> str:
    """`url` in a form that parses where the secrets are unknown. A digit is valid in any part, even the port."""
    return PLACEHOLDER.sub("1", "".join(part for part, _ in _split(url)))


def _escaped(placeholder: re.Match[str]) -> str:
    return quote(fill(placeholder[0]), safe="")


def _split(url: str) -> list[tuple[str, bool]]:
    parts = _PARTS.fullmatch(url)
    assert parts, "only a target with a scheme is a database"
    # SQLAlchemy would take what follows an @ in a password for the host, and show it in errors.
    login = "" if parts["login"] is None else parts["login"].replace("@", "%40") + "@"
    return [(parts["scheme"], False), (login, True), (parts["place"], False), (parts["query"], True)]
