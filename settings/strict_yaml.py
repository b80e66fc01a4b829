"""YAML as a spec needs it: plain data, no repeated key, and no value that is silently taken for another."""

import re
from typing import Any

import yaml

# Counted with aliases expanded, since a few lines of them can stand for billions of values.
MAX_VALUES = 500_000

_TAG = "tag:yaml.org,2002:"
# As in `each: #main`. A comment that is meant as one has a space after its sign.
_HASH_VALUE = re.compile(r" *: +#[^\s#]")
_NUMBER = re.compile(r"[-+]?(0|[1-9][\d_]*)?(\.\d*)?([eE][-+]?\d+)?")
# What is typed into a form keeps each character, such as the sign of +4917012 and the last digit of 3.10.
_TYPED_IN = re.compile(r"\.(login\.fields\.|actions\.value$)", re.IGNORECASE)


def load(text: str) -> Any:
    """The one document in `text`, without the keys that have no value. Raises ValueError, with the line."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        return None if root is None else _Builder(text).build(root)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.context or ''} {error.problem}".replace("  ", " ").strip()) from None
    except yaml.reader.ReaderError as error:
        line_number = text.count("\n", 0, error.position) + 1
        raise ValueError(f"line {line_number}: {error.reason}") from None


def _mistake(node: yaml.Node, what: str) -> ValueError:
    return ValueError(f"line {node.start_mark.line + 1}: {what}")


class _Builder:
    def __init__(self, text: str) -> None:
        self._text = text
        self._values = 0

    def build(self, node: yaml.Node, path: str = "") -> Any:
        """Returns the node's value. `path` has the keys above it, each after a dot."""
        self._values += 1
        if self._values > MAX_VALUES:
            raise ValueError(f"holds more than {MAX_VALUES:,} values once its aliases are expanded")
        if not node.tag.startswith(_TAG) or not node.tag.removeprefix(_TAG).isalpha():
            raise _mistake(node, f"the tag {node.tag!r:.80} is not allowed; put the value in quotes")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [value for child in node.value if (value := self.build(child, path)) is not None]
        return _scalar(node, has_numbers=not _TYPED_IN.match(path))

    def _mapping(self, node: yaml.MappingNode, path: str) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _mistake(key, "a key must be a name; put a value that starts with { or [ in quotes")
            if key.value in own:
                raise _mistake(key, f"the key {key.value!r:.80} is given twice")
            value = self.build(child, path if key.tag == f"{_TAG}merge" else f"{path}.{key.value:.20}")
            if value is None and _HASH_VALUE.match(self._text, key.end_mark.index):
                raise _mistake(key, f"# starts a comment, so {key.value!r:.80} has no value; put the value in quotes")
            if key.tag != f"{_TAG}merge":
                own[key.value] = value
                continue
            for table in value if isinstance(value, list) else [value]:
                if not isinstance(table, dict):
                    raise _mistake(key, "<< takes a table")
                merged = table | merged
        return {key: value for key, value in (merged | own).items() if value is not None}


def _scalar(node: yaml.Node, has_numbers: bool) -> Any:
    """YAML 1.1 makes false of the country `no`, 8 of `010` and 90 of `1:30`. Those, and dates, stay text here."""
    text: str = node.value
    kind = node.tag.removeprefix(_TAG)
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if has_numbers and kind in ("int", "float") and _NUMBER.fullmatch(text):
        return int(text) if kind == "int" else float(text)
    return text
