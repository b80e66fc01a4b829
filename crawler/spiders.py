"""Finding spiders in files, modules and entry points. Nothing that is read from Redis is ever imported."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from celeriac.crawler.mistakes import describe
from celeriac.crawler.sinks.registry import check_target, is_file
from celeriac.crawler.spider import Spider
from celeriac.crawler.urls.seed import parse_seed
from celeriac.settings.errors import BadInput, near_miss
from celeriac.settings.fleet import FleetSettings
from celeriac.settings.spec import Spec

ENTRY_POINTS = "celeriac.spiders"

SpiderRef = str | type[Spider]

discovered: list[SpiderRef] = []
"""What a host such as Django has found, for every worker that starts in this process."""


def name_of(spider: type[Spider]) -> str:
    """A name is not inherited, or a subclass would stand in for its parent."""
    return str(vars(spider).get("name") or spider.__name__)


def is_reference(text: str) -> bool:
    """Whether the text says where a spider is, rather than what it is called."""
    return ":" in text or text.endswith(".py") or os.sep in text


def options_of(spider: type[Spider]) -> dict[str, Any]:
    try:
        spec = Spec.check(spider.options)
        if spec.spider or any(map(is_file, spec.output)):
            raise BadInput("a spider cannot choose another spider or an output file; the command does")
        spec = spec.model_copy(update={"output": list(map(check_target, spec.output))} if spec.output else {})
    except BadInput as error:
        raise BadInput(f"the options of spider {name_of(spider)!r}: {error}") from None
    return spec.model_dump(mode="json", exclude_unset=True)


def seeds_of(spider: Spider | type[Spider]) -> list[str]:
    seeds = getattr(spider, "seeds", ())
    try:
        return [parse_seed(seed) for seed in ([seeds] if isinstance(seeds, str) else seeds)]
    except (BadInput, TypeError) as error:
        raise BadInput(f"the spider's seeds: {error}") from None


def _import_file(path: Path) -> ModuleType:
    # Under its own name, a file called tasks.py or json.py would displace another module.
    name = f"celeriac_spiders_{hashlib.sha1(bytes(path), usedforsecurity=False).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _import(place: str) -> ModuleType:
    path = Path(place).expanduser().absolute()
    if place.endswith(".py") and not path.is_file():
        raise BadInput(f"there is no spider file {place}")
    folder = str(path.parent if place.endswith(".py") else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        return _import_file(path) if place.endswith(".py") else importlib.import_module(place)
    except Exception as error:
        raise BadInput(f"cannot load spiders from {place}: {describe(error)}") from None


def load(ref: SpiderRef) -> list[type[Spider]]:
    """The spiders in a file, a folder or a module, or the one after its colon."""
    if not isinstance(ref, str):
        if not (isinstance(ref, type) and issubclass(ref, Spider)):
            raise BadInput(f"{ref!r} is no subclass of celeriac.Spider")
        return [ref]
    place, _, wanted = ref.partition(":")
    if Path(place).is_dir() and not (Path(place) / "__init__.py").exists():
        return [spider for path in sorted(Path(place).glob("*.py")) for spider in load(str(path))]
    module = _import(place)
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Spider) and value is not Spider
    }
    if not wanted:
        own = [spider for spider in classes.values() if (spider.__module__ + ".").startswith(module.__name__ + ".")]
        return list(dict.fromkeys(own or classes.values()))
    classes = {name_of(spider): spider for spider in classes.values()} | classes
    if wanted not in classes:
        raise BadInput(f"{place} has no spider {wanted!r}{near_miss(wanted, classes)}")
    return [classes[wanted]]


def load_one(ref: str) -> type[Spider]:
    """The spider that a command line means: by place, or by the name of an installed one."""
    if not is_reference(ref):
        known = registry(FleetSettings.from_environment().spiders)
        if ref not in known:
            raise BadInput(f"no spider is called {ref!r}{near_miss(ref, known) or '; give its file, as in shop.py'}")
        return known[ref]
    spiders = load(ref)
    leaves = [one for one in spiders if not any(other is not one and issubclass(other, one) for other in spiders)]
    spiders = [spider for spider in spiders if spider in leaves or "name" in vars(spider)]
    if not spiders:
        raise BadInput(f"{ref} has no subclass of celeriac.Spider")
    if len(spiders) > 1:
        raise BadInput(f"{ref} has several spiders; choose one: {', '.join(f'{ref}:{s.__name__}' for s in spiders)}")
    return spiders[0]


def defined_here(base: type[Spider] = Spider) -> dict[str, type[Spider]]:
    """By name, every spider of this process. Of two with one name, as after a notebook's rerun, the later."""
    found: dict[str, type[Spider]] = {}
    for spider in base.__subclasses__():
        found |= {name_of(spider): spider, **defined_here(spider)}
    return found


def registry(refs: Iterable[SpiderRef]) -> dict[str, type[Spider]]:
    """By name: the installed spiders, those of the host, and those of `refs`."""
    installed = [f"{point.module}:{point.attr or ''}" for point in entry_points(group=ENTRY_POINTS)]
    found: dict[str, type[Spider]] = {}
    for ref in [*installed, *discovered, *refs]:
        for spider in load(ref):
            options_of(spider)
            other = found.setdefault(name_of(spider), spider)
            if other is not spider:
                raise BadInput(f"two spiders are called {name_of(spider)!r}: {other.__name__} and {spider.__name__}")
    return found
