import datetime
import logging

import pytest
from pydantic import BaseModel, Field

from celeriac.pipelines import drop_repeats, require, validate
from celeriac.settings.errors import BadInput


class Spider:
    logger = logging.getLogger("shop")

    def __init__(self):
        self.keys = set()

    def first_time(self, key):
        is_new = key not in self.keys
        self.keys.add(key)
        return is_new


class Product(BaseModel):
    price: float
    added: datetime.date


def test_require_keeps_zero_and_false():
    items = [{}, {"a": None}, {"a": " "}, {"a": []}, {"a": 0}, {"a": False}, {"a": "x"}]
    assert [item for item in items if require("a")(item, Spider())] == items[4:]


def test_drop_repeats_compares_whole_keys_and_keeps_items_without_one():
    spider, step = Spider(), drop_repeats("a", "b")
    items = [{"a": "x", "b": "yz"}, {"a": "xy", "b": "z"}, {"c": 1}, {"c": 1}, {"b": "yz", "a": "x", "c": 2}]
    assert [step(item, spider) for item in items] == [*items[:4], None]


def test_steps_on_different_fields_do_not_share_keys():
    spider, item = Spider(), {"a": 1, "b": 1}
    assert drop_repeats("a")(item, spider) == drop_repeats("b")(item, spider) == item


def test_validate_converts_or_drops_and_says_why(caplog):
    step = validate(Product)
    assert step({"price": "4.5", "added": "2026-01-31"}, Spider()) == {"price": 4.5, "added": "2026-01-31"}
    assert step({"url": "https://a.example/", "price": "free"}, Spider()) is None
    assert "Product from https://a.example/: price:" in caplog.text


@pytest.mark.parametrize("misuse", [require, lambda: drop_repeats(["a"]), lambda: validate(dict)])
def test_a_misused_factory_shows_its_use(misuse):
    with pytest.raises(BadInput, match="as in"):
        misuse()


@pytest.mark.parametrize("key", ["name", "productName"])
def test_validate_takes_a_field_by_its_name_or_its_alias(key):
    class Named(BaseModel):
        name: str = Field(alias="productName")

    assert validate(Named)({key: "Yam"}, Spider()) == {"name": "Yam"}
