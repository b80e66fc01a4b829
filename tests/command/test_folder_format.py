"""A data folder's format, and its way from one to the next."""

import pytest

from celeriac.private import folder as folders
from celeriac.private.folder import FORMAT, DataFolder
from tests.support.sites import html


@pytest.fixture
def stamp(tmp_path):
    """The file with the format's number, in an empty folder of format 1."""
    (tmp_path / ".celeriac" / "redis").mkdir(parents=True)
    (path := tmp_path / ".celeriac" / "format").write_text("1\n")
    return path


def test_a_look_leaves_the_format_and_a_crawl_moves_it_on(bare, shell, site, stamp):
    data = ("--data-dir", stamp.parent)
    assert bare.ask("list", *data) == []
    assert stamp.read_text() == "1\n"
    shell.crawl(site({"/": html("Home")}).url, "--name", "c", *data)
    assert stamp.read_text() == f"{FORMAT}\n"
    assert [crawl["pages"] for crawl in bare.ask("list", *data)] == [1]


def test_a_step_that_was_cut_short_is_run_again_and_one_that_ended_is_not(stamp, monkeypatch):
    ran = []

    def step_that_dies_once(path):
        ran.append("second")
        if ran.count("second") == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(folders, "FORMAT", 3)
    monkeypatch.setattr(folders, "_MIGRATIONS", {1: lambda path: ran.append("first"), 2: step_that_dies_once})
    folder = DataFolder(stamp.parent)
    with pytest.raises(KeyboardInterrupt):
        folder.migrate()
    assert folder.check() == 2
    folder.migrate()
    folder.migrate()
    assert (folder.check(), ran) == (3, ["first", "second", "second"])


@pytest.mark.parametrize("command", [["list"], ["crawl", "http://127.0.0.1:1/"]])
def test_a_newer_folder_is_refused_and_left_alone(bare, stamp, command):
    stamp.write_text(f"{FORMAT + 1}\n")
    assert f"newer celeriac (format {FORMAT + 1})" in bare(*command, status=1).err
    assert stamp.read_text() == f"{FORMAT + 1}\n"
