"""What holds on a single server holds for a crawl that is spread over a cluster."""

import itertools
import json
import threading
from contextlib import closing

import pytest
from prometheus_client import generate_latest

import celeriac
from celeriac.crawler.checkpoints.folder import Checkpoints
from celeriac.crawler.frontier.client import RedisClient
from celeriac.dashboards.board import Board
from celeriac.dashboards.web.metrics import FleetCollector
from tests.fleet.checks import held
from tests.support.fleets import PATIENCE, Redis, until
from tests.support.sites import Answer, html, in_turn, moved, pages, plain


def urls_of(items):
    return sorted(item["url"] for item in items)


def visits(sites):
    return sum(len(web.visits) for web in sites)


def on_two_shards(cluster, site):
    """Returns two empty sites whose domains are on different shards, neither of them the home shard."""
    with closing(RedisClient(cluster.redis.url)) as redis:
        by_shard = {}
        while len(by_shard.keys() - {0}) < 2:
            web = site()
            by_shard[redis.shard_of(web.host).number] = web
    return [web for number, web in by_shard.items() if number]


def test_a_crawl_is_spread_stays_polite_and_leaves_nothing(cluster, linked):
    sites, urls = linked(40, 4)
    crawl = cluster.crawl(sites[0].url, scope="any", delay=0.1)
    assert urls_of(items := cluster.finish(crawl)) == urls
    assert list(crawl.items(after=100)) == items[100:]
    status = crawl.status()
    assert (status.reason, status.pages, status.stats.items_scraped, status.queued) == ("finished", 160, 160, 0)
    assert {each.domain: each.requests for each in crawl.domains()} == {web.host: 4 for web in sites}
    assert min(b.at - a.at for web in sites for a, b in itertools.pairwise(web.everything)) > 0.05
    assert all(node.client.keys(f"*{crawl.id}:domains") for node in cluster.redis.nodes)
    assert {crawl.explain(url).outcome for url in urls[::10]} == {"stored"}
    crawl.delete()
    until(lambda: not cluster.redis.keys(f"*{crawl.id}*"), "its keys to go")


def test_a_crawl_expires_on_every_shard(cluster, linked):
    crawl = cluster.crawl(linked(12, 1)[0][0].url, scope="any", keep=2)
    until(lambda: cluster.redis.keys(f"*{crawl.id}:outbox*"), "it to spread")
    until(lambda: not cluster.redis.keys(f"*{crawl.id}*"), "its keys to go")


@pytest.mark.parametrize(("budget", "most"), [("pages", 77), ("pages", 3), ("requests", 50)])
def test_a_budget_is_exact(cluster, linked, budget, most):
    sites, _ = linked(20, 12)
    crawl = cluster.crawl([web.url for web in sites[:5]], scope="any", **{f"max_{budget}": most})
    assert len(set(urls_of(cluster.finish(crawl)))) == visits(sites) == most
    assert crawl.status().reason == f"max-{budget}"
    crawl.resume()
    assert crawl.status().state == "stopped"


def test_requests_in_flight_are_bounded_over_all_shards(cluster, site):
    lock, busy = threading.Lock(), [0]

    def slow(visit):
        with lock:
            busy.append(busy[-1] + 1)
        threading.Event().wait(0.05)
        with lock:
            busy.append(busy[-1] - 1)
        return html("Slow")

    crawl = cluster.crawl([site({"/": slow}).url for _ in range(12)], max_in_flight=2, ignore_robots=True)
    assert len(cluster.finish(crawl)) == 12
    assert max(busy) <= 2


def test_pause_stop_and_resume_reach_every_shard(cluster, linked):
    sites, urls = linked(12, 15)
    crawl = cluster.crawl([web.url for web in sites], scope="any", delay=0.2)
    until(lambda: visits(sites) > 12, "a start")
    crawl.pause()
    until(lambda: not any(crawl.status().backlog.values()), "its batches to end")
    assert crawl.status().pages == (before := visits(sites)) < len(urls)
    crawl.stop()
    assert (crawl.wait(PATIENCE).reason, visits(sites)) == ("requested", before)
    crawl.resume()
    assert urls_of(cluster.finish(crawl)) == urls
    assert visits(sites) == len(urls)


def test_a_persistent_crawl_goes_idle_and_takes_more_seeds(cluster, site):
    one, two = on_two_shards(cluster, site)
    one.routes, two.routes = pages(3), pages(2)
    crawl = cluster.crawl(one.url, persistent=True)
    until(lambda: crawl.status().state == "idle")
    assert crawl.status().pages == 3
    crawl.add(two.url)
    until(lambda: (status := crawl.status()).state == "idle" and status.pages == 5)
    crawl.stop()
    assert len(cluster.finish(crawl)) == 5


def test_failures_are_listed_explained_and_retried(cluster, site):
    one, two = on_two_shards(cluster, site)
    one.routes = {"/": html("One", two.url + "flaky", "/deep"), "/deep": html("Deep", two.url + "too-deep")}
    two.routes = {"/flaky": in_turn(Answer(status=404), html("Mended"))}
    crawl = cluster.crawl(one.url, scope="any", max_depth=1)
    assert len(cluster.finish(crawl)) == 2
    assert [(each.url, each.reason) for each in crawl.failures()] == [(two.url + "flaky", "http-status")]
    assert [crawl.explain(two.url + path).reason for path in ("flaky", "too-deep")] == ["http-status", "depth"]
    assert crawl.retry() == 1
    assert [item["title"] for item in cluster.finish(crawl)][2:] == ["Mended"]
    assert crawl.status().failed == {}


