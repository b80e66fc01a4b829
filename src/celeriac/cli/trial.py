"""`try`."""

import json
from collections.abc import Mapping
from typing import Any

import click

from ..crawler.common.exceptions import traceback_of
from ..crawler.spider import Spider, check_callback
from ..crawler.stages.trial import TrialFailed, try_page
from ..crawler.urls.seed import parse_seed
from ..settings.spec import Spec
from .crawl import spec_option
from .flags import Command, as_json, given, naming_flags, options_of
from .plan import local_options, merged, spec_with_spider, take_spider
from .show import count, print_json, printable, say

# fmt: off
OPTIONS = {
    "spider", "arg", "scope", "include", "exclude", "max_bytes", "timeout", "hook_timeout", "ignore_robots",
    "allow_network", "user_agent", "header", "cookies", "ca_bundle", "insecure", "proxy", "fetcher", "extract",
    "cache", "files", "hash_routes", "wait_for", "documents", "main_content",
}
# fmt: on


def trial_options(spec: str | None, flags: Mapping[str, Any]) -> tuple[Spec, type[Spider]]:
    """Returns the checked options and the spider, for a command that runs no fleet."""
    values = {
        name: value for name, value in merged(spec, flags).items() if name in Spec.model_fields and name != "output"
    }
    with naming_flags(given(flags)):
        spider = take_spider(values)
        return spec_with_spider(local_options(values, spider), spider), spider or Spider


@click.command("try", cls=Command)
@click.argument("url")
@click.option("--callback", metavar="NAME", help="The spider's method that gets the page: parse unless given.")
@as_json
@spec_option
@options_of(Spec, OPTIONS.__contains__)
def try_command(url: str, callback: str | None, as_json: bool, spec: str | None, **flags: Any) -> None:
    """Fetch one page with no fleet, and print the items and requests that come of it.

    The spider's middlewares and pipelines run. Its open, store and close do not, and nothing is stored.
    """
    options, spider = trial_options(spec, flags)
    if callback:
        check_callback(spider, callback)
    try:
        tried = try_page(options, spider, parse_seed(url), callback)
    except TrialFailed as failure:
        for line in traceback_of(failure.__cause__).splitlines() if failure.__cause__ else ():
            say(line)
        raise
    for item in tried.items:
        print_json({"item": item}) if as_json else print("item", printable(json.dumps(item, ensure_ascii=False)))
    for request, refusal in tried.requests:
        notes = {"callback": request.callback, "meta": request.meta, "priority": request.priority, "skipped": refusal}
        if as_json:
            print_json({"request": {"method": request.method, "url": request.url, **notes}})
        else:
            said = "".join(f" {name}={value}" for name, value in notes.items() if value)
            print(printable(f"request {request.method} {request.url}{said}"))
    items = count(len(tried.items), "item") + (f" and {tried.dropped:,} dropped" if tried.dropped else "")
    say(f"{tried.status} {tried.url}: {items}, {count(len(tried.requests), 'request')}")
