"""The `[login]` table of a spec."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from .model import Options
from .secrets import PLACEHOLDER

_SECRET_NAME = re.compile(r"pass|pw|secret|token|key|kennwort|(?<![a-z])pin(?![a-z])", re.IGNORECASE)


def _digits_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


class Login(Options):
    """How a crawl logs in, and how it tells that it still is."""

    url: str
    """The page with the form."""
    logged_in: Annotated[str, Field(min_length=1)]
    """CSS that every HTML page has while the session lasts."""
    fields: dict[str, Annotated[str | bool, BeforeValidator(_digits_as_text)]] = {}
    form: str | None = None
    callback: str | None = None
    """The spider's method that gets the page and yields the requests, in place of `fields`."""

    @model_validator(mode="before")
    @classmethod
    def _name_what_is_wrong(cls, values: Any) -> Any:
        """Pydantic's own messages would quote the values, and so the password."""
        if not isinstance(values, dict):
            raise ValueError("write a table with url, fields and logged_in")
        fields = values.get("fields", {})
        if not isinstance(fields, dict) or not all(isinstance(value, str | int) for value in fields.values()):
            raise ValueError('fields is a table of texts, as in { user = "reader", password = "${SHOP}" }')
        return values

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if bool(self.fields) == bool(self.callback):
            raise ValueError("give either fields, to fill the form in, or callback, a method of the spider that does")
        if self.callback and self.form:
            raise ValueError("form goes with fields; a callback chooses its form itself")
        return self

    @property
    def texts(self) -> dict[str, str]:
        """The fields that are typed in, and not ticked."""
        return {name: value for name, value in self.fields.items() if isinstance(value, str)}

    @property
    def written_secrets(self) -> list[str]:
        """The names of the fields that seem to hold a password itself, and not a `${NAME}` for it."""
        written = [name for name, value in self.texts.items() if value and not PLACEHOLDER.search(value)]
        if any(map(_SECRET_NAME.search, self.texts)) or len(written) < len(self.texts):
            return list(filter(_SECRET_NAME.search, written))
        return written  # nothing tells which of them it is
