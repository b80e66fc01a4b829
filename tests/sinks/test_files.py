import csv
import gzip
import io
import json
import os
import pty
import signal
import subprocess
import sys
import tracemalloc
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import fsspec
import pyarrow.parquet as pq
import pytest

from celeriac.crawler.sinks import parquet
from celeriac.crawler.sinks.errors import OutputChanged, OutputFailed
from celeriac.crawler.sinks.files import open_file
from celeriac.crawler.sinks.protocol import Bookmark
from celeriac.crawler.sinks.registry import check_target

START = Bookmark()
SUFFIXES = [".jsonl", ".jsonl.gz", ".json", ".csv", ".parquet"]
each_format = pytest.mark.parametrize("suffix", SUFFIXES)


def batch(*names):
    return [{"name": name} for name in names]


def parse(suffix, data):
    if suffix == ".parquet":
        return pq.ParquetFile(io.BytesIO(data)).read().to_pylist()
    if suffix == ".csv":
        return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    if suffix == ".json":
        return json.loads(data)
    return [json.loads(line) for line in (gzip.decompress(data) if suffix.endswith(".gz") else data).splitlines()]


def names_in(path):
    return [item["name"] for item in parse("".join(path.suffixes), path.read_bytes())]


def run(target, spool_dir, *batches, start=START, final=True):
    with closing(open_file(check_target(str(target)), start, spool_dir)) as sink:
        for each in batches:
            sink.write(each)
        place = sink.flush()
        sink.finish(final)
    return place


def python(script, *args, **options):
    prelude = (
        "import os, sys; from pathlib import Path; from celeriac.crawler.sinks.registry import *\n"
        "from celeriac.crawler.sinks.protocol import Bookmark; from celeriac.crawler.sinks.files import open_file\n"
        "from celeriac.crawler.sinks.errors import OutputFailed\nif True:"
    )
    return subprocess.run([sys.executable, "-c", prelude + script, *map(str, args)], text=True, **options)


