"""The shape of a spec's extraction rules. The crawler checks their selectors."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from .model import Options
from .values import Lower, Regex

Query = Annotated[str, Field(min_length=1)]


class Selection(Options):
    """A part of a page. `json` alone reads a JSON body; after `css` or `xpath`, it reads the JSON in what they find."""

    css: Query | None = None
    xpath: Query | None = None
    # A field named `json` would shadow a method of pydantic's.
    jmespath: Query | None = Field(None, alias="json")

    model_config = {"serialize_by_alias": True}

    @model_validator(mode="after")
    def _one_markup_query(self) -> Self:
        if self.css and self.xpath:
            raise ValueError("give css or xpath, not both")
        return self

    @property
    def is_empty(self) -> bool:
        return not (self.css or self.xpath or self.jmespath)


class RuleField(Selection):
    """Where one field of an item comes from, and what is made of it."""

    regex: Regex | None = None
    type: Annotated[Literal["str", "int", "float", "bool", "url"] | None, Lower] = None
    decimal: Literal[".", ","] | None = None
    required: bool = False
    all: bool = False
    default: JsonValue = None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.is_empty and not self.regex:
            raise ValueError("say where the value is, with css, xpath, json or regex")
        if self.decimal and self.type not in ("int", "float"):
            raise ValueError("decimal needs type 'int' or 'float'")
        if self.required and self.default is not None:
            raise ValueError("give required or default, not both")
        return self


def _css_if_text(value: Any) -> Any:
    if isinstance(value, str):
        return {"css": value}
    if value is not None and not isinstance(value, dict | Selection):
        raise ValueError(f"must be a CSS selector, or a table with css, xpath or json, not {value!r:.80}")
    return value


def _reads_json_alone(field: Any) -> bool:
    return isinstance(field, dict) and "json" in field and not {"css", "xpath"} & field.keys()


class Rule(Options):
    """One kind of item to take from the pages that it matches."""

    match: Regex | None = None
    each: Annotated[Selection | None, BeforeValidator(_css_if_text)] = None
    fields: dict[str, Annotated[RuleField, BeforeValidator(_css_if_text)]]

    @model_validator(mode="before")
    @classmethod
    def _each_follows_the_fields(cls, values: Any) -> Any:
        """A plain `each` is CSS, except above fields that all read JSON, where CSS could find nothing for them."""
        if not isinstance(values, dict) or not isinstance(values.get("each"), str):
            return values
        fields = values.get("fields")
        if isinstance(fields, dict) and all(map(_reads_json_alone, fields.values())):
            return values | {"each": {"json": values["each"]}}
        return values

    @model_validator(mode="after")
    def _takes_something(self) -> Self:
        if not self.fields:
            raise ValueError("fields is empty: name at least one")
        if self.each and self.each.is_empty:
            raise ValueError("each needs css, xpath or json")
        return self
