"""Spiders are found in files, folders, modules and entry points."""

import sys

import pytest

import celeriac
from celeriac.crawler.spiders.discovery import load_one, registry
from tests.support.fleets import PATIENCE
from tests.support.sites import html


def spider(name, body="pass", base="celeriac.Spider"):
    return f"import celeriac\nclass {name}({base}):\n    {body}\n"


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files in the current folder. What is imported from there is forgotten after the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda files: lay_out(tmp_path, files)
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


PACKAGE = {
    "app/__init__.py": "",
    "app/base.py": spider("Base"),
    "app/bots/__init__.py": "",
    "app/bots/__main__.py": "raise SystemExit",
    "app/bots/shop.py": "from ..base import Base\n" + spider("Shop", "name = 'shop'", "Base"),
    "app/bots/news.py": spider("News"),
}


@pytest.mark.parametrize(
    ("refs", "names"),
    [
        (["app/bots/shop.py"], ["shop"]),
        (["app/bots/shop.py:Shop", "app.bots.shop:shop", " app.bots.shop", "./app/../app/bots/shop.py"], ["shop"]),
        (["app/bots"], ["News", "shop"]),
        (["app.bots"], ["News", "shop"]),
        (["app/bots:News"], ["News"]),
    ],
)
def test_a_package(project, refs, names):
    project(PACKAGE)
    assert sorted(registry(refs)) == names


def test_a_file_that_its_neighbour_imports_runs_once(project, capsys):
    project({"bots/one.py": "print('ran')\n" + spider("One"), "bots/two.py": "from one import One"})
    assert list(registry(["bots"])) == ["One"]
    assert capsys.readouterr().out == "ran\n"


def test_files_of_one_name_displace_neither_each_other_nor_a_module(project):
    project({"a/json.py": "import json\njson.loads\n" + spider("A"), "b/bot.py": spider("B"), "c/bot.py": spider("C")})
    project({"my bot.v2.py": spider("D")})
    assert list(registry(["a/json.py", "b/bot.py", "c/bot.py", "my bot.v2.py"])) == ["A", "B", "C", "D"]


def test_of_a_base_and_its_child_a_file_means_the_child(project):
    project({"bot.py": spider("Base") + spider("Child", base="Base")})
    assert load_one("bot.py").__name__ == "Child"


@pytest.mark.parametrize(
    ("text", "ref", "said"),
    [
        ("\nclass Shop(:", "bot.py", r"bot.py: SyntaxError: .* \(bot.py, line 2\)"),
        ("\nimport nowhere", "bot.py", r"No module named 'nowhere' \(bot.py, line 2,"),
        ("raise SystemExit(0)", "bot.py", r"SystemExit: 0 \(bot.py, line 1,"),
        (spider("A", "async def store(self, items): ..."), "bot.py", r"A.store cannot be async.* \(bot.py, line 2,"),
        ("", "bot.py", "no subclass"),
        ("", "other.py", "no spider file other.py"),
        ("", "no/folder", "no spider file no/folder"),
        ("", "nowhere:Shop", "No module named 'nowhere'"),
        ("", ":Shop", "names no file"),
        (spider("Shop"), "bot.py:Shpo", "did you mean 'Shop'"),
        (spider("A") + spider("B"), "bot.py", "choose one: bot.py:A, bot.py:B"),
    ],
)
def test_a_spider_that_cannot_be_loaded(project, text, ref, said):
    project({"bot.py": text})
    with pytest.raises(celeriac.BadInput, match=said):
        load_one(ref)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (spider("A", "name = 'x'") + spider("B", "name = 'x'"), "two spiders are called 'x': bot.A and bot.B"),
        (spider("A", "options = {'dealy': 1}"), "options of spider 'A': unknown key 'dealy'; did you mean 'delay'"),
        (spider("A", "options = {'rules': [{'fields': {'name': 'h2::'}}]}"), "options of spider 'A': .*name"),
        (spider("A", "options = {'output': 'a.csv'}"), "cannot choose"),
    ],
)
def test_a_worker_refuses_a_spider_that_could_not_run(project, text, said):
    project({"bot.py": text})
    with pytest.raises(celeriac.BadInput, match=said):
        registry(["bot.py"])


def test_a_crawl_waits_for_a_worker_that_has_its_installed_spider(fleet, site):
    installed = fleet.shell.folder / "site-packages"
    files = {
        "bots.py": spider("Installed", "def parse(self, response): response.xpath('//[')"),
        "bots-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: bots\nVersion: 1\n",
        "bots-1.dist-info/entry_points.txt": "[celeriac.spiders]\nbots = bots:Installed\n",
    }
    lay_out(installed, files | {"listed.py": spider("Listed")})
    crawl = fleet.crawl(site({"/": html("Home")}).url, spider="Installed")
    assert crawl.status().waiting_on == "no-worker"
    fleet.shell.env |= {"PYTHONPATH": str(installed), "CELERIAC_SPIDERS": "listed"}
    fleet.worker()
    assert sorted(fleet.client.fleet().workers[0].spiders) == ["Installed", "Listed"]
    crawl.wait(PATIENCE)
    assert "(bots.py, line 3, in parse)" in crawl.failures()[0].error