def test_a_broken_link_names_its_referrers_on_other_shards(cluster, site):
    one, two = on_two_shards(cluster, site)
    one.routes = {"/": html("One", two.url + "missing")}
    cluster.finish(crawl := cluster.crawl(one.url, check_links=True))
    assert [(each.url, each.referrers) for each in crawl.failures()] == [(two.url + "missing", [one.url])]


def test_a_seed_that_redirects_widens_the_scope_and_a_warning_comes_home(cluster, site):
    one, two = on_two_shards(cluster, site)
    one.routes, two.routes = {"/": moved(two.url)}, pages(15)
    assert urls_of(cluster.finish(cluster.crawl(one.url))) == sorted(two.origin + path for path in two.routes)
    one.routes = {"/": html("Shut", "/a", extra='<meta name="robots" content="nofollow">')}
    cluster.finish(crawl := cluster.crawl(one.url))
    assert crawl.status().warning_kinds == ["not-followed"]


def test_a_robots_txt_that_redirects_passes_its_targets_own_gate(cluster, site):
    one, two = on_two_shards(cluster, site)
    one.routes = {"/robots.txt": moved(two.url + "rules"), "/": html("One", "/private")}
    two.routes = pages(6) | {"/rules": plain("User-agent: *\nDisallow: /private")}
    assert len(cluster.finish(cluster.crawl([one.url, two.url], delay=0.3))) == 7
    assert min(b.at - a.at for a, b in itertools.pairwise(two.everything)) > 0.15


def test_changed_only_remembers_on_every_shard(cluster, linked):
    sites, urls = linked(12, 3)

    def night():
        items = cluster.finish(cluster.crawl(sites[0].url, scope="any", changed_only=True, name="nightly"))
        return {item["url"]: item["change"] for item in items}

    assert night() == dict.fromkeys(urls, "new")
    for web in sites[:6]:
        web.routes["/n/1"] = html("Edited")
        del web.routes["/n/2"]
    changes = {"n/1": "changed", "n/2": "gone"}
    assert night() == {web.url + path: change for web in sites[:6] for path, change in changes.items()}
    assert night() == {}
    cluster.shell.run("delete", "nightly")
    assert cluster.redis.keys("*memory:nightly") == []


def test_an_error_on_one_shard_stops_the_whole_crawl(cluster, site):
    one, _ = on_two_shards(cluster, site)
    with Redis() as gone:
        proxy = f"http://127.0.0.1:{gone.port}"
    status = cluster.crawl(one.url, proxy=proxy, breaker_cooldown=0.05).wait(PATIENCE)
    assert (status.reason, status.queued) == ("error", 1)
    assert "proxy" in status.error


@pytest.mark.parametrize("source", ["a single server", "the cluster"])
def test_a_checkpoint_of_a_live_crawl_restores_onto_the_cluster(cluster, fleet, linked, tmp_path, source):
    first, release = (fleet if source == "a single server" else cluster), threading.Event()
    sites, urls = linked(16, 12)
    sites[0].routes["/n/1"] = held(sites[0].routes["/n/1"], release)
    sites[1].routes["/n/2"] = Answer(status=404)
    if first is fleet:
        fleet.worker()
    crawl = first.crawl(sites[0].url, scope="any", delay=0.1, timeout=80, changed_only=True, name=source)
    until(lambda: crawl.status().pages > 40 and crawl.status().failed, "a good start")
    with closing(RedisClient(first.redis.url)) as redis:
        Checkpoints(str(tmp_path / "saved")).save(redis, crawl)
    crawl.delete(keep_checkpoints=True)
    release.set()
    restored = cluster.client.restore(source, tmp_path / "saved")
    assert urls_of(cluster.finish(restored)) == [url for url in urls if url != sites[1].url + "n/2"]
    status = restored.status()
    assert (status.pages, status.queued, status.failed) == (len(urls) - 1, 0, {"http-status": 1})
    assert restored.explain(sites[1].url + "n/2").reason == "http-status"
    assert cluster.finish(cluster.crawl(sites[0].url, scope="any", changed_only=True, name=source)) == []


def test_the_command_line_and_the_dashboards_see_the_whole_crawl(cluster, linked):
    sites, urls = linked(12, 2)
    everywhere = "--scope", "any", "--allow-network", "127.0.0.0/8"
    assert urls_of(cluster.shell.crawl(sites[0].url, *everywhere, "--name", "whole").records) == urls
    assert len(cluster.shell.ask("domains", "whole")) == 12
    assert len(json.loads(cluster.shell.run("fleet", "--json").out)["workers"]) == 2
    with closing(RedisClient(cluster.redis.url)) as redis:
        [snapshot] = (board := Board(redis)).crawls("whole").crawls
        assert (snapshot.status.pages, len(board.watch(snapshot.status.id).items.get())) == (24, 10)
        assert 'celeriac_pages_total{crawl="whole"} 24.0' in generate_latest(FleetCollector(redis)).decode()


def test_a_url_of_the_wrong_kind_is_told_so(cluster):
    node, broker = cluster.redis.nodes[0].url, cluster.redis.broker.url
    for url, advice in [
        (node, r"redis\+cluster://"),
        (broker.replace("redis:", "redis+cluster:"), "is no cluster"),
    ]:
        with celeriac.connect(url) as client, pytest.raises(celeriac.Error, match=advice):
            client.crawl("http://example.org/")
    crawl = cluster.crawl(persistent=True)
    with celeriac.connect(cluster.redis.url + "?shards=24") as client, pytest.raises(celeriac.Error, match="shards=12"):
        client.get(crawl.name)
    crawl.delete()
    assert (
        "--broker" in cluster.shell.run("-u", "CELERIAC_BROKER_URL", "celeriac", "worker", command="env", status=2).err
    )
