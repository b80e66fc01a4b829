"""Redis behind a password, over TLS, and on a Unix socket."""

from contextlib import closing
from urllib.parse import quote

import pytest
import trustme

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
    }
    with made:
        yield made


@pytest.mark.parametrize("way", ["password", "tls", "socket"])
def test_a_fleet_crawls_and_logs_no_password(server, shell, site, way):
    server.url = server.urls[way]
    with closing((fleet := Fleet(shell, server)).client):
        worker = fleet.worker("--loglevel", "DEBUG")
        ran = shell.crawl(site(pages(5)).url)
    assert len(ran.records) == 5
    assert "hush" not in worker.log + ran.err


@pytest.mark.parametrize(
    ("way", "right", "wrong", "said"),
    [
        ("password", "%2F", "", "password"),
        ("password", "%2F", "/", "percent-encode"),
        ("tls", "?ssl_ca_certs=", "?client_name=", "certificate"),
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
