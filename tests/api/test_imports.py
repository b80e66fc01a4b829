"""A library that only one option needs is loaded only when that option is used."""

PROGRAM = """
import sys

def loaded(*names):
    print(*sorted(set(names) & sys.modules.keys()))

import celery, celeriac
celeriac.crawl_task(celery.Celery())
loaded("celeriac.client", "pydantic", "redis")

import celeriac.cli.crawl, celeriac.cli.schedules, celeriac.tasks.beat, celeriac.tasks.worker
celeriac.connect
loaded("cachetools", "cronsim", "fsspec", "playwright", "pypdfium2", "standardwebhooks", "tinycss2", "trafilatura")
"""


def test_an_application_a_command_and_a_worker_start_without_the_options_libraries(shell):
    assert shell.run("-c", PROGRAM, command="python").out.split() == []
