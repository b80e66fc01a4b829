"""Makes items of a page by a spec's rules."""

import copy
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from parsel import Selector

from ...settings.errors import BadInput, Error
from ...settings.rules import Rule, RuleField
from ..common.patterns import Pattern, PatternTimeout, compile_pattern
from ..parsing.json_text import load_json
from ..response import Response, is_document
from ..urls.resolve import resolve
from .numbers import read_number
from .queries import Query, text_of
from .tally import note

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_JSON_START = re.compile(r"\s*[\[{]")


class Rules:
    """A spec's rules, compiled. Raises BadInput, with the key, for a selector that is wrong."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [_Rule(rule, f"rules[{number}]") for number, rule in enumerate(rules)]
        self.reads_json = any(rule.reads_json for rule in self._rules)

    def extract(self, response: Response) -> Iterator[dict[str, Any]]:
        """Yields the page's items. Raises Error, naming the rule, field and value, rather than misread a value."""
        if rules := [rule for rule in self._rules if rule.matches(response)]:
            page = _whole_page(response)
            for rule in rules:
                yield from rule.items(page)


@dataclass(frozen=True)
class _Part:
    """The part of a page that one item is read from: `markup`, or else JSON `data`."""

    response: Response
    markup: Selector | None = None
    data: Any = None
    is_page: bool = False

    @property
    def source(self) -> str:
        if self.is_page and not is_document(self.response):
            return self.response.text
        return _as_text(self.data) if self.markup is None else self.markup.get()

    @property
    def base(self) -> str:
        return self.response.url if self.markup is None else self.response.scanned.base


def _whole_page(response: Response) -> _Part:
    declared = "json" in (response.content_type or "")
    # Many APIs send their JSON as text/html.
    if declared or _JSON_START.match(response.text):
        try:
            return _Part(response, data=load_json(response.text), is_page=True)
        except ValueError as error:
            if declared:
                raise Error(f"the body is not valid JSON: {error}") from None
    return _Part(response, markup=response.selector, is_page=True)


class _Rule:
    def __init__(self, rule: Rule, key: str) -> None:
        self._key = key
        self._match = compile_pattern(rule.match or "")
        self._is_for_all = not rule.match
        self._each = Query(rule.each, f"{key}.each") if rule.each else None
        self._fields = {name: _Field(field, f"{key}.fields.{name}", rule) for name, field in rule.fields.items()}
        queries = [self._each] if self._each else [field.query for field in self._fields.values()]
        self.reads_json = any(query.json and not query.reads_markup for query in queries)
        self._reads_markup = any(query.reads_markup for query in queries) or not self.reads_json
        for field in self._fields.values() if self._each and self._each.json else ():
            if field.query.reads_markup:
                raise BadInput(f"{field.key}: each finds JSON here, so write the field as {{ json = ... }}")

    def matches(self, response: Response) -> bool:
        try:
            is_match = self._match.search(response.url) is not None
        except PatternTimeout as error:
            raise Error(f"{self._key}.match: {error}") from None
        if not self._is_for_all:
            note(response, f"{self._key}.match", True, is_match)
        return is_match

    def items(self, page: _Part) -> Iterator[dict[str, Any]]:
        if not (self.reads_json if page.markup is None else self._reads_markup):
            return
        parts = self._parts(page)
        if self._each:
            note(page.response, f"{self._key}.each", self._is_for_all, bool(parts))
        for part in parts:
            # These go first, so that an item which is left out anyway cannot fail its page.
            required = {name: field.read(part) for name, field in self._fields.items() if field.required}
            if not any(value is None or value == [] for value in required.values()):
                yield {"url": page.response.url} | {
                    name: required[name] if field.required else field.read(part) for name, field in self._fields.items()
                }

    def _parts(self, page: _Part) -> list[_Part]:
        each = self._each
        if each is None:
            return [page]
        try:
            if page.markup is not None and not each.json:
                return [_Part(page.response, markup=found) for found in each.select(page.markup)]
            results = [each.search(page.data)] if page.markup is None else list(each.search_embedded(page.markup))
        except ValueError as error:
            raise Error(f"{self._key}.each: {error}") from None
        return [_Part(page.response, data=data) for data in _flattened(results)]


