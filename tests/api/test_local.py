"""`celeriac.local()`, and what importing the package leaves alone. Each runs as a program of its own."""

import sys

import psutil

from tests.support.sites import html, pages


def run(shell, program, *args):
    shell.write("program.py", program)
    return shell.run("program.py", *args, command=sys.executable).records


LOCAL = """
import json, sys, psutil, celeriac

class Titles(celeriac.Spider):
    def extract(self, response):
        yield {"title": response.css("title::text").get()}

def refusal(call):
    try:
        call()
    except celeriac.Error as error:
        return f"{type(error).__name__}: {error}"

options = {"delay": 0, "allow_network": "127.0.0.0/8"}
try:
    with celeriac.local("data", spiders="extra.py", concurrency=2) as client:
        print(json.dumps([list(client.crawl(sys.argv[1], spider=one, **options).items()) for one in (Titles, "Extra")]))
        class Titles(celeriac.Spider): ...
        print(json.dumps([refusal(lambda: client.crawl(sys.argv[1], spider=one)) for one in (Titles, "Titels")]))
        crawl = client.crawl(sys.argv[1], name="unfinished", persistent=True, **options)
        next(crawl.items())
        print(json.dumps([child.pid for child in psutil.Process().children(recursive=True)]))
        raise KeyError
except KeyError:
    print(json.dumps(refusal(crawl.status)))
with celeriac.local("data", concurrency=2) as client:
    crawl = client.get("unfinished")
    print(json.dumps([crawl.status().state, [item["title"] for item in crawl.items(follow=False)]]))
"""
EXTRA = """
import celeriac

class Extra(celeriac.Spider):
    def extract(self, response):
        yield {"extra": True}
"""


def test_local_runs_the_programs_spiders_keeps_its_data_and_leaves_no_process(shell, site):
    shell.write("extra.py", EXTRA)
    items, refusals, children, afterwards, later = run(shell, LOCAL, site({"/": html("Home")}).url)
    assert items == [[{"title": "Home"}], [{"extra": True}]]
    assert "another class called 'Titles'" in refusals[0]
    assert "did you mean 'Titles'" in refusals[1]
    assert children
    assert not any(map(psutil.pid_exists, children))
    assert afterwards.startswith("Unavailable")
    assert later == ["paused", ["Home"]]


HOST = """
import json, logging, os, signal, sys, threading, celery

host = celery.Celery("host", broker="memory://")
host.finalize()

def surroundings():
    return {
        "app": celery.current_app.main,
        "broker": host.conf.broker_url,
        "tasks": sorted(host.tasks) + sorted(celery.Celery(set_as_current=False).tasks),
        "logging": repr((logging.root.level, logging.root.handlers, logging.getLoggerClass())),
        "signals": [repr(signal.getsignal(number)) for number in signal.valid_signals()],
        "threads": threading.active_count(),
        "environment": dict(os.environ),
        "streams": repr((sys.stdout, sys.stderr, sys.excepthook)),
    }

print(json.dumps(surroundings()))
import celeriac
print(json.dumps([name for name in sys.modules if name.startswith(("celeriac.", "pydantic", "redis", "requests"))]))
from celeriac import *
with local(concurrency=2) as client:
    print(len(list(client.crawl(sys.argv[1], delay=0, allow_network="127.0.0.0/8").items())))
print(json.dumps(surroundings()))
"""


def test_the_hosts_celery_app_logging_and_signal_handlers_are_left_alone(shell, site):
    before, imported, items, after = run(shell, HOST, site(pages(3)).url)
    assert (imported, items) == ([], 3)
    assert before == after
    assert [path.name for path in shell.folder.iterdir()] == ["program.py"]
