"""The folder of `--files`."""

import os
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from celeriac.crawler.sinks.errors import OutputFailed
from celeriac.crawler.sinks.folder import Folder, check_folder, path_for
from celeriac.settings.errors import BadInput


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("url", "name", "suffix", "expected"),
    [
        ("http://a.example/x/list.pdf?v=1", None, "", "a.example/list-*.pdf"),
        ("http://a.example:81/caf%C3%A9%20menu.tar.gz", None, "", "a.example/café_menu-*.tar.gz"),
        ("http://a.example/", None, ".png", "a.example/index-*.png"),
        ("http://a.example/about.html", None, ".png", "a.example/about-*.png"),
        ("http://a.example/get", "../../up.zip", "", "a.example/up-*.zip"),
        ("http://a.example/..%2F..%5C.profile", None, "", "a.example/profile-*[0-9a-f]"),
        ("http://[::1]/-rf", None, "", "1/rf-*"),
    ],
)
def test_a_path_shows_the_host_and_the_name(url, name, suffix, expected):
    assert PurePosixPath(path_for(url, name, suffix)).match(expected)


@given(st.text() | st.text("./\\\0é -").map(lambda text: text * 99))
def test_no_name_leaves_the_folder_or_is_another_urls(name):
    path = path_for("http://a.example/1", name)
    host, file = path.split("/")
    assert (host, file[0] in ".-", file.isprintable()) == ("a.example", False, True)
    assert len(f".{file}.partial".encode()) <= 255
    assert path != path_for("http://a.example/2", name)


@pytest.mark.parametrize("kind", ["linux", "elsewhere", "fsspec"])
def test_a_file_shows_only_once_it_is_whole(tmp_path, monkeypatch, kind):
    if kind == "elsewhere":
        monkeypatch.setattr(os, "O_TMPFILE", 0, raising=False)  # as old kernels do, this opens the folder, and fails
    folder = Folder(f"{'file://' * (kind == 'fsspec')}{tmp_path}/new")
    folder.save("host/a", b"old")
    with folder.new_draft() as draft:
        draft.write(b"new" * 100_000)
        assert files_in(tmp_path) == {"new/host/a": b"old"}
        folder.publish(draft, "host/a")
    assert files_in(tmp_path) == {"new/host/a": b"new" * 100_000}


def test_a_folder_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    assert check_folder("files/") == check_folder(f"file://{tmp_path}/files") == str(tmp_path / "files")
    for target, said in [("taken", "is a file"), ("", "no name"), ("s33://b", "'s3'"), ("https://a/", "neither")]:
        with pytest.raises(BadInput, match=said):
            check_folder(target)
    with pytest.raises(OutputFailed, match=r"cannot write to .*taken/below: Not a directory"):
        Folder(check_folder("taken/below")).save("host/a", b"")
