"""Starts a crawl, or resumes its name's unfinished one."""

import dataclasses
import hashlib
import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from ...settings.errors import BadInput, NotFound
from ...settings.spec import FIXED_AT_START, Spec
from ...settings.values import looks_like_months
from ..common.log import log
from ..extraction.extractor import Extractor
from ..fetching.cookie_file import load_cookies
from ..fetching.registry import check_browser_options
from ..frontier import keys, memory
from ..frontier.client import RedisClient, Superseded
from ..frontier.crawl_record import CrawlRecord
from ..frontier.options import StoredOptions, domain_options, layered
from ..frontier.seen import SeenKeys
from ..reports.status import has_ended
from ..sinks.folder import check_folder
from ..sinks.registry import check_target
from ..urls.resolve import split
from ..urls.routes import without_route
from .catalogue import latest_id
from .configuring import limits_of, write_options
from .crawl import Crawl, add_seeds
from .logins import check_login
from .resuming import RESTART_HINT, resume_warnings

IfExists = Literal["resume", "restart", "error"]

MAX_NAME = 200
_DRAFT_LIFE = 600
_CHECK_LIFE = 1
_checked_until: WeakKeyDictionary[RedisClient, float] = WeakKeyDictionary()


class Started(NamedTuple):
    crawl: Crawl
    is_new: bool
    warnings: Sequence[str] = ()
    """What a resumed crawl loses by its new options."""


def check_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options as they are stored, after every check that needs no worker."""
    spec = Spec.check(values)
    if looks_like_months(keep := values.get("keep")):
        log("option-unclear", logging.WARNING, warning=f"keep {keep} is minutes, not months; for a month, write 30d")
    Extractor(spec)
    SeenKeys(spec)
    domain_options(spec)
    given = spec.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if spec.login:
        check_login(spec.login)
    if spec.cookies is not None:
        given["cookies"] = load_cookies(spec.cookies)
    if spec.output:
        given["output"] = list(dict.fromkeys(map(check_target, spec.output)))
    if spec.files is not None:
        given["files"] = check_folder(spec.files)
    return given


def check_name(name: str) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or not name.isprintable() or name != name.strip():
        raise BadInput(f"a crawl's name is 1 to {MAX_NAME} printable characters with no space at either end")
    return name


def place_of(url: str) -> str:
    """Returns a URL's host and port, in a form that can stand in a crawl's name."""
    return split(url)[0].partition("://")[2].replace(":", "-")[:100]


def name_from(seeds: Sequence[str], spider: str | None) -> str:
    """Makes up a crawl's name, which is the same for the same seeds and different for others."""
    places = sorted({split(without_route(seed)) for seed in seeds})
    stem = spider or (place_of("".join(places[0])) if places else "crawl")
    if not places or (not spider and len(places) == 1 and places[0][1] == "/"):
        return stem
    return f"{stem}-{hashlib.sha256(repr(places).encode()).hexdigest()[:6]}"


def start(
    redis: RedisClient, name: str, options: StoredOptions, seeds: list[bytes], if_exists: IfExists, new_id: str = ""
) -> Started:
    """Starts or resumes the name's crawl. `seeds` are the inbox's chunks, and `new_id` chooses a new one's id."""
    _check_server(redis)
    while True:
        previous = latest_id(redis, name)
        try:
            record = redis.crawl_record(previous) if previous else None
            if previous and record and not has_ended(record):
                old = Crawl(redis, previous, name)
                if if_exists == "error":
                    raise BadInput(f"the crawl {name} is unfinished, and if_exists is 'error'")
                if if_exists == "restart":
                    check_has_work(options, seeds)
                    old.stop()
                elif resumed := _resume(redis, old, record, options, seeds):
                    return resumed
                else:
                    continue
        except NotFound:
            pass
        except Superseded:
            continue
        check_has_work(options, seeds)
        if crawl := create(redis, name, previous, options, seeds, new_id):
            return Started(crawl, True)


