"""Turns the settings fields that have a `Flag` into command-line options, and checks what was typed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from ..settings.errors import BadInput
from ..settings.model import Flag, Options, flags_of

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Model = TypeVar("_Model", bound=Options)


class GroupedOption(click.Option):
    """An option that the help lists under the heading `group`."""

    def __init__(self, *args: Any, group: str, on_by_default: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group
        self.on_by_default = on_by_default


class Command(click.Command):
    """A command whose switches each have a `--no-` form, and whose help lists options under group headings.

    The options that are named in `common` come first, under a heading of their own.
    """

    def __init__(self, *args: Any, common: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._common = common
        for parameter in self.params:
            if isinstance(parameter, click.Option) and parameter.is_bool_flag:
                parameter.secondary_opts = [parameter.opts[-1].replace("--", "--no-", 1)]
                if isinstance(parameter, GroupedOption):
                    self.epilog = "Each switch has a --no- form, which overrules a spec or a spider's options."

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list)
        places = {name: place for place, name in enumerate(self._common)}
        for parameter in sorted(self.get_params(ctx), key=lambda each: places.get(each.name or "", len(places))):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                group = parameter.group if isinstance(parameter, GroupedOption) else "Options"
                group = "Common" if parameter.name in places else group
                groups[group].append((usage(parameter), row[1]) if parameter.secondary_opts else row)
        for heading, rows in groups.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


def usage(option: click.Option) -> str:
    """Shows how an option is typed. A switch's `--no-` form is shown only if the switch is on by default."""
    negative = option.secondary_opts if isinstance(option, GroupedOption) and option.on_by_default else []
    return " ".join(filter(None, [", ".join([*option.opts, *negative]), option.metavar]))


def spelling(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def shown_default(model: type[Options], name: str) -> str | None:
    default = model.model_fields[name].default
    return None if default is False or default in (None, [], {}) else "on" if default is True else str(default)


def option(name: str, flag: Flag, default: str | None = None) -> Callable[[_Function], _Function]:
    notes = [f"Default: {default}."] * (default is not None) + ["Repeatable."] * flag.repeat
    return click.option(
        *filter(None, (flag.short, spelling(name))),
        cls=GroupedOption,
        group=flag.group,
        on_by_default=flag.metavar is None and default is not None,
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
    """Returns only the options that were typed."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value not in (None, ())
    }


@contextmanager
def naming_flags(typed: Mapping[str, Any]) -> Iterator[None]:
    """Rewrites an error about a typed option so that it says `--max-pages` rather than `max_pages`."""
    try:
        yield
    except BadInput as error:
        where, colon, what = str(error).partition(": ")
        name = where.replace("[", ".").partition(".")[0]
        raise BadInput(f"{spelling(name)}{colon}{what}" if name in typed else str(error)) from None


def checked(model: type[_Model], values: Mapping[str, Any]) -> _Model:
    """Validates those of a command's `values` that are fields of `model`."""
    typed = {name: value for name, value in given(values).items() if name in model.model_fields}
    with naming_flags(typed):
        return model.check(typed)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON: one object, or one on each line.")
