"""Turns the options of `crawl`, and its spec and seed files, into a checked plan. Nothing is started or written."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..crawler.control.logins import written_password_warnings
from ..crawler.control.starting import check_name, check_options, name_from
from ..crawler.fetching.guard import Guard
from ..crawler.fetching.registry import check_browser_options, check_fetcher
from ..crawler.frontier.options import StoredOptions
from ..crawler.parsing.pdf import require_pdf_extra
from ..crawler.sinks.registry import is_archive, is_file
from ..crawler.sinks.targets import STDOUT
from ..crawler.sinks.unused import unused_by_outputs
from ..crawler.spider import Spider, check_callback
from ..crawler.spiders.discovery import is_reference, load_one, name_of, options_of, seeds_of
from ..crawler.spiders.lint import unused_names
from ..crawler.urls.resolve import host_port, resolve, split
from ..crawler.urls.seed import parse_seed, seed_url
from ..settings.errors import BadInput, near_miss
from ..settings.fleet import Launch
from ..settings.secrets import fill, redact
from ..settings.spec import Spec
from .flags import given, naming_flags
from .show import say
from .target import shared_url

_SHOWN_PROBLEMS = 20
_SPEC_SUFFIXES = (".toml", ".yaml", ".yml", ".json")
_PRIVATE_ONLY = ("concurrency", "checkpoints", "checkpoint_interval")


@dataclass
class Plan:
    name: str
    seeds: list[str]
    options: StoredOptions
    launch: Launch
    spider: type[Spider] | None
    redis: str | None
    """None for a private fleet."""

    @property
    def files(self) -> list[str]:
        """The outputs that the command itself writes."""
        return list(filter(is_file, self.options.given.get("output", [STDOUT])))


def _beside(spec: Path, reference: Any) -> Any:
    """Looks for a file that a spec names in the spec's own folder first."""
    is_there = isinstance(reference, str) and (spec.parent / reference.partition(":")[0]).is_file()
    return str(spec.parent / reference) if is_there else reference


def _read_spec(path: Path) -> dict[str, Any]:
    from ..settings.specfile import read_spec

    values = read_spec(path, lambda warning: say(f"warning: {warning}"))
    if "args" in values:
        values["arg"] = values.pop("args")
    known = ["seeds", *Spec.model_fields, *Launch.model_fields]
    for key in values:
        if key not in known:
            raise BadInput(f"{path}: unknown key {key!r}{near_miss(str(key), known)}")
    files = ("spider", "seeds", "ca_bundle", "cookies")
    return values | {name: _beside(path, values[name]) for name in files if name in values}


