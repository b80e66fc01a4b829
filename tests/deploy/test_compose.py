"""The container files, without a container engine: Compose reads them, and their own commands run here."""

import json
import re
import shlex
import socket
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import celeriac
from tests.support.databases import ROOT, program
from tests.support.fleets import PATIENCE, until
from tests.support.ports import free_port
from tests.support.sites import pages

DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
PASSWORDS = {"REDIS_PASSWORD": "one", "FLOWER_PASSWORD": "two"}


def compose_config(env, *files):
    chosen = [word for file in files for word in ("--file", file)]
    command = [
        program("docker-compose", "docker-compose"),
        *chosen,
        "--env-file",
        "/dev/null",
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(command, cwd=ROOT / "docker", env=env, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_it_does_not_start_without_passwords(missing):
    refused = compose_config(PASSWORDS | {missing: ""})
    assert refused.returncode
    assert missing in refused.stderr


def test_each_service_starts_turns_healthy_and_does_its_part(shell, site):
    port, flower_port, text = free_port(), free_port(), compose_config(PASSWORDS).stdout
    # Only what a container has to itself is replaced: its address, its ports and its volumes.
    here = {"@redis:": "@127.0.0.1:", "0.0.0.0": "127.0.0.1", "6379": port, "5555": flower_port, "$$": "$"}
    for theirs, ours in (here | {'"/data"': f'"{shell.folder}"', '"/checkpoints"': '"saved"'}).items():
        text = text.replace(theirs, str(ours))
    services, base = json.loads(text)["services"], shell.env | {"HOSTNAME": socket.gethostname()}
    assert list(services) == ["beat", "flower", "redis", "worker"]

    def is_healthy(name):
        shell.env = base | services[name]["environment"]
        kind, *words = services[name]["healthcheck"]["test"]
        first, *rest = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return shell.run(*rest, command=first, status=None).status == 0

    assert not is_healthy("redis")
    for name in ("redis", "flower", "beat", "worker"):
        shell.env = base | services[name]["environment"]
        first, *rest = services[name]["command"]
        shell.start(*rest, command=first)
        until(lambda name=name: is_healthy(name), f"{name} to be healthy")
    with closing(celeriac.connect(services["worker"]["environment"]["CELERIAC_REDIS_URL"])) as client:
        assert len(shell.crawl(site(pages(5)).url).records) == 5
        assert client.fleet().workers[0].max_concurrency
    assert list(shell.folder.glob("appendonlydir/*.aof"))
    assert (shell.folder / "saved").is_dir()


def test_the_cluster_forms_once_and_carries_a_crawl(shell, site):
    text = compose_config(PASSWORDS, "compose.yaml", "compose.cluster.yaml").stdout
    # Each container's address becomes one on loopback.
    here = {"172.29.0.": "127.201.0.", "@redis:": "@127.0.0.1:", "6379": (port := free_port())}
    for theirs, ours in here.items():
        text = text.replace(theirs, str(ours))
    services, base, bus = json.loads(text)["services"], shell.env, free_port()
    for name in ("redis", *(f"node{n}" for n in range(1, 7))):
        address = (services[name]["networks"]["default"] or {}).get("ipv4_address", "127.0.0.1")
        (folder := shell.folder / name).mkdir()
        first, *rest = [{"0.0.0.0": address, "/data": folder}.get(word, word) for word in services[name]["command"]]
        shell.start(*rest, "--bind-source-addr", address, "--cluster-port", bus, command=first)
        until(lambda at=address: shell.run("-h", at, "-p", port, "ping", command="redis-cli", status=None).out, name)
    shell.env = base | services["form-cluster"]["environment"]
    first, *rest = services["form-cluster"]["command"]
    assert ["slots covered" in shell.run(*rest, command=first).out for _ in range(2)] == [True, False]
    shell.env = base | services["worker"]["environment"]
    shell.start(*services["worker"]["command"][1:])
    until(lambda: "worker@" in shell.run("fleet", status=None).out, "the worker to join")
    assert len(shell.crawl(site(pages(5)).url).records) == 5


def test_what_the_image_copies_builds_a_wheel_that_runs_the_demo(shell):
    assert int(re.findall(r"^USER (\d+)$", DOCKERFILE, re.MULTILINE)[-1]) > 0
    (source := shell.folder / "source").mkdir()
    for line in re.findall(r"^COPY (?!--from)(.*)", DOCKERFILE, re.MULTILINE):
        *names, target = shlex.split(line)
        subprocess.run(["cp", "-RP", *names, source / target], cwd=ROOT, check=True)
    shell.run("-m", "build", "--no-isolation", source, command=sys.executable)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(installed := shell.folder / "installed")
    package = Path(celeriac.__file__).parent
    wanted = {path.relative_to(package) for path in package.glob("*/**/*.*") if path.suffix != ".pyc"}
    assert [path for path in wanted if not (installed / "celeriac" / path).is_file()] == []
    shell.env["PYTHONPATH"] = str(installed)
    assert str(installed) in shell.run("-c", "import celeriac; print(celeriac)", command=sys.executable).out
    assert len(shell.run("demo").records) == 20
