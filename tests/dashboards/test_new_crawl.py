"""What the HTTP API lets a request ask of a new crawl."""

import pytest

from celeriac import BadInput
from celeriac.dashboards.web.api.new_crawl import NewCrawl, new_crawl_model
from celeriac.settings.keywords import Keywords

SEEDS = {"seeds": "https://shop.example/"}


def test_it_takes_every_keyword_but_those_that_name_a_path():
    assert Keywords.__annotations__.keys() - new_crawl_model().model_fields.keys() == {
        "files",
        "cache",
        "cookies",
        "ca_bundle",
    }


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("files", "saved"),
        ("files", "s3://bucket/saved"),
        ("cache", "responses"),
        ("cookies", "cookies.txt"),
        ("ca_bundle", "ca.pem"),
        ("on_finish", {"task": "shop.notify"}),
        ("output", "items.jsonl"),
        ("output", "-"),
        ("output", "file:///items.warc.gz"),
        ("output", "simplecache::postgresql://me:pw@db.example/shop"),
        ("output", ["mongodb://db.example/shop", "SQLite:///items.db"]),
        ("output", "duckdb:///items.db"),
        ("output", "mysql+pyodbc://name"),
        ("output", "postgresql:///shop"),
        ("output", "postgresql://me@db.example/shop"),
        ("output", "postgresql://me:pw@%2Frun%2Fdb/shop"),
        ("output", "postgresql://me:pw@db.example/shop?passfile=passwords"),
        ("output", "mysql+pymysql://me:pw@db.example/shop?local_infile=1"),
        ("output", "mongodb://db.sock/shop"),
        ("output", "mongodb://db.example/shop?tls=true;tlsCAFile=ca.pem"),
        ("output", "mongodb://db.example/shop?authMechanism=MONGODB-AWS"),
        ("output", "postgresql://me:${KEY}@db.example/shop"),
        ("header", "X-Key: ${KEY}"),
        ("user_agent", "${KEY}"),
        ("proxy", ["http://me:${KEY}@proxy.example"]),
        ("webhook", "https://hook.example/$\t{KEY}"),
        ("webhook_secret", "${KEY}"),
        ("domains", {"shop.example": {"header": {"X-Key": "${KEY}"}}}),
        ("login", {"url": "https://shop.example/in", "logged_in": "a", "fields": {"password": "${KEY}"}}),
        ("actions", [{"fill": "input", "value": "${KEY}"}]),
        ("args", {"${KEY}": 1}),
    ],
)
def test_it_takes_nothing_that_is_the_servers(key, value):
    with pytest.raises(BadInput, match=f"^{key}: .*(HTTP API|Python program|percent-encoded|libpq)"):
        NewCrawl.check(SEEDS | {key: value})


@pytest.mark.parametrize(
    "options",
    [
        {"output": "postgresql://me:p%40ss@db.example:5432/shop?sslmode=require"},
        {"output": ["mongodb://a.example:27017,b.example/shop?replicaSet=one"]},
        {"include": r"\.html$", "header": {"Cookie": "price=$5; a={b}"}, "keep": None},
    ],
)
def test_it_takes_a_database_server_and_a_plain_dollar(options):
    assert NewCrawl.check(SEEDS | options | {"files": None}) == SEEDS | options