def merged(spec: str | None, flags: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Combines defaults, spec file and flags, each overruling the one before. Headers and arguments add up."""
    typed, written = given(flags), _read_spec(Path(spec)) if spec else {}
    for name in {"header", "arg"} & typed.keys() & written.keys():
        old, new = (getattr(Spec.check({name: layer[name]}), name) for layer in (written, typed))
        typed[name] = old | new
    if {"redis", "data_dir"} & typed.keys():
        written = {name: value for name, value in written.items() if name not in ("redis", "data_dir")}
    return {**(defaults or {}), **written, **typed}


def _seed_file(path: str, column: str | None) -> list[str]:
    from ..crawler.urls.seeds import read_seeds

    found = read_seeds(path, column)
    for problem in found.problems[:_SHOWN_PROBLEMS]:
        say(f"warning: {problem}")
    if len(found.problems) > _SHOWN_PROBLEMS:
        say(f"warning: and {len(found.problems) - _SHOWN_PROBLEMS:,} more lines without a URL")
    return found.urls


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 (pathlib's raises on a URL that is too long for a file's name)


def _typed_seed(text: str) -> str:
    # Some suffixes, such as .py, are top-level domains too.
    if _is_file(text):
        suffix = Path(text).suffix.lower()
        flag = "--spec" if suffix in _SPEC_SUFFIXES else "--spider" if suffix == ".py" else "--seeds"
        raise BadInput(f"{text} is a file, not a URL; did you mean {flag} {text}?")
    return parse_seed(text)


def _check_no_input_is_overwritten(plan: Plan, inputs: Iterable[str | None]) -> None:
    for target, path in itertools.product(plan.files, filter(None, inputs)):
        if _is_file(target) and _is_file(path) and Path(target).samefile(path):
            raise BadInput(f"{path} is both read and written; give the output another name")


def _names_a_file(seeds: Any) -> bool:
    return isinstance(seeds, str) and (_is_file(seeds) or not seed_url(seeds))


def _spec_seeds(seeds: Any, column: str | None) -> list[str]:
    if isinstance(seeds, str):
        return _seed_file(seeds, column) if _names_a_file(seeds) else [parse_seed(seeds)]
    if not isinstance(seeds, list) or not all(isinstance(seed, str) for seed in seeds):
        raise BadInput("seeds: write a list of URLs, or the name of a file that holds them")
    return list(map(parse_seed, seeds))


def spec_with_spider(options: StoredOptions, spider: type[Spider] | None) -> Spec:
    return StoredOptions(options.given, from_spider=options_of(spider) if spider else {}).spec()


def local_options(values: dict[str, Any], spider: type[Spider] | None) -> StoredOptions:
    """Checks the options of a crawl that runs on this machine, with its fetcher, variables and files."""
    options = StoredOptions(check_options(values), trusted=True)
    spec = spec_with_spider(options, spider)
    check_options(spec.model_dump(mode="json", exclude_unset=True, by_alias=True))
    check_fetcher(spec.fetcher)
    check_browser_options(spec)
    if spec.documents:
        require_pdf_extra()
    if spec.login and spec.login.callback:
        check_callback(spider or Spider, spec.login.callback, "login's callback")
    texts = [*spec.output, spec.files or "", *spec.header.values(), *spec.proxy]
    texts += spec.login.texts.values() if spec.login else ()
    for text in texts + [text for own in spec.domains.values() for text in (*own.header.values(), *own.proxy)]:
        fill(text)
    if spec.webhook:
        Spec.check({"webhook": fill(spec.webhook), "webhook_secret": spec.webhook_secret and fill(spec.webhook_secret)})
    for warning in unused_names(spider or Spider, spec):
        say(f"warning: {warning}")
    if spec.ca_bundle:
        from ..crawler.fetching.tls import check_ca_bundle

        check_ca_bundle(spec.ca_bundle)
    return options


def take_spider(values: dict[str, Any], by_name: bool = False) -> type[Spider] | None:
    """Loads the spider and leaves its name in `values`. It comes first: its file may register sinks and fetchers."""
    reference = Spec.check({"spider": values.get("spider")}).spider
    if not reference or (by_name and not is_reference(reference)):
        return None
    spider = load_one(reference)
    values["spider"] = name_of(spider)
    seeds_of(spider)
    return spider


def _check_launch(plan: Plan) -> None:
    launch = plan.launch
    for name in _PRIVATE_ONLY if plan.redis else ():
        if name in launch.model_fields_set:
            raise BadInput(f"{name}: it is for a private fleet; on a shared one, give it to celeriac worker or beat")
    if not (launch.schedule or launch.detach):
        if plan.options.given.get("assets") and not any(map(is_archive, plan.files)):
            raise BadInput("--assets needs a WARC output, such as -o site.warc.gz")
        return
    flag = "--schedule" if launch.schedule else "--detach"
    if not plan.redis:
        raise BadInput(f"{flag} needs a shared fleet: give --redis URL, or set CELERIAC_REDIS_URL")
    if plan.options.given.get("output") and plan.files:
        raise BadInput(f"with {flag} nobody is there to write a file; use celeriac export NAME --follow -o FILE")
    if launch.fail_on:
        raise BadInput(f"--fail-on needs the crawl's end, which {flag} does not wait for")
    if launch.schedule and launch.name is None:
        raise BadInput("--schedule needs --name, by which the schedule is known")
    if launch.schedule and launch.restart:
        raise BadInput("--restart does not go with --schedule, which starts no crawl while the name's last one is live")


def _warn_of_private_webhook(plan: Plan) -> None:
    """Warns now of what the guard would refuse only at the crawl's end. A spider's options may yet allow it."""
    given = plan.options.given
    if url := resolve(given.get("webhook") or ""):
        origin = split(url)[0]
        is_allowed = Guard(given.get("allow_network", ())).allows_written(*host_port(origin))
        if not is_allowed and not any(split(seed)[0] == origin for seed in plan.seeds):
            say(f"warning: the webhook goes to {origin}, a private address, so it needs --allow-network")


def _warn_of_wide_prefix(seeds: list[str]) -> None:
    for seed in seeds[:_SHOWN_PROBLEMS]:
        folder, _, last = seed.partition("?")[0].rpartition("/")
        if last and "." not in last:
            say(redact(f"warning: the folder of {seed} is {folder}/; to stay below {last}, end the seed with a slash"))


def make_plan(
    urls: Sequence[str],
    seed_files: Sequence[str],
    spec: str | None,
    typed: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
) -> Plan:
    values = merged(spec, typed, defaults)
    written = values.pop("seeds", [])
    with naming_flags(given(typed)):
        launch = Launch.check({name: values.pop(name) for name in Launch.model_fields if name in values})
        redis = shared_url(launch)
        spider = take_spider(values, by_name=bool(redis))
        if isinstance(bundle := values.get("ca_bundle"), str) and Path(bundle).exists():
            values["ca_bundle"] = str(Path(bundle).absolute())
        options = StoredOptions(check_options(values), trusted=True) if redis else local_options(values, spider)
        known = spec_with_spider(options, spider)
        for warning in () if known.spider and not spider else unused_by_outputs(known):
            say(f"warning: {warning}")
        for warning in written_password_warnings(known) if redis or not options.given.get("login") else ():
            say(f"warning: {warning}")
        # Typed URLs replace a spec's seed file, and the spec's own seed_column goes with it.
        has_file = seed_files or (_names_a_file(written) and not (urls and typed.get("seed_column")))
        if launch.seed_column and not has_file:
            raise BadInput("seed_column: there is no seed file to take a column from; give one with --seeds")
        seeds = list(map(_typed_seed, urls)) or _spec_seeds(written, launch.seed_column)
        seeds += [seed for path in seed_files for seed in _seed_file(path, launch.seed_column)]
        has_start = seeds or (spider.seeds or spider.open is not Spider.open if spider else values.get("spider"))
        if not (has_start or launch.name or options.given.get("persistent")):
            raise BadInput("there is nothing to crawl: give a URL, --seeds, or a spec or spider that has seeds")
        name = check_name(launch.name if launch.name is not None else name_from(seeds, values.get("spider")))
        plan = Plan(name, seeds, options, launch, spider, redis)
        _check_launch(plan)
    if options.given.get("scope") == "prefix":
        _warn_of_wide_prefix(seeds)
    _warn_of_private_webhook(plan)
    _check_no_input_is_overwritten(plan, [*seed_files, spec, written if isinstance(written, str) else None])
    return plan
