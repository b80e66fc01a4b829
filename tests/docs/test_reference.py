import dataclasses
import inspect
import re
from typing import get_args

import click
import pytest

import celeriac
from celeriac.cli import COMMANDS
from celeriac.crawler.frontier.explanation import Explanation
from celeriac.crawler.frontier.workers import Decision, WorkerInfo
from celeriac.crawler.reports.domains import DomainStatus
from celeriac.crawler.reports.status import State, Stats
from celeriac.settings.fleet import FleetSettings
from celeriac.settings.spec import FailureReason, SkipReason
from tests.docs.examples import DOCS
from tests.docs.reference import PAGE, parameters, refreshed

# These name the options of other programs too.
OWN_PAGES = sorted({page.stem for page in DOCS.glob("*.md")} - {"operations", "scaling", "performance", "django"})


def listed(heading, page=PAGE):
    """The names in the first column of the tables under a heading."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", page.read_text(), re.MULTILINE | re.DOTALL)[1]
    cells = re.findall(r"^\|(.*?)\|", re.sub(r"^.*\n\|---.*", "", section, flags=re.MULTILINE), re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`(?:self\.|client\.)?([\w-]+)", cell)}


def fields(record):
    return [each.name for each in dataclasses.fields(record)]


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_option_tables_are_those_of_the_command_line():
    assert PAGE.read_text() == refreshed(PAGE.read_text()), "run: python -m tests.docs.reference"


@pytest.mark.parametrize(
    ("heading", "names"),
    {
        "Page record": next(iter(celeriac.Spider().extract(celeriac.testing.response("https://shop.example/")))),
        "Status": fields(celeriac.Status),
        "Counters": fields(Stats),
        "Domain": fields(DomainStatus),
        "Failure": fields(celeriac.Failure),
        "Explanation": fields(Explanation),
        "Worker": fields(WorkerInfo),
        "Decision": fields(Decision),
        "States": get_args(State),
        "Why a URL fails": get_args(FailureReason),
        "Why a URL is skipped": get_args(SkipReason),
        "Python names": celeriac.__all__,
        "Signals": celeriac.signals.__all__,
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_has_all_names_and_no_others(heading, names):
    assert listed(heading) == set(names)


def test_every_fleet_setting_has_its_variable():
    assert listed("Environment") >= {f"CELERIAC_{name.upper()}" for name in FleetSettings.model_fields}


@pytest.mark.parametrize(
    ("heading", "names"),
    {
        "The client": public(celeriac.Client),
        "The crawl handle": public(celeriac.Crawl),
        "Spiders": public(celeriac.Spider),
        "Requests and responses": set(inspect.signature(celeriac.Request).parameters),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_python_page_leaves_nothing_out(heading, names):
    assert not names - listed(heading, DOCS / "spiders.md")


@pytest.mark.parametrize("name", OWN_PAGES)
def test_no_page_names_an_option_that_is_not_there(name):
    commands = [command for group in COMMANDS.values() for command in group]
    options = [option for command in commands for option in parameters(command, click.Option)]
    known = {"--no-", *(flag for option in options for flag in option.opts + option.secondary_opts)}
    assert set(re.findall(r"`(--[a-z-]+)", (DOCS / f"{name}.md").read_text())) <= known
