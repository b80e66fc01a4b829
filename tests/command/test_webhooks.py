import base64
import hmac
import json
from contextlib import closing

import pytest

from celeriac.crawler.frontier import keys
from celeriac.crawler.frontier.client import RedisClient
from celeriac.crawler.reports.webhooks import webhook_warnings
from celeriac.crawler.worker.webhooks import GIVE_UP_AFTER, LONGEST_WAIT, Outcome, next_wait
from tests.command.support import LOOPBACK, Held
from tests.support.fleets import PATIENCE, until
from tests.support.sites import Answer, in_turn, moved, pages

KEY = b"twenty-four bytes of key"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


def is_signed(visit):
    signed = f"{visit.headers['webhook-id']}.{visit.headers['webhook-timestamp']}.".encode() + visit.body
    return visit.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()


def test_a_webhook_is_signed_and_its_status_warns_until_it_arrives(command, shared, site, name):
    states, answer = set(), Answer(status=500)

    def receive(visit):
        states.add(shared.client.get(name).status().state)
        return answer

    receiver = site({"/hook?token=t0ken": receive})
    url = receiver.origin.replace("//", "//me:p%40ss@") + "/hook?token=t0ken"
    flags = "--webhook", url, "--webhook-secret", SECRET, "--header", "X-Key: for-the-site", *LOOPBACK
    shown = command.crawl(site(pages(3)).url, "--name", name, *flags).err + command("status", name).out
    assert shown.count("webhook: it has not arrived: the receiver answered 500") == 2
    assert not any(word in shown for word in (SECRET[6:], "t0ken", "p%40ss"))
    answer = Answer(status=204)
    until(lambda: not command.status(name)["warnings"])
    first, *_, second = receiver.visits
    assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
    assert (is_signed(first), is_signed(second), states) == (True, True, {"stopped"})
    assert (first.method, first.headers["Content-Type"], first.headers["X-Key"]) == ("POST", "application/json", None)
    assert first.headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()
    event = json.loads(first.body)
    assert event == {
        "type": "crawl.stopped",
        "data": command.status(name) | {"finished_at": event["data"]["finished_at"]},
    }


def test_each_stop_has_a_webhook_of_its_own_which_outlives_the_crawl(shared, site):
    receiver = site({"/": in_turn(Answer(), moved("/elsewhere"), Answer())})
    crawl = shared.crawl(site(pages(1)).url, persistent=True, webhook=receiver.url)
    for _ in range(2):
        crawl.resume()
        crawl.stop()
        crawl.wait(PATIENCE)
    crawl.delete()
    until(lambda: len(receiver.visits) == 3)
    assert len({visit.headers["webhook-id"] for visit in receiver.visits}) == 2
    assert {(visit.path, visit.headers["webhook-signature"]) for visit in receiver.visits} == {("/", None)}


def test_the_guard_keeps_a_webhook_from_a_private_address(command, site, name):
    web, receiver = site(pages(1) | {"/hook": Answer(status=410)}), site()
    said = command.crawl(web.url, "--webhook", receiver.url, "--fail-on", "webhook", status=3).err
    assert "so it needs --allow-network" in said
    assert "never arrived, and was given up: the receiver has a private address" in said
    assert not receiver.everything
    # A seed that was typed opens its own origin.
    assert "given up: the receiver answered 410" in command.crawl(web.url, "--webhook", web.url + "hook").err


def test_a_webhook_is_not_sent_unsigned_when_the_worker_lacks_the_secret(command, site):
    receiver = site()
    said = command.crawl(site(pages(1)).url, "--webhook", receiver.url, "--webhook-secret", "${LOST}", *LOOPBACK).err
    assert "set CELERIAC_SECRET_LOST" in said
    assert not receiver.everything


def test_a_webhook_survives_its_worker(fleet, site):
    receiver = site({"/": (held := Held(Answer()))})
    fleet.shell.env["CELERIAC_SECRET_HOOK"] = SECRET
    first = fleet.worker()
    crawl = fleet.crawl(site(pages(1)).url, webhook=receiver.url, webhook_secret="${HOOK}")
    held.wait()
    first.kill()
    held.let_go()
    [queued] = fleet.redis.client.zrange(keys.WEBHOOKS, 0, -1)
    fleet.redis.client.zadd(keys.WEBHOOKS, {queued: 0})  # in place of waiting for the lease's end
    fleet.worker()
    until(lambda: not fleet.redis.client.keys("celeriac:webhook*"))
    assert [(visit.headers["webhook-id"], is_signed(visit)) for visit in receiver.visits] == [
        (queued.decode(), True)
    ] * 2
    assert not crawl.status().warnings


@pytest.mark.long
def test_a_private_fleet_stays_up_for_its_webhook(shell, site):
    receiver = site({"/": in_turn(Answer(status=503), Answer())})
    ran = shell.crawl(site(pages(1)).url, "--webhook", receiver.url, "--concurrency", 1, *LOOPBACK)
    assert [visit.status for visit in receiver.visits] == [503, 200]
    assert "warning" not in ran.err


def test_one_that_no_worker_has_sent_is_a_warning_too(shared):
    with closing(RedisClient(shared.redis.url)) as redis:
        [warning] = webhook_warnings(redis, {"state": "stopped", "webhook": {"next_try": redis.now() - 60_000}})
    assert "no worker has sent it" in warning.detail


def test_the_waits_grow_until_it_is_given_up():
    age, waits = 0, []
    while wait := next_wait(Outcome("down"), age):
        waits.append(wait)
        age += wait
    assert (waits[0], max(waits)) == (1, LONGEST_WAIT)
    assert age >= GIVE_UP_AFTER
    assert len(waits) < 45
    assert next_wait(Outcome("busy", asked_wait=90), 0) == 90
    assert next_wait(Outcome(None), 0) is None


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--webhook", "app.example/hunter2"), "--webhook: it must be a URL"),
        (("--webhook", "https://app.example:port/hunter2"), "--webhook: it must be a URL"),
        (("--webhook", "https://app.example/", "--webhook-secret", "hunter2!"), "--webhook-secret: a secret is"),
        (("--webhook", "https://app.example/", "--webhook-secret", ""), "--webhook-secret: a secret is"),
        (("--webhook", "https://app.example/", "--webhook-secret", "${UNSET}"), "set CELERIAC_SECRET_UNSET"),
        (("--webhook-secret", "hunter22"), "--webhook-secret: there is no webhook"),
    ],
)
def test_a_wrong_webhook_is_refused_and_not_repeated(bare, site, flags, said):
    error = bare.crawl((web := site()).url, *flags, status=2).err
    assert said in error
    assert "hunter2" not in error
    assert not web.everything