def _check_server(redis: RedisClient) -> None:
    """Checks the server unless this client has just done so, since that costs more than the rest of a start."""
    if time.monotonic() >= _checked_until.get(redis, 0):
        redis.check_server()
        _checked_until[redis] = time.monotonic() + _CHECK_LIFE


def _has_work(options: StoredOptions, seeds: list[bytes]) -> bool:
    return bool(seeds or options.given.get("spider") or options.given.get("persistent"))


def check_has_work(options: StoredOptions, seeds: list[bytes]) -> None:
    if not _has_work(options, seeds):
        raise BadInput("there is nothing to crawl: give a URL, seeds or a spider")


def _resume(
    redis: RedisClient, crawl: Crawl, record: CrawlRecord, options: StoredOptions, seeds: list[bytes]
) -> Started | None:
    """Returns None if someone else has changed the crawl's options meanwhile."""
    old = StoredOptions.read(redis, crawl.id)
    # A command that names only the crawl is no whole description of it. The spider must be named, to be loaded.
    kept = {} if _has_work(options, seeds) else {name: value for name, value in old.given.items() if name != "spider"}
    new = dataclasses.replace(old, given=layered(kept, options.given), on_finish=options.on_finish or old.on_finish)
    new.exposed = sorted({*old.exposed, *options.exposed})
    before, after = old.spec(), new.spec()
    # One that stopped before it queued anything has built nothing on its options, and they may be why it stopped.
    is_blank = record["state"] == "stopped" and not record.get("opened") and not record["arrivals"]
    for option in ("spider",) if is_blank else FIXED_AT_START:
        if getattr(before, option) != getattr(after, option):
            raise BadInput(
                f"{crawl.name} is unfinished, and began with {option} {getattr(before, option)!r}, not "
                f"{getattr(after, option)!r}; {RESTART_HINT}"
            )
    if seeds and (is_blank or old.seed_chunks):
        new.seed_chunks = None  # if it has yet to open, it does so with these seeds too
    if not write_options(redis, crawl.id, new, record["revision"]):
        return None
    add_seeds(redis, crawl, seeds, reopen=True)
    crawl.resume()
    return Started(crawl, False, list(resume_warnings(crawl.name, old, new, record["items"])))


def create(
    redis: RedisClient, name: str, previous: str | None, options: StoredOptions, seeds: list[bytes], new_id: str = ""
) -> Crawl | None:
    """Makes a new crawl, unless `previous` is live or is no longer the name's latest."""
    spider, limits = options.given.get("spider"), limits_of(options)
    if not spider:  # or its own options may be what is lacking
        (spec := options.spec()).check_needs()
        check_browser_options(spec)
    memory.check_room_for_crawl(redis, seeds, (limits.bloom or 0) // 8)
    crawl_id, options = new_id or secrets.token_hex(8), dataclasses.replace(options, seed_chunks=len(seeds))
    inbox, stored = keys.part(crawl_id, "inbox"), keys.part(crawl_id, "spec")
    fields = [("HSET", stored, field, value) for field, value in options.fields().items()]
    drafts = [*fields, *(("RPUSH", inbox, chunk) for chunk in seeds)]
    *earlier, last = (drafts[first : first + 20] for first in range(0, len(drafts), 20))
    for part in earlier:
        redis.together(*part, ("EXPIRE", stored, _DRAFT_LIFE), ("EXPIRE", inbox, _DRAFT_LIFE))
    shards = len(redis.shards) if redis.is_cluster else None
    commands = [list(map(redis.placed, command)) for command in last]
    new = {"id": crawl_id, "name": name, "spider": spider, "terms": limits, "shards": shards, "commands": commands}
    if redis.run("create", previous=previous or "", **new):
        return Crawl(redis, crawl_id, name)
    redis.call("UNLINK", inbox, stored)
    return None
