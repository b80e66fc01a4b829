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


def compose_config(env):
    command = [program("docker-compose", "docker-compose"), "--env-file", "/dev/null", "config", "--format", "json"]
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
