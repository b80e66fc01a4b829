import re
from typing import Annotated

import click
import pytest
from click.testing import CliRunner

from celeriac.cli import COMMANDS, cli
from celeriac.cli.crawl import crawl_command
from celeriac.cli.flags import Command, checked, options_of
from celeriac.cli.plan import make_plan, merged
from celeriac.settings.errors import BadInput
from celeriac.settings.model import Flag, Options

A, B = "https://a.example/", "https://b.example/"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CELERIAC_REDIS_URL", raising=False)
    (tmp_path / "sites.csv").write_text(f"from,to\n{A},{B}\n")
    (tmp_path / "job.toml").write_text('seeds = "sites.csv"\nseed_column = 2\nsitemaps = true\nrestart = true\n')


def plan(*args):
    flags = crawl_command.make_context("crawl", list(args)).params
    return make_plan(flags.pop("urls"), flags.pop("seeds"), flags.pop("spec"), flags)


@pytest.mark.parametrize(
    ("args", "is_on"),
    [((), True), (("--no-sitemaps", "--no-restart"), False), (("--no-sitemaps", "--sitemaps", "--restart"), True)],
)
def test_a_switch_overrules_the_spec(args, is_on):
    made = plan("--spec", "job.toml", *args)
    assert (made.options.spec().sitemaps, made.launch.restart) == (is_on, is_on)


@pytest.mark.parametrize("name", [name for group in COMMANDS.values() for name in group])
def test_every_switch_has_a_negative(name):
    options = [each for each in cli.get_command(click.Context(cli), name).params if isinstance(each, click.Option)]
    assert not [option.name for option in options if option.is_flag and not option.secondary_opts]


def test_help_shows_the_negative_only_of_a_switch_that_is_on_by_default():
    class Garden(Options):
        water: Annotated[bool, Flag("Care", None, "Water it.")] = True
        prune: Annotated[bool, Flag("Care", None, "Prune it.")] = False

    @click.command(cls=Command)
    @options_of(Garden)
    def tend(**flags):
        click.echo(checked(Garden, flags))

    def output(*args):
        return " ".join(CliRunner().invoke(tend, args).output.split())

    assert output() == "water=True prune=False"
    assert output("--no-water", "--prune") == "water=False prune=True"
    assert "--water, --no-water Water it. Default: on. --prune Prune it." in output("--help")


@pytest.mark.parametrize(
    ("args", "seeds"),
    [
        (("--seeds", "sites.csv", "--seed-column", "TO"), [B]),
        (("--spec", "job.toml"), [B]),
        (("--spec", "job.toml", "--seed-column", "from"), [A]),
        (("--spec", "job.toml", A), [A]),
    ],
)
def test_the_seed_column_is_a_flag_and_a_spec_key(args, seeds):
    assert plan(*args).seeds == seeds


@pytest.mark.parametrize("args", [(), ("--spec", "job.toml")])
def test_a_seed_column_needs_a_seed_file(args):
    with pytest.raises(BadInput, match="--seed-column: there is no seed file"):
        plan(A, "--seed-column", "to", *args)


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ('[args]\nshelf = "a"\nmax_pages = 5\nfail-on = "any"', ["max_pages", "fail-on"]),
        ('[login.fields]\nlogin = "ann"\nname = "Ann"\noutput = "a.csv"', ["output"]),
        ("args = { max_pages = 5 }", []),
    ],
)
def test_an_option_below_a_table_of_free_names_is_warned_of(tmp_path, capsys, text, warned):
    (tmp_path / "job.toml").write_text(text)
    assert "max_pages" not in merged("job.toml", {})
    assert re.findall(r"warning: job.toml: '(.*?)' is below", capsys.readouterr().err) == warned
