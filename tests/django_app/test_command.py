import io
import json

import pytest
from django.core.management import CommandError, call_command

import celeriac
from tests.django_app.conftest import ROOT, copy_project


@pytest.fixture
def manage(shell, server):
    copy_project(ROOT / "tests/django_app/project", shell)
    shell.env["HOST_SETTINGS"] = json.dumps({"CELERIAC": {"REDIS_URL": server.url}})
    return lambda *args, **kwargs: shell.run("manage.py", *args, command="python", **kwargs)


@pytest.mark.parametrize("args", [("celeriac", "--help"), ("help", "celeriac")])
def test_the_help_is_celeriacs(args, manage):
    shown = manage(*args).out
    assert shown.startswith("Usage: manage.py celeriac ")
    assert "worker" in shown


def test_djangos_options_may_stand_anywhere(manage, shell, server):
    url = server.url.replace("/0", "/2")
    shell.write("other.py", f"from host.settings import *\nCELERIAC = {{'REDIS_URL': {url!r}}}")
    with celeriac.connect(url) as client:
        crawl = client.crawl(name="--odd", persistent=True)
    [status] = manage("celeriac", "status", "--settings", "other", "--json", "--", "--odd").records
    assert status["id"] == crawl.id


def test_wrong_settings_stop_any_command(manage, shell):
    shell.env["HOST_SETTINGS"] = json.dumps({"CELERIAC": {"REDIS": "redis://"}})
    said = manage("celeriac", "list", status=2).err
    assert "Did you mean 'REDIS_URL'?" in said
    assert "Traceback" not in said


def test_a_broken_spider_stops_only_a_worker(manage, shell):
    shell.write("notes/spiders.py", "def (")
    assert "spiders.py, line 1" in manage("celeriac", "worker", status=2).err
    assert "no crawl" in manage("celeriac", "stop", "absent", status=2).err


def test_call_command_captures_output_and_raises(installed):
    out, err = io.StringIO(), io.StringIO()
    with celeriac.connect() as client:
        crawl = client.crawl(persistent=True)
    call_command("celeriac", "list", "--json", stdout=out)
    assert json.loads(out.getvalue())["id"] == crawl.id
    with pytest.raises(CommandError) as raised:
        call_command("celeriac", "status", "absent", stderr=err)
    assert raised.value.returncode == 2
    assert "absent" in err.getvalue()


@pytest.mark.parametrize("pool", [["-P", "gevent"], ["-Pgevent"], ["--pool=gevent"]])
def test_call_command_refuses_a_pool_that_it_cannot_patch_for(pool, installed):
    with pytest.raises(CommandError, match="gevent"):
        call_command("celeriac", "worker", *pool)
