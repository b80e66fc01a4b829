"""What a request may ask of a new crawl. It may name nothing of the server's: no file, no secret and no task."""

import inspect
import re
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, get_args
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo

from ....client import Client
from ....crawler.control.starting import IfExists
from ....crawler.sinks.targets import scheme_of
from ....settings.errors import BadInput
from ....settings.model import Flag, Options, flags_of
from ....settings.secrets import PLACEHOLDER
from ....settings.spec import Spec
from ....settings.values import FromPath, OneOrMore

MAX_DEPTH = 64

_SERVERS = ("postgresql", "postgres", "mysql", "mariadb", "mongodb")
_PARAMETERS = ("sslmode", "charset", "tls", "ssl", "authSource", "replicaSet", "retryWrites", "w", "appName")
"""Drivers have many more, among them some that read files or the environment."""
_HOST = re.compile(r"(?:[\w-][\w.-]*|\[[\da-f:.]+\])(?::\d+)?", re.ASCII | re.IGNORECASE)

Seeds = Annotated[list[str], OneOrMore, Field(description="The URLs to start from.")]


def names_a_path(declared: Any) -> bool:
    """Tells whether any part of an option's declaration says that it is a file or a folder."""
    if isinstance(declared, FieldInfo):
        return any(map(names_a_path, [declared.annotation, *declared.metadata]))
    if isinstance(declared, Flag):
        return declared.metavar in ("FILE", "DIR", "PATH")
    if isinstance(declared, type) and issubclass(declared, BaseModel):
        return any(map(names_a_path, declared.model_fields.values()))
    return declared is FromPath or any(map(names_a_path, get_args(declared)))


class _Keywords(Options):
    seeds: Seeds = []
    name: str | None = Field(None, description="Without one, each request starts a new crawl.")
    if_exists: IfExists = Field("resume", description="What to do if the name's latest crawl is unfinished.")


def _described(option: str) -> tuple[Any, FieldInfo]:
    field, flag = Spec.model_fields[option], flags_of(Spec).get(option)
    return field.rebuild_annotation(), Field(getattr(Spec(), option), description=flag and flag.help)


@cache
def new_crawl_model() -> type[Options]:
    """Returns a model of `client.crawl`'s keywords, less those that name a path."""
    options = (name for name, field in Spec.model_fields.items() if not names_a_path(field))
    fields: dict[str, Any] = {"args" if name == "arg" else name: _described(name) for name in options}
    return create_model("NewCrawl", __base__=_Keywords, **fields)


class NewCrawl(dict[str, Any]):
    """The keywords for `client.crawl`, as they were sent."""

    @classmethod
    def check(cls, body: dict[str, Any]) -> "NewCrawl":
        # These come first, since checking a value may open the file that it names.
        for key, value in body.items():
            _refuse_what_is_the_servers(key, value)
        given = cls({key: value for key, value in body.items() if value is not None or key == "keep"})
        checked = new_crawl_model().check(given).model_dump(include={"seeds", "output", "spider", "persistent"})
        for target in checked["output"]:
            _check_output(target)
        # The client would resume a crawl of that name with its stored options, its secrets among them.
        if not (checked["seeds"] or checked["spider"] or checked["persistent"]):
            raise BadInput("there is nothing to crawl: give seeds or a spider")
        return given


def _refuse_what_is_the_servers(key: str, value: Any) -> None:
    if key in Spec.model_fields and names_a_path(Spec.model_fields[key]):
        raise BadInput(f"{key}: names a file or a folder, so the HTTP API does not take it")
    if key in inspect.signature(Client.crawl).parameters and key not in new_crawl_model().model_fields:
        raise BadInput(f"{key}: only a Python program can give this")
    refuse_secrets(key, value)


def refuse_secrets(key: str, value: Any) -> None:
    """A request could have a worker send its secret to any server."""
    # A URL's parser drops tabs and line breaks.
    if any(PLACEHOLDER.search(re.sub(r"[\t\r\n]", "", text)) for text in _texts_in(value)):
        raise BadInput(f"{key}: the HTTP API takes no ${{NAME}}, which stands for a secret of the workers")


def _texts_in(value: Any, depth: int = 1) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise BadInput(f"the body is nested more than {MAX_DEPTH} levels deep")
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts_in(part, depth + 1)


def _check_output(target: str) -> None:
    scheme = scheme_of(target).partition("+")[0]
    if scheme not in _SERVERS:
        raise BadInput("output: the HTTP API takes a PostgreSQL, MySQL or MongoDB server, and no file; read /items")
    try:
        url = urlsplit(target)
    except ValueError:
        raise BadInput("output: the URL is malformed") from None
    # With any of these, a driver might find another host or query in the URL than is checked here.
    is_plain = target.count("@") == url.netloc.count("@") <= 1 and not re.search(r"[#;\s]", target)
    if not is_plain or not all(map(_HOST.fullmatch, url.netloc.rpartition("@")[2].split(","))):
        raise BadInput(f"output: write {scheme}://user:password@host/database, with the password percent-encoded")
    if scheme.startswith("postgres") and not (url.username and url.password):
        raise BadInput("output: give the user and the password, since libpq would send the worker's own")
    for parameter, _ in parse_qsl(url.query, keep_blank_values=True):
        if parameter not in _PARAMETERS:
            raise BadInput(f"output: the HTTP API takes no parameter {parameter!r}, only {', '.join(_PARAMETERS)}")
