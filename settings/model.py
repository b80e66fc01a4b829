"""The base of every set of options, and the one way in which a wrong option is reported."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from .errors import BadInput, near_miss
from .secrets import redact


@dataclass(frozen=True)
class Flag:
    """Makes a field a command-line option. The CLI and the reference page are built from these."""

    group: str
    metavar: str | None
    help: str
    repeat: bool = False
    short: str | None = None


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any, info: ValidationInfo) -> Any:
        if info.context and info.context["ignore_unknown"]:
            return values
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, Mapping) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}{near_miss(str(key), known)}")
        return values

    @classmethod
    def check(cls, values: Mapping[str, Any], ignore_unknown: bool = False) -> Self:
        """Validates `values`, and names the first mistake in one line. An unknown key is one, unless it is ignored."""
        try:
            return cls.model_validate(values, context={"ignore_unknown": ignore_unknown})
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
            if first["type"] in ("value_error", "missing"):
                what = first["msg"].removeprefix("Value error, ")
            else:
                what = f"{first['msg'].replace('Input should', 'must')}, not {first['input']!r:.80}"
            raise BadInput(redact(f"{where[1:]}: {what}" if where else what)) from None


def flags_of(model: type[Options]) -> dict[str, Flag]:
    fields = model.model_fields.items()
    return {name: each for name, field in fields for each in field.metadata if isinstance(each, Flag)}
