"""Hooks that never return. Each costs a time-out, so all the crawls of a pool start together."""

import pytest

from tests.support.fleets import new_fleet, until
from tests.support.sites import Site, html, pages

SPIDER = """
import pathlib, socket, threading, time
import celeriac

def spin():
    while True:
        pass

def read():
    ours, theirs = socket.socketpair()
    ours.recv(1)

def wake_late(spider):
    try:
        time.sleep(3)
    except BaseException:
        pass
    try:
        spider.state["late"] = True
    finally:
        pathlib.Path("woke").touch()

WAYS = {"sleep": lambda: time.sleep(10**6), "lock": lambda: threading.Event().wait(), "read": read, "spin": spin}

def hang_in(hook, spider, url="/n/3"):
    if spider.args["hook"] == hook and url.endswith("/n/3"):
        pathlib.Path(f"hanging-{spider.crawl.name}").touch()
        wake_late(spider) if spider.args["way"] == "late" else WAYS[spider.args["way"]]()

def middleware(request, send, spider):
    hang_in("before_send", spider, request.url)
    response = send(request)
    hang_in("after_send", spider, request.url)
    return response

def pipeline(item, spider):
    hang_in("pipeline", spider, item["url"])
    return item

class Hanging(celeriac.Spider):
    name = "hanging"
    middlewares = [middleware]
    pipelines = [pipeline]

    def __init__(self):
        hang_in("init", self)

    def open(self):
        hang_in("open", self)
        return self.seeds

    def check_url(self, url):
        hang_in("check_url", self, url.removesuffix("/more") if url.endswith("/more") else "")
        return not url.endswith("/more")

    def check_headers(self, url, status, headers):
        hang_in("check_headers", self, url)
        return True

    def extract(self, response):
        hang_in("extract", self, response.url)
        yield {"url": response.url, "late": self.state.get("late")}

    def session(self):
        session = super().session()
        session.auth = lambda request: hang_in("auth", self, request.url) or request
        return session

    def store(self, items):
        hang_in("store", self)

    def close(self, reason):
        hang_in("close", self)

@celeriac.signals.response_received.connect
def received(sender, response, **kwargs):
    if isinstance(sender, Hanging):
        hang_in("receiver", sender, response.url)
"""

PAGE_HOOKS = ("before_send", "after_send", "check_headers", "receiver", "auth", "check_url", "pipeline")
CASES = [*((hook, "sleep") for hook in PAGE_HOOKS), *(("extract", way) for way in ("sleep", "lock", "read", "spin"))]


def start(fleet, web, hook, way="sleep", **options):
    return fleet.crawl(web.url, spider="hanging", args={"hook": hook, "way": way}, **options)


def hanging_worker(fleet, *args):
    return fleet.worker("--spiders", fleet.shell.write("hanging.py", SPIDER), *args)


def wait_until_it_hangs(fleet, crawl):
    until((fleet.shell.folder / f"hanging-{crawl.name}").exists, "the hook to hang")


@pytest.mark.parametrize("pool", ["threads", "prefork", "gevent"])
def test_a_hook_that_hangs_fails_its_page_alone(pool, fleet, site):
    worker = hanging_worker(fleet, "--pool", pool, "--concurrency", 4 if pool == "prefork" else 12)
    cases = CASES if pool == "threads" else CASES[-2:] + CASES[1:3]
    sites = {case: site(pages(6) | {"/n/3": html("N3", "/n/3/more")}) for case in cases}
    crawls = {case: start(fleet, web, *case, hook_timeout=1.5) for case, web in sites.items()}
    for case, crawl in crawls.items():
        web = sites[case]
        urls = sorted(item["url"] for item in fleet.finish(crawl))
        assert urls == sorted(web.origin + path for path in web.routes if path != "/n/3"), case
        [failure] = crawl.failures()
        assert failure.reason == "spider-error"
        assert "after 1.5 s" in failure.error
        assert "(hanging.py, line" in failure.error
        assert web.paths.count("/n/4") == 1
    worker.popen.terminate()
    assert worker.wait() == 0


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with new_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        hanging_worker(fleet, "--concurrency", 8)
        web = Site(pages(6))
        slow = Site({"/": html("Slow", after=2)})
        crawls = {hook: start(fleet, web, hook, hook_timeout=0.2) for hook in ("init", "open")}
        crawls |= {hook: start(fleet, web, hook, hook_timeout=1) for hook in ("store", "close")}
        crawls["late"] = start(fleet, web, "extract", "late", hook_timeout=1)
        crawls["slow server"] = start(fleet, slow, "none", hook_timeout=1)
        yield fleet, crawls
        web.close()
        slow.close()


@pytest.mark.parametrize(
    ("hook", "reason"), [("init", "error"), ("open", "error"), ("store", "error"), ("close", "finished")]
)
def test_a_hook_of_the_whole_crawl_that_hangs_is_its_error(running, hook, reason):
    status = running[1][hook].wait(90)
    assert status.reason == reason
    assert "--hook-timeout (hanging.py, line" in status.error


def test_the_wait_for_a_server_is_not_a_middlewares_time(running):
    fleet, crawls = running
    assert len(fleet.finish(crawls["slow server"])) == 1


def test_a_hook_that_wakes_late_changes_nothing(running):
    fleet, crawls = running
    assert len(fleet.finish(crawls["late"])) == 5
    until((fleet.shell.folder / "woke").exists, "the hook to wake")
    assert not [key for key in fleet.redis.client.keys(f"*{crawls['late'].id}*") if key.endswith(b"state")]


@pytest.mark.parametrize("pool", ["threads", "prefork"])
def test_hooks_that_hang_hold_up_no_other_crawl_no_stop_and_no_shutdown(pool, fleet, site):
    worker = hanging_worker(fleet, "--pool", pool, "--concurrency", 1)
    stopped, deleted, left = crawls = [start(fleet, site(pages(6)), hook) for hook in ("extract", "open", "pipeline")]
    for crawl in crawls:
        wait_until_it_hangs(fleet, crawl)
    assert len(fleet.finish(fleet.crawl(site(pages(6)).url))) == 6
    deleted.delete()
    stopped.stop()
    status = stopped.wait(90)
    assert (status.reason, list(stopped.failures())) == ("requested", [])
    assert status.pages < 6
    worker.popen.terminate()
    assert worker.wait() == 0
    assert not list(left.failures())
