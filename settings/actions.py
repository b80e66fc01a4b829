"""What a browser does on a page before the page is read."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from .model import Options

MAX_ACTIONS, MAX_ROUNDS = 100, 1000
_KINDS = ("wait_for", "click", "scroll", "fill", "press", "script")


def _css(selector: str) -> str:
    from turbohtml import parse

    parse("").select(selector)  # its ValueError names the selector and the place
    return selector


Css = Annotated[str, AfterValidator(_css)]
_Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
_Text = Annotated[str, Field(min_length=1)]


class Action(Options):
    """One step. It has exactly one of the first six keys."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    wait_for: Css | None = None
    click: Css | None = None
    scroll: _Rounds | None = None
    fill: Css | None = None
    press: _Text | None = None
    script: _Text | None = None
    repeat: _Rounds | None = None
    """For `click`: go on until the element is gone, this many times at most."""
    value: str | None = None
    """For `fill`."""

    @model_validator(mode="after")
    def _is_one_step(self) -> Self:
        if len(kinds := [kind for kind in _KINDS if getattr(self, kind) is not None]) != 1:
            has = f"; this has {' and '.join(kinds)}" if kinds else ""
            raise ValueError(f"an action has one of the keys {', '.join(_KINDS)}{has}")
        if self.repeat and not self.click:
            raise ValueError("repeat goes with click")
        if (self.fill is None) != (self.value is None):
            raise ValueError("fill and value go together")
        return self


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, Mapping) else value


Actions = Annotated[list[Action], Field(max_length=MAX_ACTIONS), BeforeValidator(_listed)]


class _RequestOptions(Options):
    actions: Actions


def plain_actions(actions: Any) -> list[dict[str, Any]]:
    """Checks a list of actions, and returns each as a dict of the keys that it has."""
    return [each.model_dump(exclude_none=True) for each in _RequestOptions.check({"actions": actions}).actions]


def describe_action(action: Mapping[str, Any]) -> str:
    """Names an action and its selector for a message. A `value` is left out, since it may be a password."""
    kind = next(kind for kind in _KINDS if kind in action)
    return f"{kind} = {json.dumps(action[kind], ensure_ascii=False):.300}"
