"""Redis behind a password, an ACL or TLS, and on a Unix socket; and how many connections a worker opens."""

import threading
from contextlib import closing
from urllib.parse import quote

import pytest
import redis
import trustme

from celeriac.settings.redis_url import read_address
from tests.fleet.checks import assert_whole, held
from tests.support.fleets import Fleet, Redis, until
from tests.support.ports import free_port
from tests.support.sites import pages

PASSWORD = "hush/@hush"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    made, port, login = Redis(requirepass=PASSWORD), free_port(), f":{quote(PASSWORD, safe='')}@"
    made.options |= {"unixsocket": made.folder / "s", "tls-port": port, "tls-auth-clients": "no"}
    made.options |= dict.fromkeys(("tls-cert-file", "tls-key-file"), folder / "server.pem")
    made.urls = {
        "password": f"redis://{login}127.0.0.1:{made.port}/1",
        "tls": f"rediss://{login}127.0.0.1:{port}/2?ssl_ca_certs={folder}/ca.pem",
        "socket": f"unix://{login}{made.folder}/s?db=3",
        "celery's tls": f"rediss://{login}localhost:{port}/4?ssl_cert_reqs=CERT_NONE",
        "celery's socket": f"redis+socket://{login}{made.folder}/s?virtual_host=5",
        "acl": f"redis://crawler:hush@127.0.0.1:{made.port}/6",
    }
    with made:
        with redis.Redis.from_url(made.urls["password"]) as admin:
            admin.execute_command("ACL SETUSER crawler on >hush ~celeriac:* &* +@all -@dangerous")
        yield made


@pytest.mark.parametrize("way", ["tls", "socket", "celery's tls", "acl"])
def test_a_fleet_crawls_and_logs_no_password(server, shell, site, way):
    server.url = server.urls[way]
    with closing((fleet := Fleet(shell, server)).client):
        worker = fleet.worker("--loglevel", "DEBUG")
        ran = shell.crawl(site(pages(5)).url)
    assert len(ran.records) == 5
    assert "hush" not in worker.log + ran.err
    assert "Traceback" not in worker.log


def test_celerys_spelling_of_a_socket_means_the_same(server):
    assert read_address(server.urls["celery's socket"]).options == read_address(server.urls["socket"]).options | {
        "db": 5
    }


@pytest.mark.parametrize(
    ("way", "right", "wrong", "said"),
    [
        ("password", "%2F", "", "password"),
        ("password", "%2F", "/", "percent-encode"),
        ("tls", "?ssl_ca_certs=", "?client_name=", "certificate"),
        ("tls", "127.0.0.1", "localhost", "mismatch"),
        ("celery's tls", "CERT_NONE", "CERT_REQUIRED", "certificate"),
        ("celery's tls", "CERT_NONE", "never", "must be CERT_REQUIRED"),
        ("celery's tls", "rediss:", "redis:", "cannot have 'ssl_cert_reqs'"),
        ("socket", "/s?", "/none?", "No such file"),
    ],
)
def test_a_wrong_url_is_named_without_its_password(server, shell, way, right, wrong, said):
    ran = shell.run("list", "--redis", server.urls[way].replace(right, wrong), status=None)
    assert (ran.status in (1, 2), ran.err.count("\n")) == (True, 1)
    assert said in ran.err
    assert "hush" not in ran.err


def test_a_broker_whose_certificate_is_not_trusted_is_not_used(server, shell):
    broker = server.urls["tls"].partition("?")[0]
    worker = shell.start("worker", "--redis", server.urls["password"], "--broker", broker)
    until(lambda: "certificate verify failed" in worker.log)
    assert "hush" not in worker.log


@pytest.mark.parametrize("pool", ["threads", "gevent"])
def test_a_few_dozen_connections_serve_any_number_of_slots(fleet, site, pool):
    routes, release = pages(150, width=150), threading.Event()
    web = site({path: page if path == "/" else held(page, release) for path, page in routes.items()})
    fleet.worker("--pool", pool, "--concurrency", 300)
    crawl = fleet.crawl(web.url, domain_concurrency=300, timeout=80)
    try:
        until(lambda: web.busy >= 120, "120 requests in flight")
        # Every slot now wants Redis at once, and keeps its connection for a while.
        fleet.redis.client.client_pause(500)
    finally:
        release.set()
    assert_whole(fleet, crawl, web)
    assert len(fleet.redis.client.client_list()) <= 36
