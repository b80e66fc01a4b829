import os
import sys
from contextlib import closing

import pytest

from celeriac.crawler.sinks import registry
from celeriac.crawler.sinks.registry import check_target, is_archive, is_file, open_database, register_sink
from celeriac.settings.errors import BadInput


@pytest.fixture(autouse=True)
def _own_folder_and_registry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    monkeypatch.setattr(registry, "_registered", {})


@pytest.mark.parametrize(
    ("target", "checked", "file"),
    [
        ("-", "-", True),
        ("/dev/stdout", "-", True),
        ("/dev/null", "/dev/null", True),
        ("out.JSONL", "HERE/out.JSONL", True),
        ("home/../v1.2.ndjson", "HERE/v1.2.ndjson", True),
        ("~/out.Warc.GZ", "HERE/home/out.Warc.GZ", True),
        ("file://HERE/out.csv", "HERE/out.csv", True),
        ("Memory://bucket/Out.parquet", "memory://bucket/Out.parquet", True),
        ("sqlite:///out.json", "sqlite:///HERE/out.json", False),
        ("SQLite:///~/out.db?timeout=9", "sqlite:///HERE/home/out.db?timeout=9", False),
        ("sqlite:///${NAME}.db", "sqlite:///${NAME}.db", False),
        ("sqlite:///data/${NAME}.db", "sqlite:///HERE/data/${NAME}.db", False),
        ("postgres://me:${KEY}@db.invalid:${PORT}/shop", "postgres://me:${KEY}@db.invalid:${PORT}/shop", False),
        ("mongodb://me:${KEY}@a.invalid,b.invalid/shop", "mongodb://me:${KEY}@a.invalid,b.invalid/shop", False),
        ("mongodb+srv://db.shop.invalid/shop", "mongodb+srv://db.shop.invalid/shop", False),
    ],
)
def test_a_target_is_normalised_and_nothing_is_touched(tmp_path, target, checked, file):
    target, checked = (text.replace("HERE", str(tmp_path)) for text in (target, checked))
    assert check_target(target) == check_target(checked) == checked
    assert is_file(target) is is_file(checked) is file
    assert is_archive(checked) is checked.endswith(".GZ")
    assert list(tmp_path.rglob("*")) == [tmp_path / "home"]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("out.jsnol", "did you mean '.jsonl'"),
        ("out.warc", "did you mean '.warc.gz'"),
        ("out.db", "did you mean 'sqlite:///out.db'"),
        ("out", "must end in"),
        ("", "is a folder"),
        ("home", "is a folder"),
        ("new.csv/", "no name for a file"),
        ("a\0.csv", "cannot write to"),
        ("x" * 300 + ".csv", "too long"),
        ("missing/out.csv", "no folder"),
        ("sqlite:///missing/out.db", "no folder"),
        ("sqlite://out.db", "needs a file"),
        ("sqlite://", "needs a file"),
        ("memory://me:hunter2@host/out.txt", "must end in"),
        ("postgress://me:hunter2@db.invalid/shop", "did you mean 'postgres'"),
        ("kafka://me:hunter2@db.invalid/shop", "register_sink"),
        ("postgresql://me:hunter2/shop", "malformed"),
        ("postgresql+psycog://me:hunter2@db.invalid/shop", "no driver 'psycog'"),
        ("postgresql+psycopg_async://db.invalid/shop", "asyncio"),
        ("mongodb://me:hunter2/shop", "MongoDB URL"),
    ],
)
def test_a_bad_target_is_refused_in_one_line(target, words):
    with pytest.raises(BadInput) as caught:
        check_target(target)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_folder_that_cannot_be_written_is_refused(monkeypatch):
    # Root can write anywhere, whatever the folder's mode.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(BadInput, match="is not writable"):
        check_target("out.csv")


@pytest.mark.parametrize(
    ("module", "target", "words"),
    [
        ("pyarrow", "out.parquet", r"\[parquet\]"),
        ("pymongo", "mongodb://db.invalid/shop", r"\[mongodb\]"),
        ("psycopg", "postgresql://db.invalid/shop", r"\[postgresql\]"),
        ("pymysql", "mysql+pymysql://db.invalid/shop", "pymysql: install"),
        ("s3fs", "s3://bucket/out.csv", "Install s3fs"),
    ],
)
def test_a_missing_library_is_named(monkeypatch, module, target, words):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BadInput, match=words):
        check_target(target)


def test_sqlite_connects_at_the_first_write_to_the_checked_path(tmp_path, monkeypatch):
    folder = tmp_path / "é 100%41"
    folder.mkdir()
    monkeypatch.chdir(folder)
    target = check_target("sqlite:///out.db")
    monkeypatch.chdir(tmp_path)
    with closing(open_database(target)) as sink:
        assert not (folder / "out.db").exists()
        sink.write({"a": {"n": 1}})
    assert (folder / "out.db").exists()


def test_a_registered_sink_gets_its_url_with_secrets(monkeypatch):
    monkeypatch.setenv("CELERIAC_SECRET_KEY", "a/b")
    register_sink("Kafka", lambda url: ("sink for", url))
    target = check_target("kafka://me:${KEY}@broker/pages.warc.gz")
    assert not is_file(target)
    assert not is_archive(target)
    assert open_database(target) == ("sink for", "kafka://me:a%2Fb@broker/pages.warc.gz")
    with pytest.raises(BadInput, match="URL scheme"):
        register_sink("kafka://", print)


def test_entry_points_add_schemes_and_replace_none(tmp_path, monkeypatch):
    info = tmp_path / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[celeriac.sinks]\nshout = builtins:str.upper\nsqlite = no:x\nbad = no:x\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert open_database(check_target("shout://topic")) == "SHOUT://TOPIC"
    assert check_target("sqlite:///out.db") == f"sqlite:///{tmp_path}/out.db"
    with pytest.raises(BadInput, match="no:x, cannot be loaded"):
        check_target("bad://topic")
