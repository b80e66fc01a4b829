"""`--key`, `--table`, and the warnings about what has no effect on an output."""

import pytest
from pydantic import ValidationError

from celeriac.crawler.sinks.keys import by_key
from celeriac.crawler.sinks.unused import unused_by_outputs, unused_parameters
from celeriac.settings.spec import Spec


def test_the_id_of_a_key_never_changes():
    item = {"sku": "a", "shop": 1, "price": 2}
    assert (
        by_key({"page-0": item}, ["sku", "shop"])
        == by_key({"other-7": item}, ["shop", "sku"])
        == {"0debc17fe2bf5f190579b8852d2153d3": item}
    )


def test_the_last_item_of_a_key_wins_and_items_without_one_all_stay():
    items = {"1": {"sku": 0, "n": 1}, "2": {"sku": 0, "n": 2}, "3": {"sku": " ", "n": 3}, "4": {"n": 4}}
    assert [item["n"] for item in by_key(items, ["sku"]).values()] == [2, 3, 4]


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("sqlite:///a.db?table=t", "'table' of the sqlite URL has no effect; use --table"),
        (
            "postgresql://u:p%3F@db/a?sslmode=require&Table=t",
            "'Table' of the postgresql URL has no effect; use --table",
        ),
        ("mongodb://db/a?collection=t", "'collection' of the mongodb URL has no effect; use --table"),
        ("sqlite:///a.db?timout=5", "did you mean 'timeout'"),
        ("sqlite:///a.db?mode=rwc", "without uri=true"),
        ("mongodb://db/a?replicaSett=one", "did you mean 'replicaset'"),
        ("mongodb://db/a?retryWrites=maybe", "with that value"),
    ],
)
def test_a_parameter_that_has_no_effect_is_named(url, said):
    [warning] = unused_parameters(url)
    assert said in warning


@pytest.mark.parametrize(
    "url",
    [
        "sqlite:///file:a.db?uri=true&mode=rwc&timeout=5",
        "mongodb://db/a?replicaSet=one&w=majority&retryWrites=true&appName=x&authSource=admin&timeoutMS=${WAIT}",
        "mongodb://db/a?tls=true&tlsCAFile=/on/the/workers.pem&readPreference=primary&compressors=zlib&maxPoolSize=5",
        "mongodb://db/a?ssl=true&authMechanism=SCRAM-SHA-256&directConnection=true&connectTimeoutMS=100&journal=true",
        "kafka://broker/?table=t",
    ],
)
def test_parameters_that_work_draw_no_warning(url):
    assert list(unused_parameters(url)) == []


def test_a_key_or_a_table_with_nothing_to_act_on_draws_a_warning():
    options = {"key": "sku", "table": "shop"}
    assert [said.split()[0] for said in unused_by_outputs(Spec(output=["a.csv"], **options))] == ["--table", "--key"]
    assert list(unused_by_outputs(Spec(output=["sqlite:///a.db"], **options))) == []


def test_watching_items_in_a_database_without_a_key_draws_a_warning():
    options = {"output": ["sqlite:///a.db"], "changed_only": True}
    rules = [{"each": "li", "fields": {"sku": "b"}}]
    [warning] = unused_by_outputs(Spec(rules=rules, **options))
    assert warning.startswith("without --key")
    assert [*unused_by_outputs(Spec(rules=rules, key="sku", **options)), *unused_by_outputs(Spec(**options))] == []


@pytest.mark.parametrize("table", ["", "a;b", 'a"b', "sqlite_master", "public.items", "é" * 32])
def test_a_table_needs_a_plain_name(table):
    with pytest.raises(ValidationError, match="no name for a table"):
        Spec(table=table)
