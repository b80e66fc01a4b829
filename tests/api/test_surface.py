"""What is exported can never be taken back, so a change here must be meant."""

import inspect
import re
import sys
from typing import get_args, get_type_hints

import pytest

import celeriac
from celeriac.settings.keywords import Keywords
from celeriac.settings.spec import Spec

MODULES = {
    "celeriac": """BadInput Client Crawl CrawlWarning DomainStatus DropItem Error Explanation Failure FetchError
        Fetcher FetcherSetup Fleet Guard Items LimitedAdapter Limiter LogObserver NotFound RateLimited Request Response
        Retry Schedule Send Sink Snapshot Spider Status Terms Timeout Trimmed Unavailable __version__ app connect
        crawl_task local pipelines register_fetcher register_sink signals testing""",
    "pipelines": "Pipeline drop_repeats require validate",
    "signals": """engine_started engine_stopped item_dropped item_error item_scraped request_dropped request_error
        request_scheduled response_received spider_closed spider_error spider_idle spider_opened""",
    "testing": "response",
}
MEMBERS = {
    celeriac.Client: "close crawl fleet get limiter list restore schedules unschedule",
    celeriac.Crawl: """add delete domains explain export failures items pause resume retry status stop telemetry wait
        watch""",
    celeriac.Request: """actions body callback cb_kwargs cookies errback fetcher headers jar meta method priority
        proxy unique url""",
    celeriac.Response: """cb_kwargs content content_type cookies css download encoding follow follow_all json links
        meta metadata scanned selector submit text title urljoin xpath""",
    celeriac.Spider: """args check_headers check_url close crawl extract find_links first_time logger middlewares name
        on_error open options parse pipelines seeds session state store""",
    celeriac.Items: "close",
}


@pytest.mark.parametrize("name", MODULES)
def test_exported_names(name):
    module = celeriac if name == "celeriac" else getattr(celeriac, name)
    assert sorted(module.__all__) == MODULES[name].split()
    assert all(hasattr(module, each) for each in module.__all__)


@pytest.mark.parametrize("kind", MEMBERS)
def test_public_members(kind):
    assert [name for name in dir(kind) if not name.startswith("_")] == MEMBERS[kind].split()


def test_every_exported_error_is_a_celeriac_error():
    classes = [each for name in celeriac.__all__ if isinstance(each := getattr(celeriac, name), type)]
    assert {issubclass(each, celeriac.Error) for each in classes if issubclass(each, Exception)} == {True}


def test_follow_takes_what_a_request_does():
    request, follow = map(inspect.signature, (celeriac.Request.__init__, celeriac.Response.follow))
    assert [(each.name, each.kind, each.default) for each in request.parameters.values()][2:] == [
        (each.name, each.kind, each.default) for each in follow.parameters.values()
    ][2:]


def test_the_keywords_are_the_specs_options():
    hints = get_type_hints(Keywords)
    assert hints.keys() == Spec.model_fields.keys() - {"spider", "arg"}
    for name, hint in hints.items():
        own = Spec.model_fields[name].annotation
        assert (type(None) in get_args(hint)) == (type(None) in get_args(own)), name
        if own in (bool, int, str) or "Literal" in str(hint):
            assert hint == own, name


USER = """
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import celeriac
from celeriac import Request, Response, pipelines, signals

def sign(request: Request, send: celeriac.Send, spider: "Shop") -> Response:
    request.headers["X-Key"] = spider.args["key"]
    return send(request)

class Shop(celeriac.Spider):
    name = "shop"
    seeds = ["https://shop.example/"]
    options = {"delay": 0.5, "scope": "domain"}
    middlewares = [sign]
    pipelines = [pipelines.require("name"), lambda item, spider: item]

    def open(self) -> Iterator[Request]:
        yield Request(self.seeds[0], self.parse, json={"a": 1})

    def parse(self, response: Response) -> Iterator[Request | dict[str, Any]]:
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, callback=self.parse, meta={"from": response.url})
        self.state["last"] = response.url
        self.crawl.stop()

    def check_headers(self, url: str, status: int, headers: Mapping[str, str]) -> bool:
        return status == 200

    def on_error(self, failure: celeriac.Failure) -> Iterator[dict[str, Any]]:
        yield {"status": failure.status}

    def store(self, items: dict[str, dict[str, Any]]) -> None:
        self.logger.info("%d", len(items))

@signals.item_scraped.connect
def count(sender: Shop, **kwargs: Any) -> None: ...

with celeriac.local(spiders=[Shop]) as client:
    crawl = client.crawl(Request("https://shop.example/"), spider=Shop, max_depth=2, keep=timedelta(1))
    scraped: int = crawl.wait(timeout=60).stats.items_scraped
    titles: list[str] = [item["title"] for item in crawl.items()]
    items: celeriac.Items = crawl.items()
    domains: list[celeriac.DomainStatus] = crawl.domains()
    why: celeriac.Explanation = crawl.explain("https://shop.example/")
    fleet: celeriac.Fleet = client.fleet()
    adapter = celeriac.LimitedAdapter(client.limiter(delay=1))
    page = celeriac.testing.response("https://shop.example/", "<p>")

def guard_of(setup: celeriac.FetcherSetup) -> celeriac.Guard:
    return setup.guard

def short(request: Request) -> Response:
    return page

class Wrong(celeriac.Spider):
    middlewares = [short]  # list-item
    def check_url(self, url: int) -> bool:  # override
        return True
    def parse(self, response: Response) -> Iterator[Request]:
        yield response.follow(response.css("a::attr(href)").get())  # arg-type
        yield Request(response.url, priority="high")  # arg-type
        response.status_code  # attr-defined
        self.crawl.halt()  # attr-defined

client.crawl("https://shop.example/", max_dept=2)  # call-overload
client.crawl("https://shop.example/", scope="site")  # call-overload
crawl.status().stats.items  # attr-defined
celeriac.Spyder  # attr-defined
signals.item_scrapped  # attr-defined
"""


def test_strict_mypy_objects_to_the_wrong_lines_of_a_users_program_and_no_others(shell, pytestconfig):
    shell.write("user.py", USER)
    cache = pytestconfig.rootpath / ".mypy_cache" / "user"
    # mypy cannot follow an editable install's import hook. These two make it read the source as it would a wheel.
    shell.env["MYPYPATH"] = str(pytestconfig.rootpath / "src")
    options = "--strict", "--follow-imports", "silent", "--cache-dir", cache
    ran = shell.run("-m", "mypy", *options, "user.py", command=sys.executable, status=1, timeout=230)
    marked = [(f"user.py:{n}", line.split("# ")[1]) for n, line in enumerate(USER.split("\n"), 1) if "# " in line]
    errors = re.findall(r"^(\S+): error: .*\[([\w-]+)\]$", ran.out, re.MULTILINE)
    assert list(dict.fromkeys(errors)) == marked, ran.out
