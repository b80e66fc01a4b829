"""Reads a spec file into plain values, for `Spec.check` to validate."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from .errors import BadInput
from .files import read_text
from .fleet import Launch
from .login import Login
from .rules import Rule, RuleField
from .secrets import redact
from .spec import DomainOptions, Spec

MAX_SPEC_BYTES = 4 * 2**20

# What these options' values look like. Any other text under such a name is taken for a selector or a header.
_VALUE_PATTERNS = {
    "scope": "host|domain|prefix|any",
    "dedup": "exact|bloom",
    "fetcher": "http|browser|auto|impersonate",
    "output": r".*\.(jsonl?|gz|csv|parquet)|\S+://.*",
    "extract": "(text|markdown|links).*",
    "spider": r".*\.py(:\w+)?",
    **dict.fromkeys(("seeds", "proxy"), r"\w+://.*"),
    **dict.fromkeys(("delay", "timeout", "max_time", "max_bytes", "keep"), r"\d.*|forever"),
}


def read_spec(path: Path, warn: Callable[[str], None] = lambda _: None) -> dict[str, Any]:
    """Returns the keys of a TOML, YAML or JSON file, with the options' names in lower case and with underscores."""
    parsers: dict[str, Callable[[str], Any]] = {".toml": tomllib.loads, ".yaml": _yaml, ".yml": _yaml, ".json": _json}
    if (parse := parsers.get(path.suffix.lower())) is None:
        raise BadInput(f"{path}: a spec's name ends in .toml, .yaml, .yml or .json")
    text = read_text(str(path), MAX_SPEC_BYTES)
    try:
        values = parse(text)
        if not isinstance(values, dict):
            raise ValueError("a spec is a table of keys and values, such as seeds and rules")
        spec: dict[str, Any] = _normalised(values)
        if isinstance(domains := spec.get("domains"), dict):
            spec["domains"] = {name: _normalised(table) for name, table in domains.items()}
        if "login" in spec:
            spec["login"] = _normalised(spec["login"])
        if isinstance(rules := spec.get("rules"), list):
            spec["rules"] = [_normalised_rule(rule) for rule in rules]
        if isinstance(actions := spec.get("actions"), list):
            spec["actions"] = list(map(_normalised, actions))
        if parse is tomllib.loads:
            _refuse_unquoted_domains(spec)
            _refuse_strays(spec)
            for where, key in _doubtful_strays(spec, text):
                cure = f"move an option to the top, or else write {where} = {{ ... }}"
                warn(f"{path}: {key!r} is below [{where}], so it is not taken as an option; {cure}")
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply") from None
    except ValueError as error:
        raise BadInput(redact(f"{path}: {error}")) from None
    return spec


def _yaml(text: str) -> Any:
    from .strict_yaml import load

    return load(text)


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r:.80} is given twice")
        table[key] = value
    return table


def _option_name(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _normalised(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    return _without_repeats((_option_name(key), value) for key, value in table.items())


def _normalised_rule(rule: Any) -> Any:
    if not isinstance(rule := _normalised(rule), dict):
        return rule
    if "each" in rule:
        rule["each"] = _normalised(rule["each"])
    if isinstance(fields := rule.get("fields"), dict):
        rule["fields"] = {name: _normalised(field) for name, field in fields.items()}
    return rule


def _refuse_unquoted_domains(spec: dict[str, Any]) -> None:
    """TOML reads `[domains.shop.example]` as a table `example` in a table `shop`."""
    for name, table in _tables(spec.get("domains")):
        if "." not in str(name) and any(key not in DomainOptions.model_fields for key, _ in _tables(table)):
            raise ValueError(f'domains.{name}: a name with dots needs quotes, as in [domains."shop.example"]')


def _refuse_strays(spec: dict[str, Any]) -> None:
    """In TOML, an option that is added at the end of the file lands in whichever table came last."""
    for where, key in _strays(spec):
        raise ValueError(f"{key!r} is below a [table] line, which makes it a key of {where}; move it to the top")


def _strays(spec: dict[str, Any]) -> Iterator[tuple[str, str]]:
    options = {"seeds", "name", *Spec.model_fields}
    for name, table in _tables(spec.get("domains")):
        yield from ((f"domains.{name}", key) for key in table if key in options - set(DomainOptions.model_fields))
        yield from ((f"domains.{name}.header", key) for key in _options_in(table.get("header"), options))
    for number, rule in _tables(spec.get("rules")):
        yield from ((f"rules[{number}]", key) for key in rule if key in options - set(Rule.model_fields))
        fields = rule.get("fields")
        yield from ((f"rules[{number}].fields", key) for key in _options_in(fields, options))
        for name, field in _tables(fields):
            strays = (key for key in field if key in options - set(RuleField.model_fields))
            yield from ((f"rules[{number}].fields.{name}", key) for key in strays)
    if isinstance(login := spec.get("login"), dict):
        yield from (("login", key) for key in login if key in options - set(Login.model_fields))
    yield from (("header", key) for key in _options_in(spec.get("header"), options))


def _doubtful_strays(spec: dict[str, Any], text: str) -> Iterator[tuple[str, str]]:
    """Yields the keys that may be stray options, but that a spider or a form may just as well have."""
    options = {"seeds", *Spec.model_fields, *Launch.model_fields} - {"name", "login", "key"}
    tables = dict(_tables(spec))
    tables["login.fields"] = dict(_tables(tables.get("login"))).get("fields", {})
    for where in ("arg", "args", "login.fields"):
        # The keys of an inline table cannot have strayed there, but the parser does not tell which kind it was.
        if re.search(rf"^[ \t]*\[ *{where} *\]", text, re.MULTILINE | re.IGNORECASE):
            yield from ((where, key) for key in tables.get(where, ()) if _option_name(key) in options)


def _options_in(table: Any, options: set[str]) -> Iterator[str]:
    """A field or a header may share an option's name, so only a value that looks like the option's gives it away."""
    for key, value in table.items() if isinstance(table, dict) else ():
        if (name := _option_name(key)) in options and not isinstance(value, dict):
            text = _VALUE_PATTERNS.get(name)
            if not isinstance(value, str) or (text and re.fullmatch(text, value)):
                yield key


def _tables(parent: Any) -> list[tuple[Any, dict[str, Any]]]:
    pairs = parent.items() if isinstance(parent, dict) else enumerate(parent if isinstance(parent, list) else ())
    return [(key, table) for key, table in pairs if isinstance(table, dict)]