class _Field:
    def __init__(self, field: RuleField, key: str, rule: Rule) -> None:
        # A required field is also how a rule without `match` picks its pages.
        self._is_rare = field.default is not None or (field.required and not rule.match)
        self.key = key
        self.query = Query(field, key)
        self.required = field.required
        self._field = field
        self._regex = compile_pattern(field.regex) if field.regex else None

    def read(self, part: _Part) -> Any:
        try:
            converted = (self._converted(value, part) for value in self._values(part))
            values = (value for value in converted if value is not None)
            result = list(values) if self._field.all else next(values, None)
        except ValueError as error:
            raise Error(f"{self.key}: {error}") from None
        note(part.response, self.key, self._is_rare, result not in (None, []))
        if result in (None, []) and self._field.default is not None:
            return copy.deepcopy(self._field.default)
        return result

    def _values(self, part: _Part) -> Iterator[Any]:
        for found in self._found(part):
            for value in _matches(self._regex, _as_text(found)) if self._regex else [found]:
                value = value.strip() if isinstance(value, str) else value
                if value is not None and value != "":
                    yield value

    def _found(self, part: _Part) -> Iterator[Any]:
        query, field = self.query, self._field
        if field.is_empty:
            yield part.source
        elif query.json:
            results = self._json_results(part)
            yield from _flattened(results) if field.all or field.type or field.regex else results
        elif part.markup is not None:
            is_number = field.type in ("int", "float") and not field.regex
            for found in query.select(part.markup):
                if isinstance(found.root, bool | float):
                    yield _xpath_value(found.root)
                elif field.type == "url" and found.xpath("@href | @src"):
                    yield found.attrib.get("href", found.attrib.get("src"))
                else:
                    yield text_of(found.root, split_numbers=is_number)

    def _json_results(self, part: _Part) -> list[Any]:
        if part.markup is None:
            return [] if self.query.reads_markup else [self.query.search(part.data)]
        return [] if part.is_page and not self.query.reads_markup else list(self.query.search_embedded(part.markup))

    def _converted(self, value: Any, part: _Part) -> Any:
        try:
            match self._field.type:
                case "str":
                    return _as_text(value)
                case "url":
                    return resolve(_as_text(value), part.base)
                case "bool":
                    return _boolean(value)
                case "int" | "float":
                    return _number(value, self._field)
        except ValueError as error:
            raise ValueError(f"{value!r:.80} {error}") from None
        return value


def _flattened(results: list[Any]) -> list[Any]:
    return [one for result in results for one in (result if isinstance(result, list) else [result]) if one is not None]


def _matches(regex: Pattern, text: str) -> Iterator[str | None]:
    for match in regex.finditer(text):
        yield next((group for group in match.groups() if group is not None), None) if match.groups() else match[0]


def _xpath_value(value: bool | float) -> bool | float | None:
    """Turns XPath's whole floats into integers, and its NaN into None."""
    if isinstance(value, bool):
        return value
    return None if not math.isfinite(value) else int(value) if value.is_integer() else value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _boolean(value: Any) -> bool:
    if (truth := _BOOLEANS.get(_as_text(value).lower())) is None:
        raise ValueError("is neither true nor false; to test that something is there, use XPath's boolean(...)")
    return truth


def _number(value: Any, field: RuleField) -> int | float | None:
    if isinstance(value, bool | list | dict):
        raise ValueError("is no number")
    whole = field.type == "int"
    number = read_number(value, field.decimal, whole=whole) if isinstance(value, str) else Decimal(value)
    if number is None:
        return None
    if not math.isfinite(number) or (whole and not -(2**63) <= number < 2**63):
        raise ValueError("is too large for a number; keep it as text")
    if whole and number != int(number):
        raise ValueError("is no whole number; use type 'float'")
    return int(number) if whole else float(number)
