"""`crawl` and `demo`."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from ..crawler.control.catalogue import latest_id
from ..crawler.control.crawl import Crawl
from ..crawler.control.exporter import is_delivered, needs_completing
from ..crawler.control.logins import passwords_in_environment
from ..crawler.control.starting import IfExists, start
from ..crawler.frontier import inbox
from ..crawler.frontier.client import RedisClient
from ..crawler.frontier.options import StoredOptions
from ..crawler.frontier.workers import live_workers
from ..crawler.reports.status import has_ended
from ..crawler.sinks.remote import check_uploads
from ..crawler.spiders.discovery import registry
from ..private.fleet import private_fleet
from ..settings.errors import BadInput, near_miss
from ..settings.fleet import FleetSettings, Launch
from ..settings.model import Flag
from ..settings.secrets import redact
from ..settings.spec import WHAT, Spec
from .flags import Command, option, options_of
from .following import Follower
from .plan import Plan, make_plan
from .schedules import save_plan
from .show import say
from .target import data_path, remove_spool

_DEMO = {"name": "demo", "restart": True, "delay": 0.02}

spec_option = option("spec", Flag(WHAT, "FILE", "A TOML, YAML or JSON file of these options, seeds and rules."))
seeds_option = option(
    "seeds", Flag(WHAT, "FILE", "More seeds, from a text, CSV or TSV file, or - for standard input.", repeat=True)
)


def _crawl_options(function: Callable[..., int]) -> Callable[..., int]:
    return seeds_option(spec_option(options_of(Spec)(options_of(Launch)(function))))


_COMMON = "output", "extract", "main_content", "skip", "max_pages", "max_depth", "delay", "spec", "spider", "name"


@click.command("crawl", cls=Command, common=_COMMON)
@click.argument("urls", metavar="[URL]...", nargs=-1)
@_crawl_options
def crawl_command(urls: tuple[str, ...], seeds: tuple[str, ...], spec: str | None, **flags: Any) -> int:
    """Crawl from seeds. If the name's latest crawl is unfinished, resume it.

    Without --redis this starts a private fleet, and leaves no process behind. Exit status: 0 when the crawl ended in
    order, 1 when no page could be fetched or it could not go on, 2 for bad input, 3 by --fail-on or --min-items,
    130 after Ctrl-C.
    """
    return _run(make_plan(urls, seeds, spec, flags))


@click.command("demo", cls=Command)
@click.option("--serve", is_flag=True, help="Only serve the site, until Ctrl-C, for other commands to crawl.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="The site's port: with --serve, 8765 unless given."
)
@_crawl_options
def demo_command(serve: bool, port: int | None, seeds: tuple[str, ...], spec: str | None, **flags: Any) -> int:
    """Serve a small bundled shop on loopback, and crawl it with next to no delay."""
    from ..demo.server import SERVE_PORT, serving

    if serve and (seeds or spec or any(flags.values())):
        raise BadInput("--serve crawls nothing, so it takes only --port")
    with serving(SERVE_PORT if serve and port is None else port or 0) as site:
        if serve:
            say(f"Serving the demo site at {site.url} (Ctrl-C ends it)")
            site.thread.join()
        plan = make_plan([site.url], seeds, spec, flags, _DEMO)
        if plan.launch.detach or plan.launch.schedule:
            flag = "--detach" if plan.launch.detach else "--schedule"
            raise BadInput(f"the demo site ends with this command, so it cannot {flag}")
        return _run(plan)


def _run(plan: Plan) -> int:
    check_uploads(plan.files)
    if plan.redis:
        with closing(RedisClient(plan.redis)) as redis:
            _warn_about_fleet(redis, plan)
            if plan.launch.schedule:
                save_plan(redis, plan)
                return 0
            crawl = _start(redis, plan)
            if plan.launch.detach:
                print(crawl.id)
                return 0
            return Follower(redis, crawl, plan, None).follow()
    if plan.launch.checkpoints:
        from ..crawler.checkpoints.folder import Checkpoints

        (checkpoints := Checkpoints(plan.launch.checkpoints)).prepare()
    spiders = registry([*FleetSettings.from_environment().spiders, *filter(None, [plan.spider])])
    with passwords_in_environment(plan.options), private_fleet(data_path(plan.launch), plan.launch, spiders) as fleet:
        crawl = _start(fleet.redis, plan)
        status = Follower(fleet.redis, crawl, plan, fleet).follow()
        is_over = has_ended(fleet.redis.crawl_record(crawl.id))
    if is_over and plan.launch.checkpoints:
        checkpoints.remove(plan.name)
    return status


def _warn_about_fleet(redis: RedisClient, plan: Plan) -> None:
    workers, spider, broker = live_workers(redis), plan.options.given.get("spider"), plan.launch.broker
    known = {name for worker in workers for name in worker.spiders}
    if not workers:
        say("warning: no worker is running; the crawl waits for one (celeriac worker)")
    elif spider and spider not in known:
        say(f"warning: no worker has the spider {spider!r}, so the crawl waits for one{near_miss(spider, known)}")
    if broker and any(worker.broker is None for worker in workers):
        say(f"warning: the workers choose the broker, and some were not given {redact(broker)}")


def _start(redis: RedisClient, plan: Plan) -> Crawl:
    """Starts or resumes the plan's crawl. On a resume, the plan takes on the options that the crawl then has."""
    last = latest_id(redis, plan.name)
    # The next crawl would not report a finished one's changes again, so --restart does not discard those.
    may_discard = plan.launch.restart and not (last and StoredOptions.read(redis, last).spec().changed_only)
    if last and not may_discard and has_ended(redis.crawl_record(last)) and needs_completing(redis, last, plan.files):
        say(f"{plan.name} has ended, but its output was left half-written; completing it")
        return Crawl(redis, last, plan.name)
    chunks = inbox.packed(plan.seeds, trusted=True)
    if_exists: IfExists = "restart" if plan.launch.restart else "resume"
    crawl, is_new, warnings = start(redis, plan.name, plan.options, chunks, if_exists)
    # On a shared fleet, another command may still be writing the last crawl's files.
    if last and is_new and (not plan.redis or is_delivered(redis, last)):
        remove_spool(plan.launch, last)
    if not is_new:
        say(f"Resuming {plan.name}")
        checked, plan.options = plan.files, StoredOptions.read(redis, crawl.id)
        check_uploads(target for target in plan.files if target not in checked)
        for warning in warnings:
            say(f"warning: {warning}")
    return crawl