@pytest.fixture
def spool(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def written(tmp_path, spool):
    def write(suffix, *items):
        run(tmp_path / f"out{suffix}", spool, items)
        return tmp_path / f"out{suffix}"

    return write


@each_format
def test_a_new_crawl_replaces_the_file_and_leaves_nothing_else(tmp_path, spool, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_text("old " * 1000)
    run(path, spool, batch("a", "Zoë"), [], batch("c"))
    assert names_in(path) == ["a", "Zoë", "c"]
    assert list(tmp_path.iterdir()) == [path]


@each_format
def test_an_empty_crawl_gives_a_valid_file(written, suffix):
    data = written(suffix).read_bytes()
    assert parse(suffix, data) == []
    assert data or suffix in (".jsonl", ".csv")


@each_format
def test_a_stopped_crawl_has_a_whole_file_and_goes_on(tmp_path, spool, suffix):
    path = tmp_path / f"out{suffix}"
    place = run(path, spool, batch("a"), final=False)
    assert names_in(path) == ["a"]
    run(path, spool, batch("b"), start=place)
    assert names_in(path) == ["a", "b"]


def test_a_kill_loses_and_repeats_nothing(tmp_path, spool):
    paths = [tmp_path / f"out{suffix}" for suffix in SUFFIXES]
    script = """
        for target in sys.argv[2:]:
            sink = open_file(target, Bookmark(), Path(sys.argv[1]))
            sink.write([{"name": "a"}])
            print(*sink.flush(), flush=True)
            sink.write([{"name": "b"}])
        os.kill(os.getpid(), 9)
    """
    child = python(script, spool, *paths, capture_output=True)
    assert child.returncode == -signal.SIGKILL
    for torn in [*spool.iterdir(), *tmp_path.glob("out.*")]:
        torn.write_bytes(torn.read_bytes()[:-3])
    for path, line in zip(paths, child.stdout.splitlines(), strict=True):
        run(path, spool, batch("b", "c"), start=Bookmark(*map(int, line.split())))
        assert names_in(path) == ["a", "b", "c"]
    assert not spool.exists()


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz", ".warc.gz", ".csv"])
@pytest.mark.parametrize("content", [None, b"{}\n", b'{"name":"z"}\n' * 100], ids=["removed", "shorter", "longer"])
def test_a_file_that_was_changed_is_not_resumed(tmp_path, spool, suffix, content):
    path = tmp_path / f"out{suffix}"
    place = run(path, spool, batch("a"), final=False)
    [grown] = spool.iterdir() if suffix == ".csv" else [path]
    grown.unlink()
    if content:
        grown.write_bytes(content)
    with pytest.raises(OutputChanged):
        open_file(str(path), place, spool)
    assert (grown.read_bytes() if grown.exists() else None) == content


def test_a_full_disk_is_one_line_and_a_resume_is_whole(tmp_path, spool):
    paths = [tmp_path / f"out{suffix}" for suffix in SUFFIXES]
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        for target in sys.argv[2:]:
            sink = open_file(target, Bookmark(), Path(sys.argv[1]))
            sink.write([{"name": "a"}])
            try:
                sink.write([{"name": os.urandom(2000).hex()}])
            except OutputFailed as error:
                print(*sink.flush(), error)
            sink.close()
    """
    lines = python(script, spool, *paths, capture_output=True, check=True).stdout.splitlines()
    assert names_in(paths[0]) == names_in(paths[1]) == ["a"]
    for path, line in zip(paths, lines, strict=True):
        *numbers, message = line.split(" ", 2)
        assert message.startswith(f"cannot write to {path}")
        assert message.endswith(": File too large")
        run(path, spool, batch("b"), start=Bookmark(*map(int, numbers)))
        assert names_in(path) == ["a", "b"]


def test_a_failed_conversion_keeps_the_old_file_and_the_spool(tmp_path, spool):
    paths = [tmp_path / f"out{suffix}" for suffix in (".json", ".csv", ".parquet")]
    [place] = {run(path, spool, batch("a" * 50), final=False) for path in paths}
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        for target in sys.argv[4:]:
            try:
                open_file(target, Bookmark(*map(int, sys.argv[2:4])), Path(sys.argv[1])).finish(True)
            except OutputFailed as error:
                print(error)
    """
    child = python(script, spool, *place, *paths, capture_output=True, check=True)
    assert child.stdout.splitlines() == [f"cannot write to {path}: File too large" for path in paths]
    assert child.stderr == ""
    assert set(tmp_path.iterdir()) == {spool, *paths}
    for path in paths:
        assert names_in(path) == ["a" * 50]
        run(path, spool, batch("b"), start=place)
        assert names_in(path) == ["a" * 50, "b"]


def test_a_conversion_keeps_a_link_and_its_files_mode(tmp_path, spool):
    real, link = tmp_path / "real.json", tmp_path / "link.json"
    real.touch(0o600)
    link.symlink_to(real)
    run(link, spool, batch("a"))
    assert (link.is_symlink(), real.stat().st_mode & 0o777, names_in(real)) == (True, 0o600, ["a"])


@each_format
def test_a_remote_file_is_uploaded_and_can_be_resumed(tmp_path, spool, suffix):
    url, memory = f"memory://{tmp_path.name}/out[1]{suffix}", fsspec.filesystem("memory")
    place = run(url, spool, batch("a"), final=False)
    assert parse(suffix, memory.cat_file(url)) == [{"name": "a"}]
    run(url, spool, batch("b"), start=place)
    assert parse(suffix, memory.cat_file(url)) == [{"name": "a"}, {"name": "b"}]
    assert not spool.exists()


def test_a_secret_in_a_remote_files_url_is_filled_in(tmp_path, spool, monkeypatch):
    monkeypatch.setenv("CELERIAC_SECRET_BUCKET", tmp_path.name)
    run("memory://${BUCKET}/out.csv", spool, batch("a"))
    assert parse(".csv", fsspec.filesystem("memory").cat_file(f"{tmp_path.name}/out.csv")) == [{"name": "a"}]


def test_a_failed_upload_keeps_the_spool(tmp_path, spool):
    url, memory = f"memory://{tmp_path.name}/folder/out.csv", fsspec.filesystem("memory")
    memory.pipe_file(f"{tmp_path.name}/folder", b"a file is in the way")
    with closing(open_file(url, START, spool)) as sink:
        sink.write(batch("a"))
        with pytest.raises(OutputFailed, match=f"^cannot write to {url}: "):
            sink.finish(True)
        memory.rm(f"{tmp_path.name}/folder")
        sink.finish(True)
    assert parse(".csv", memory.cat_file(url)) == [{"name": "a"}]


@pytest.mark.parametrize("suffix", ["", ".jsonl", ".csv", ".parquet"])
def test_a_named_pipe_is_streamed_to(tmp_path, spool, suffix):
    pipe = tmp_path / f"pipe{suffix}"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        data = pool.submit(pipe.read_bytes)
        run(pipe, spool, batch("a"), start=Bookmark(99) if suffix == ".jsonl" else START)
    assert parse(suffix, data.result()) == [{"name": "a"}]
    assert pipe.is_fifo()


def test_standard_output_is_never_cut_or_closed(spool, capfd):
    print("{}", flush=True)
    place = run("-", spool, batch("a"))
    run("-", spool, batch("b"), start=place)
    assert capfd.readouterr().out == '{}\n{"name":"a"}\n{"name":"b"}\n'


def test_a_reader_that_leaves_is_a_broken_pipe(spool, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        with pytest.raises(BrokenPipeError):
            run("-", spool, batch("a"))


def test_a_terminal_gets_no_control_characters(spool, monkeypatch):
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    with os.fdopen(terminal, "w") as stdout, os.fdopen(screen, "rb") as shown, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        run("-", spool, batch("\x1b[2J\x9b1m\x7f£ě"))
        line = shown.readline()
    assert line.decode() == '{"name":"\\u001b[2J\\u009b1m\\u007f£ě"}\n'


def test_csv_suits_a_spreadsheet_and_keeps_late_fields(written):
    first = {"n": -5, "text": 'Zoë, "q"\nnext', "=head": None}
    path = written(".csv", first, {"n": -0.5, "text": "-5", "late": [1, {"a": True}]}, {"n": False})
    assert path.read_bytes().decode() == (
        '\ufeffn,text,\'=head,late\r\n-5,"Zoë, ""q""\nnext",,\r\n-0.5,\'-5,,"[1,{""a"":true}]"\r\nfalse,,,\r\n'
    )


def test_csv_text_that_starts_like_a_formula_stays_text(written):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1", "\n=1", "＝1"]
    path = written(".csv", *({"name": text} for text in [*formulas, "a=1", " a", "a\0b"]))
    assert names_in(path) == [*(f"'{text}" for text in formulas), "a=1", " a", "a\0b"]


def test_parquet_gives_each_column_a_type_that_loses_nothing(written, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 1)
    first = {"int": 1, "real": 1, "mixed": 1, "wide": 2**53 + 1, "tags": [], "deep": {"a": [1]}, "none": None}
    second = {"int": -(2**63), "real": 0.5, "mixed": "1", "wide": 0.5, "tags": ["a"], "huge": 2**64 - 1, "late": True}
    file = pq.ParquetFile(written(".parquet", first, second))
    assert file.num_row_groups == 2
    assert file.read().to_pydict() == {
        "int": [1, -(2**63)],
        "real": [1.0, 0.5],
        "mixed": ["1", '"1"'],
        "wide": ["9007199254740993", "0.5"],
        "tags": [[], ["a"]],
        "deep": ['{"a":[1]}', None],
        "none": [None, None],
        "huge": [None, "18446744073709551615"],
        "late": [None, True],
    }
    assert [field.name for field in file.schema_arrow if field.metadata] == ["mixed", "wide", "deep", "huge"]


@pytest.mark.parametrize("suffix", [".json", ".csv", ".parquet"])
def test_a_conversion_holds_little_in_memory(tmp_path, spool, suffix, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 100_000)
    path = tmp_path / f"out{suffix}"
    place = run(path, spool, *[batch("x" * 10_000)] * 500, final=False)
    tracemalloc.start()
    try:
        run(path, spool, start=place)
        assert tracemalloc.get_traced_memory()[1] < place.offset / 4
    finally:
        tracemalloc.stop()


def test_a_local_file_loads_no_heavy_library(tmp_path):
    script = """
        target = check_target("out.jsonl")
        assert is_file(target) and not is_archive(target)
        sink = open_file(target, Bookmark(), Path("spool"))
        sink.write([{}])
        sink.finish(True)
        print(sorted({"sqlalchemy", "fsspec", "pyarrow", "warcio", "pymongo"} & sys.modules.keys()))
    """
    assert python(script, cwd=tmp_path, capture_output=True, check=True).stdout == "[]\n"
