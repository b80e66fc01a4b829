import pytest

from tests.support.ports import free_port
from tests.support.sites import html

FILES = {
    "out.jsonl": "precious\n",
    "urls.csv": "url\nhttp://127.0.0.1:1/\n",
    "typo.toml": "max_dept = 1\n",
    "broken.toml": "delay = \n",
    "selector.toml": '[[rules]]\n[rules.fields]\nname = "h1::"\n',
    "spider.py": "raise RuntimeError('on import')\n",
    "mine/lock": "not ours\n",
    "yours/format": "A4\n",
}


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_text()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--max-pages 0", "--max-pages"),
        ("--delay fast", "--delay: 'fast'"),
        ("--delay nan", "--delay"),
        ("--maxdepth 1", "--max-depth"),
        ("--scope site", "--scope"),
        ("--include (", "--include"),
        ("--allow-network home", "--allow-network"),
        ("--header nocolon", "--header"),
        ("--header X:${UNSET}", "CELERIAC_SECRET_UNSET"),
        ("--proxy ftp://proxy", "--proxy"),
        ("--ca-bundle none.pem", "none.pem"),
        ("--ca-bundle typo.toml", "typo.toml"),
        ("--fetcher brwoser", "browser"),
        ("--extract txt", "--extract"),
        ("--fail-on 404", "--fail-on"),
        ("--changed-only --check-links", "two crawls"),
        ("--concurrency 0", "--concurrency"),
        ("--checkpoint-interval 5", "--checkpoints"),
        ("--detach", "--redis"),
        ("--redis redis://127.0.0.1:1 --data-dir d", "one of them"),
        ("--redis redis://127.0.0.1:1 --detach", "export"),
        ("--redis redis://127.0.0.1:1 --concurrency 2", "private fleet"),
        ("-o out.txt", ".jsonl"),
        ("-o none/out.jsonl", "no folder"),
        ("--seeds none.txt", "none.txt"),
        ("--seeds urls.csv -o ./urls.csv", "both read and written"),
        ("urls.csv", "--seeds urls.csv"),
        ("typo.toml", "--spec typo.toml"),
        ("spider.py", "--spider spider.py"),
        ("ftp://host/", "not an http"),
        ("--spec typo.toml", "max_depth"),
        ("--spec broken.toml", "line 1"),
        ("--spec selector.toml", "h1::"),
        ("--spider spider.py", "on import"),
        ("--data-dir urls.csv", "it is a file"),
        ("--data-dir mine", "lock of its own"),
        ("--data-dir yours", "no data folder"),
    ],
)
def test_a_mistake_is_named_before_anything_is_fetched_or_written(bare, site, tmp_path, words, said):
    web = site({"/": html("Home")})
    for path, text in FILES.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    ran = bare("crawl", web.url, "-o", "out.jsonl", *words.split(), status=2)
    assert ran.err.startswith("error: ")
    assert said in ran.err
    assert (ran.err.count("\n"), ran.out, web.everything) == (1, "", [])
    assert files_in(tmp_path) == FILES


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("crawl", "nothing to crawl"),
        ("crwal", "did you mean 'crawl'"),
        ("example.org", "celeriac crawl example.org"),
        ("status", "NAME"),
        ("status x", "holds no crawls"),
        ("wait x --timeout soon", "--timeout"),
        ("failures x --json --csv", "not both"),
        ("worker --detach", "celery -A celeriac"),
        ("worker -P eventlet", "threads, prefork or gevent"),
        ("beat --checkpoint-interval 1", "--checkpoints"),
        ("list --redis redis://127.0.0.1:1/zero", "a number"),
        ("demo --serve --delay 0", "--port"),
    ],
)
def test_a_mistaken_command_leaves_nothing(bare, tmp_path, words, said):
    ran = bare(*words.split(), status=2)
    assert said in ran.err
    assert ran.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_redis_that_is_down_is_named_without_its_password(bare):
    ran = bare("list", "--redis", f"redis://:secret@127.0.0.1:{free_port()}", status=1)
    assert "cannot use Redis" in ran.err
    assert "secret" not in ran.err


def test_a_missing_server_or_browser_is_reported_with_its_installation(bare, site, monkeypatch, tmp_path):
    web = site()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert " install " in bare("crawl", web.url, status=1).err
    assert " install " in bare("crawl", web.url, "--fetcher", "browser", status=2).err
    assert not list(tmp_path.iterdir())


def test_the_help_of_crawl_begins_with_the_common_options_and_lists_each_once(bare):
    shown = bare("crawl", "--help").out
    assert shown.partition("Common:\n")[2].split()[:2] == ["-o,", "--output"]
    assert (shown.index("Common:") < shown.index("What:"), shown.count("\n  --delay ")) == (True, 1)


def test_every_command_has_its_help(bare):
    commands = [line.split()[0] for line in bare("--help").out.partition("Crawl:")[2].splitlines() if line[:2] == "  "]
    assert {"crawl", "status", "worker"} <= set(commands)
    for command in commands:
        assert bare(command, "--help").out.startswith(f"Usage: celeriac {command}")
