import subprocess
import sys

import pytest

from celeriac.crawler.fetching import registry
from celeriac.crawler.fetching.guard import Guard
from celeriac.crawler.fetching.protocol import FetcherSetup
from celeriac.crawler.fetching.registry import check_fetcher, make_fetcher, register_fetcher
from celeriac.settings.errors import BadInput

SETUP = FetcherSetup(Guard())


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


@pytest.mark.parametrize("name", ["mine", "http"])
def test_a_registered_fetcher_is_made(name):
    register_fetcher(name, lambda setup: ("made", setup))
    assert make_fetcher(name, SETUP) == ("made", SETUP)


def test_an_installed_package_adds_a_fetcher(tmp_path, monkeypatch):
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[celeriac.fetchers]\nplugged = builtins:repr\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert make_fetcher("plugged", SETUP) == repr(SETUP)


@pytest.mark.parametrize(("name", "hint"), [("browsr", "did you mean 'browser'"), ("zz", "browser, http, impersonate")])
def test_an_unknown_name_gets_a_hint(name, hint):
    with pytest.raises(BadInput, match=hint):
        check_fetcher(name)


@pytest.mark.parametrize(("name", "module"), [("browser", "playwright"), ("impersonate", "curl_cffi")])
def test_a_missing_extra_names_its_command(name, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BadInput, match=rf"pip install .*\[{name}\]"):
        check_fetcher(name)


def test_a_missing_browser_names_its_command(monkeypatch, tmp_path):
    monkeypatch.delenv("CELERIAC_CHROMIUM", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="apt install chromium"):
        check_fetcher("browser")
    monkeypatch.setenv("CELERIAC_CHROMIUM", "/no/such")
    with pytest.raises(BadInput, match="CELERIAC_CHROMIUM is '/no/such'"):
        check_fetcher("browser")


def test_checking_imports_no_fetcher():
    program = """
import sys
from celeriac.crawler.fetching.registry import check_fetcher
for name in ("http", "impersonate", "browser"):
    check_fetcher(name)
print(*{"requests", "curl_cffi", "playwright"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == []
