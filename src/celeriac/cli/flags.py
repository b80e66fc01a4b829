"""Makes command-line options of the fields that have a Flag, and checks what was typed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from ..settings.errors import BadInput
from ..settings.model import Flag, Options, flags_of

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Model = TypeVar("_Model", bound=Options)


class Grouped(click.Option):
    def __init__(self, *args: Any, group: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


class Command(click.Command):
    """Lists its options under the headings of their groups."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                groups[parameter.group if isinstance(parameter, Grouped) else "Options"].append(row)
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def spelling(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def shown_default(model: type[Options], name: str) -> str | None:
    default = model.model_fields[name].default
    return None if default is False or default in (None, [], {}) else str(default)


def option(name: str, flag: Flag, default: str | None = None) -> Callable[[_Function], _Function]:
    notes = [f"Default: {default}."] * (default is not None) + ["Repeatable."] * flag.repeat
    return click.option(
        *filter(None, (flag.short, spelling(name))),
        cls=Grouped,
        group=flag.group,
        metavar=flag.metavar,
        help=" ".join([flag.help, *notes]),
        multiple=flag.repeat,
        is_flag=flag.metavar is None,
        default=() if flag.repeat else None,
    )


def options_of(model: type[Options], only: Callable[[str], bool] = bool) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        for name, flag in reversed(flags_of(model).items()):
            function = option(name, flag, shown_default(model, name))(function) if only(name) else function
        return function

    return decorate


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were typed."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value not in (None, ())
    }


@contextmanager
def naming_flags(typed: Mapping[str, Any]) -> Iterator[None]:
    """An error about an option that was typed calls it as it was typed."""
    try:
        yield
    except BadInput as error:
        where, colon, what = str(error).partition(": ")
        name = where.replace("[", ".").partition(".")[0]
        raise BadInput(f"{spelling(name)}{colon}{what}" if name in typed else str(error)) from None


def checked(model: type[_Model], values: Mapping[str, Any]) -> _Model:
    """Those of a command's `values` that are the model's."""
    typed = {name: value for name, value in given(values).items() if name in model.model_fields}
    with naming_flags(typed):
        return model.check(typed)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON: one object, or one on each line.")
