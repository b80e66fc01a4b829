"""Finding spiders in files, modules and entry points. Nothing that is read from Redis is ever imported."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ...settings.errors import BadInput, near_miss
from ...settings.fleet import FleetSettings
from ..common.exceptions import describe
from ..control.starting import check_options
from ..sinks.registry import is_file
from ..spider import Spider, spec_keys
from ..urls.seed import parse_seed

ENTRY_POINTS = "celeriac.spiders"

SpiderRef = str | os.PathLike[str] | type[Spider]

discovered: list[SpiderRef] = []
"""What a host such as Django has found, for every worker that starts in this process."""


class MissingCode(Exception):
    """This worker lacks a crawl's spider or a callback. The work stays queued for one that has it."""


def name_of(spider: type[Spider]) -> str:
    """Returns the name that a spider is registered under. It is not inherited, or a subclass would hide its parent."""
    return ("name" in vars(spider) and spider.name) or spider.__name__


def is_reference(text: str) -> bool:
    """Whether the text says where a spider is, rather than what it is called."""
    return ":" in text or text.endswith(".py") or os.sep in text


def options_of(spider: type[Spider]) -> dict[str, Any]:
    try:
        options = check_options(spec_keys(spider.options))
        if options.get("spider") or any(map(is_file, options.get("output", ()))):
            raise BadInput("a spider cannot choose another spider or an output file; the command does")
    except BadInput as error:
        raise BadInput(f"the options of spider {name_of(spider)!r}: {error}") from None
    return options


def seeds_of(spider: Spider | type[Spider]) -> list[str]:
    seeds = getattr(spider, "seeds", ())
    if isinstance(seeds, cached_property):
        return []  # only a worker has an instance to ask
    try:
        return [parse_seed(seed) for seed in ([seeds] if isinstance(seeds, str) else seeds)]
    except (BadInput, TypeError) as error:
        raise BadInput(f"the spider's seeds: {error}") from None


def _search(folder: Path) -> None:
    # Last, so that a file called json.py displaces no other module.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def _own_name(path: Path) -> str | None:
    """The name by which the file's neighbours import it, unless that belongs to another module."""
    top = path.parent if path.name == "__init__.py" else path
    while (top.parent / "__init__.py").is_file() and top.parent.name.isidentifier():
        top = top.parent
    _search(top.parent)
    parts = [part for part in path.with_suffix("").relative_to(top.parent).parts if part != "__init__"]
    if any("." in part for part in parts) or parts[0] == "__main__":
        return None
    spec = importlib.util.find_spec(parts[0])
    is_ours = spec and spec.origin and Path(spec.origin).resolve() in (top.resolve(), (top / "__init__.py").resolve())
    return ".".join(parts) if is_ours else None


def _import_file(path: Path) -> ModuleType:
    # Under its own name where it can be: imported twice, it would connect its receivers twice.
    if name := _own_name(path):
        return importlib.import_module(name)
    _search(path.parent)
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
    path, is_path = _path(place), place.endswith(".py") or os.sep in place
    if is_path and not (path.is_file() and path.suffix == ".py"):
        raise BadInput(f"there is no spider file {place}")
    try:
        if is_path:
            return _import_file(path)
        _search(Path.cwd())
        return importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise BadInput(f"cannot load spiders from {place}: {describe(error)}") from None


def _path(place: str) -> Path:
    return Path(os.path.normpath(Path(place).expanduser().absolute()))


def _classes(module: ModuleType) -> dict[str, type[Spider]]:
    values = vars(module).items()
    return {
        name: one for name, one in values if isinstance(one, type) and issubclass(one, Spider) and one is not Spider
    }


def _modules(place: str) -> list[ModuleType]:
    """A folder, or a package that has no spider at its top, stands for the files in it."""
    if _path(place).is_dir():
        folders, top = [_path(place)], _path(place) / "__init__.py"
        module = _import(str(top)) if top.is_file() else None
    else:
        module = _import(place)
        folders = list(map(Path, getattr(module, "__path__", ())))
    if module and (_classes(module) or not folders):
        return [module]
    return [_import(str(path)) for folder in folders for path in sorted(folder.glob("[!_.]*.py"))]


def _own(module: ModuleType) -> list[type[Spider]]:
    """Those that it defines or, if it defines none, those that it imports."""
    classes = list(_classes(module).values())
    return [spider for spider in classes if f"{spider.__module__}.".startswith(f"{module.__name__}.")] or classes


def load(ref: SpiderRef) -> list[type[Spider]]:
    """The spiders in a file, a folder or a module, or the one after its colon."""
    if not isinstance(ref, str | os.PathLike):
        if not (isinstance(ref, type) and issubclass(ref, Spider)):
            raise BadInput(f"{ref!r} is no subclass of celeriac.Spider")
        return [ref]
    place, _, wanted = os.fspath(ref).strip().partition(":")
    if not place:
        raise BadInput(f"{ref!r} names no file or module of spiders")
    modules = _modules(place)
    if not wanted:
        return list(dict.fromkeys(spider for module in modules for spider in _own(module)))
    classes = {name: spider for module in modules for name, spider in _classes(module).items()}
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
                both = " and ".join(f"{each.__module__}.{each.__name__}" for each in (other, spider))
                raise BadInput(f"two spiders are called {name_of(spider)!r}: {both}")
    return found
