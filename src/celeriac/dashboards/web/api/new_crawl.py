"""What a request may ask of a new crawl. It may name nothing of the server's: no file, no secret and no task."""

import inspect
import re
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
from ....settings.spec import Spec
from ....settings.timing import Timing
from ....settings.values import FromPath, OneOrMore
from ....submission import Submission
from .exposure import exposed_by, refuse_secrets

_SERVERS = re.compile(r"postgres(ql)?(\+psycopg2?)?|(mysql|mariadb)(\+pymysql|\+mysqldb)?|mongodb(\+srv)?")
"""Other drivers, such as ODBC's, take a host's name for an entry in the worker's own configuration."""
_PARAMETERS = ("sslmode", "charset", "tls", "ssl", "authSource", "replicaSet", "retryWrites", "w", "appName")
"""Drivers have many more, among them some that read files or the environment."""
# MongoDB's driver takes a name that ends in .sock for a file.
_HOST = re.compile(r"(?:[\w-][\w.-]*(?<!\.sock)|\[[\da-f:.]+\])(?::\d+)?", re.ASCII | re.IGNORECASE)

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


def _described(model: type[Options]) -> dict[str, Any]:
    """Returns the model's fields with their help, less those that name a path."""
    defaults, helps = model(), {name: flag.help for name, flag in flags_of(model).items()}
    return {
        name: (field.rebuild_annotation(), Field(getattr(defaults, name), description=helps.get(name)))
        for name, field in model.model_fields.items()
        if not names_a_path(field)
    }


@cache
def new_crawl_model() -> type[Options]:
    """Returns a model of `client.crawl`'s keywords, less those that name a path."""
    fields = _described(Spec) | _described(Timing)
    fields["args"] = fields.pop("arg")
    return create_model("NewCrawl", __base__=_Keywords, **fields)


class NewCrawl(dict[str, Any]):
    """The keywords for `client.crawl`, as they were sent."""

    @classmethod
    def check(cls, body: dict[str, Any]) -> "NewCrawl":
        # These come first, since checking a value may open the file that it names.
        given = cls({key: value for key, value in body.items() if value is not None or key == "keep"})
        for key, value in given.items():
            _refuse_what_is_the_servers(key, value)
        checked = new_crawl_model().check(given).model_dump(include={"seeds", "output", "spider", "persistent"})
        for target in checked["output"]:
            _check_output(target)
        # The client would resume a crawl of that name with its stored options, its secrets among them.
        if not (checked["seeds"] or checked["spider"] or checked["persistent"]):
            raise BadInput("there is nothing to crawl: give seeds or a spider")
        return given

    def submission(self) -> Submission:
        options = dict(self)
        return Submission(options.pop("seeds", ()), options, exposed_by(self))


def _refuse_what_is_the_servers(key: str, value: Any) -> None:
    if key in Spec.model_fields and names_a_path(Spec.model_fields[key]):
        raise BadInput(f"{key}: names a file or a folder, so the HTTP API does not take it")
    if key in inspect.signature(Client.crawl).parameters and key not in new_crawl_model().model_fields:
        raise BadInput(f"{key}: only a Python program can give this")
    refuse_secrets(key, value)


def _check_output(target: str) -> None:
    if not _SERVERS.fullmatch(scheme := scheme_of(target)):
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
