"""Upserts items into a collection of a MongoDB database."""

import threading
from collections.abc import Mapping
from urllib.parse import parse_qs

from bson.errors import BSONError
from pymongo import MongoClient, ReplaceOne, errors
from pymongo.uri_parser import parse_uri

from ...settings.errors import BadInput
from ..common.outages import classify, mongodb_faults
from .errors import cannot_write
from .kinds import Kind, json_text, kind_of
from .logins import fill_url, with_dummy_secrets
from .protocol import Item

_TIMEOUT_MS = 4000
# MongoDB stores 100 levels.
_MAX_DEPTH = 90


def check_mongodb(target: str) -> str:
    try:
        # As a plain URL, since parsing the +srv form asks DNS. The options may hold secrets, so workers check those.
        parse_uri(with_dummy_secrets(target).replace("+srv://", "://", 1).partition("?")[0])
    except (errors.PyMongoError, ValueError):
        raise _malformed() from None
    return target


class MongoSink:
    def __init__(self, target: str, collection: str) -> None:
        self._target = target
        self._collection = collection
        self._url = fill_url(target)
        self._client: MongoClient[Item] | None = None
        self._lock = threading.Lock()

    def write(self, items: Mapping[str, Item]) -> None:
        if not items:
            return
        changes = [ReplaceOne({"_id": item_id}, _document(item), upsert=True) for item_id, item in items.items()]
        try:
            self._connect().get_default_database("celeriac")[self._collection].bulk_write(changes, ordered=False)
        except (errors.PyMongoError, BSONError) as error:
            faults = mongodb_faults(error)
            # A bulk error's own text quotes the documents.
            cause = Exception(faults[0].get("errmsg")) if faults else error
            raise classify(error)(cannot_write(self._target, cause)) from None

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def _connect(self) -> MongoClient[Item]:
        with self._lock:
            if self._client is None:
                given = "timeoutms" in parse_qs(self._url.partition("?")[2].lower())
                url = self._url if given else f"{self._url}{'&' if '?' in self._url else '?'}timeoutMS={_TIMEOUT_MS}"
                try:
                    self._client = MongoClient(url, connect=False)
                except (errors.InvalidURI, ValueError, OSError):
                    raise _malformed() from None
            return self._client


def _malformed() -> BadInput:
    # The URL is not quoted, since a malformed one cannot be redacted.
    return BadInput("the MongoDB URL or one of its options is wrong; write mongodb://user:password@host:port/database")


def _document(item: Item) -> Item:
    """Returns the item with the fields that MongoDB cannot hold moved into `_extra`, as JSON text."""
    extra = {name: value for name, value in item.items() if name in ("_id", "_extra") or not _fits({name: value}, 0)}
    if not extra:
        return item
    return {name: value for name, value in item.items() if name not in extra} | {"_extra": json_text(extra)}


def _fits(value: object, depth: int) -> bool:
    if depth > _MAX_DEPTH:
        return False
    if isinstance(value, dict):
        return all("\0" not in key and key[:1] != "$" and _fits(each, depth + 1) for key, each in value.items())
    if isinstance(value, list):
        return all(_fits(each, depth + 1) for each in value)
    return value is None or kind_of(value) is not Kind.HUGE
