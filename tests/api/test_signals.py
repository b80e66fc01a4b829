"""All 13 signals, heard in a real worker."""

import signal
from collections import Counter

import pytest

import celeriac
from celeriac.crawler.signals import _Signal
from tests.support.fleets import json_lines
from tests.support.sites import Answer, html

LISTENER = """
import json, sys
import celeriac
from celeriac import signals

def choose(item, spider):
    if item["title"] == "Poison":
        raise KeyError("poison")
    return None if item["title"] == "Dull" else item

class Heard(celeriac.Spider):
    pipelines = [choose]

def short(value):
    if isinstance(value, dict):
        return value["title"]
    if isinstance(value, celeriac.Request):
        return value.url.rpartition("/")[2]
    if isinstance(value, celeriac.Response):
        return value.status
    return value if value is None or isinstance(value, str) else type(value).__name__

def listen(name):
    @getattr(signals, name).connect
    def hear(sender, **kwargs):
        with open("heard.jsonl", "a") as log:
            log.write(json.dumps([name, short(sender), {key: short(one) for key, one in kwargs.items()}]) + "\\n")

for name in signals.__all__:
    listen(name)
    getattr(signals, name).connect(lambda sender, **kwargs: 1 / 0)
    getattr(signals, name).connect(lambda sender, **kwargs: sys.exit(1))

@signals.spider_idle.connect
def once_more(spider, **kwargs):
    if spider.first_time("idle"):
        spider.crawl.add(spider.args["extra"])
"""


def test_every_signal_is_heard_as_often_as_it_happens_and_a_broken_receiver_harms_nothing(fleet, site):
    home = html("Home", "/", "/dull", "/poison", "/gone", "/huge", "/out")
    web = site({"/": home, "/dull": html("Dull"), "/poison": html("Poison"), "/huge": Answer("x" * 5000)})
    web.routes["/extra"] = html("Extra")
    worker = fleet.worker("--spiders", fleet.shell.write("listener.py", LISTENER))
    crawl = fleet.crawl(web.url, spider="Heard", args={"extra": web.url + "extra"}, max_bytes=4000, exclude="out$")
    assert [item["title"] for item in fleet.finish(crawl)] == ["Home", "Extra"]
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0

    heard = json_lines((fleet.shell.folder / "heard.jsonl").read_text())
    assert {name for name, _, _ in heard} == set(celeriac.signals.__all__)
    assert all(sender == ("w1@test" if name.startswith("engine") else "Heard") for name, sender, _ in heard)
    answers = {"": 200, "dull": 200, "poison": 200, "gone": 404, "extra": 200}
    expected = [
        *((name, {}) for name in ("engine_started", "engine_stopped", "spider_opened", "spider_idle", "spider_idle")),
        ("spider_closed", {"reason": "finished"}),
        ("spider_error", {"error": "KeyError", "request": "poison", "response": None}),
        *(("request_scheduled", {"request": path}) for path in (*answers, "huge")),
        ("request_dropped", {"request": "", "reason": "seen"}),
        ("request_dropped", {"request": "out", "reason": "scope"}),
        ("request_error", {"request": "huge", "error": "FetchError", "reason": "too-large"}),
        *(("response_received", {"request": path, "response": status}) for path, status in answers.items()),
        *(("item_scraped", {"item": title}) for title in ("Home", "Extra")),
        ("item_dropped", {"item": "Dull", "reason": "choose"}),
        ("item_error", {"item": "Poison", "error": "KeyError"}),
    ]
    assert Counter((name, *sorted(fields.items())) for name, _, fields in heard) == Counter(
        (name, *sorted(fields.items())) for name, fields in expected
    )
    assert "signal=item_scraped" in worker.log


def test_a_receiver_may_listen_to_one_spider_and_leave():
    class One(celeriac.Spider): ...

    class Child(One): ...

    event, heard = _Signal("event"), []
    receiver = event.connect(lambda sender, **kwargs: heard.append(type(sender)), sender=One)
    for kind in (One, Child, celeriac.Spider):
        event.emit(kind())
    event.disconnect(receiver)
    event.emit(One())
    assert heard == [One, Child]


async def never_awaited(sender, **kwargs): ...


@pytest.mark.parametrize("receiver", [lambda sender, item: None, never_awaited])
def test_a_receiver_of_the_wrong_shape_is_refused(receiver):
    with pytest.raises(celeriac.BadInput, match=r"\(sender, \*\*kwargs\)"):
        celeriac.signals.item_scraped.connect(receiver)
