"""Flower as it is deployed: behind nginx with TLS, on RabbitMQ, and read by Prometheus's own checker."""

import re
import subprocess

import pytest
import trustme
from playwright.sync_api import expect

from tests.dashboards.flower import LOCAL, LOGIN, ask, new_tab, start_flower
from tests.deploy.test_rabbitmq import RabbitMQ
from tests.support.databases import ROOT, Server, program
from tests.support.fleets import PATIENCE, new_fleet, until
from tests.support.sites import pages

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate server.pem; ssl_certificate_key server.pem;
        %s
    }
}
"""


def from_the_manual(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL)[1]


class Nginx(Server):
    """It has the manual's configuration."""

    def __init__(self, flower):
        super().__init__()
        self.url = f"https://127.0.0.1:{self.port}/ops/flower"
        self.authority = str(self.folder / "ca.pem")
        self._location = from_the_manual("nginx").replace("http://127.0.0.1:5555", flower.removesuffix("/ops/flower"))

    def prepare(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        (self.folder / "nginx.conf").write_text(NGINX % (self.port, self._location))

    def command(self):
        return [program("nginx", "nginx"), "-p", self.folder, "-c", self.folder / "nginx.conf"]


@pytest.mark.long
def test_behind_a_proxy_with_tls_the_page_and_the_api_work(flower, browser, crawl, site):
    with Nginx(flower) as proxy, new_tab(browser, proxy.url, ignore_https_errors=True) as page:
        page.goto(f"{proxy.url}/workers")
        page.get_by_role("link", name="Crawls").click()
        page.get_by_role("link", name="garden").click()
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#state")).to_contain_text("paused")
        assert ask(proxy.url, verify=proxy.authority).url == f"{proxy.url}/crawls"

        def post(path, **more):
            return ask(f"{proxy.url}/api/{path}", "POST", verify=proxy.authority, **more).status_code

        seeds = [site().url + "x" * 1000] * 2000  # more than nginx takes by default
        assert post("crawls", json={"seeds": seeds, "name": "a/b", **LOCAL}) == 201
        assert post("crawls/a%2Fb/stop") == 200
        assert post("crawls/garden/resume", auth=None) == 401
        assert post("crawls/garden/resume", headers={"Origin": "https://other.example"}) == 403
        assert crawl.status().state == "paused"
        assert post("crawls/garden/resume", headers={"Origin": proxy.url.removesuffix("/ops/flower")}) == 200


@pytest.mark.long
def test_promtool_finds_no_fault_in_the_metrics_or_the_manuals_alerts(flower, fleet, crawl, warned, tmp_path):
    def check(*words, text=""):
        command = [program("promtool", "prometheus"), "check", *words]
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr

    odd = fleet.crawl(name='a "quoted" \\ name, ü', persistent=True)
    metrics = ask(f"{flower}/metrics").text
    assert 'crawl="a \\"quoted\\" \\\\ name, ü"' in metrics
    # The others are Flower's own.
    check("metrics", text="".join(re.findall(r"(?m)^(?:# \w+ )?celeriac_.*\n", metrics)))
    (rules := tmp_path / "rules.yml").write_text(from_the_manual("yaml"))
    check("rules", rules)
    assert set(re.findall(r"celeriac_\w+", rules.read_text())) <= set(re.findall(r"# TYPE (\w+)", metrics))
    odd.delete()


@pytest.mark.rabbitmq
def test_on_rabbitmq_flower_shows_workers_tasks_and_queues_and_starts_a_crawl(tmp_path, site):
    web = site(pages(1000))
    with RabbitMQ() as rabbit, new_fleet(tmp_path) as fleet:
        fleet.shell.env["CELERIAC_BROKER_URL"] = rabbit.url
        flower = start_flower(fleet.shell, "--basic-auth", ":".join(LOGIN))
        assert ask(f"{flower}/broker").status_code == 200  # no queue has been declared yet
        fleet.worker()
        assert ask(f"{flower}/api/crawls", "POST", json=LOCAL | {"seeds": web.url, "delay": 0.2}).status_code == 201
        until(lambda: "w1@test" in ask(f"{flower}/api/workers?refresh=1").json(), "the worker")
        wanted = {"celeriac.fetch", "celeriac.parse", "celeriac.store"}
        until(lambda: wanted <= set(ask(f"{flower}/api/task/types").json()["task-types"]), "the tasks")
        until(lambda: f"celeriac.fetch.{web.host}" in ask(f"{flower}/broker").text, "the domain's queue")
        assert "hush" not in ask(f"{flower}/broker").text

        rabbit.stop()
        assert ask(f"{flower}/broker").status_code == 503
        assert [each["state"] for each in ask(f"{flower}/api/crawls").json()["crawls"]] == ["running"]
        assert "celeriac_up 1.0" in ask(f"{flower}/metrics").text
