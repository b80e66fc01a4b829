import json
import sqlite3
import subprocess
import sys
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from decimal import Decimal

import psycopg
import pymongo
import pytest
import sqlalchemy
from psycopg.rows import dict_row

from celeriac.crawler.common.outages import DOUBTFUL_TRIES, is_database_error, is_outage
from celeriac.crawler.sinks import sql
from celeriac.crawler.sinks.registry import check_target, open_database
from celeriac.settings.errors import BadInput, Error, Unavailable
from tests.support.databases import MongoDB, PgBouncer, PostgreSQL
from tests.support.ports import free_port

AWKWARD_SECRET = "p@ss:w/rd?#%41 &+é"


@pytest.fixture(scope="module")
def postgres_server():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="module")
def pooler(postgres_server):
    with PgBouncer(postgres_server) as server:
        yield server


@pytest.fixture(scope="module")
def mongo_server():
    with MongoDB() as server:
        yield server


class Sqlite:
    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"
        self.impatient_url = f"{self.url}?timeout=0.05"

    def run(self, statement):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(statement)]

    def rows(self, table="items"):
        return self.run(f'select * from "{table}" order by _id')

    @contextmanager
    def locked(self):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.execute("begin exclusive")
            yield


class Postgres:
    def __init__(self, server):
        self.server = server
        self.name = f"d{uuid.uuid4().hex}"
        self.url = self.impatient_url = server.url(self.name)
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute(f"create database {self.name}")

    def run(self, statement):
        with psycopg.connect(self.url, row_factory=dict_row) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def rows(self, table="items"):
        return self.run(f'select * from "{table}" order by _id')

    @contextmanager
    def locked(self):
        with psycopg.connect(self.url) as connection:
            connection.execute("lock table items")
            yield


class Mongo:
    def __init__(self, server):
        self.server = server
        self.url = server.url(f"d{uuid.uuid4().hex}")
        self.impatient_url = f"{self.url}?timeoutMS=300"

    def rows(self, table="items"):
        with pymongo.MongoClient(self.url) as client:
            return list(client.get_default_database()[table].find().sort("_id"))

    @contextmanager
    def locked(self):
        with pymongo.MongoClient(self.url) as client:
            client.admin.command("fsync", lock=True)
            try:
                yield
            finally:
                client.admin.command("fsyncUnlock")


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "out.db")


@pytest.fixture
def postgres(postgres_server):
    return Postgres(postgres_server)


@pytest.fixture
def mongo(mongo_server):
    return Mongo(mongo_server)


@pytest.fixture(params=["sqlite", "postgres", "mongo"])
def database(request):
    return request.getfixturevalue(request.param)


def on(*names):
    return pytest.mark.parametrize("database", names, indirect=True)


def store(url, *batches):
    with closing(open_database(check_target(url))) as sink:
        for batch in batches:
            sink.write(batch)


def write_patiently(sink, items):
    for _ in range(200):
        try:
            return sink.write(items)
        except Unavailable:
            continue
    pytest.fail("the database stayed unavailable")


def items_in(database):
    """Reads items back as the docs say to: the columns, then `_extra` over them."""
    items = {}
    for row in database.rows():
        item_id, extra = row.pop("_id"), json.loads(row.pop("_extra", None) or "{}")
        for name, value in row.items():
            if isinstance(value, Decimal):
                row[name] = json.loads(str(value))
            elif isinstance(database, Sqlite) and isinstance(value, str) and value.startswith(("[", "{")):
                row[name] = json.loads(value)
        items[item_id] = {name: value for name, value in row.items() if value is not None} | extra
    return items


def failure_of(url):
    with pytest.raises(Error) as caught:
        store(url, {"a": {"n": 1}})
    assert not isinstance(caught.value, Unavailable)
    assert "\n" not in str(caught.value)
    return caught.value


def test_each_table_upserts_on_its_own_keys(database):
    batches = [("Our shop", {"1": {"sku": "a", "n": 1}}), ("order", {"1": {"sku": "a", "n": 7}})]
    batches.append(("Our shop", {"1": {"sku": "b", "n": 2}, "2": {"sku": "a", "n": 3}}))
    for table, items in batches:
        with closing(open_database(check_target(database.url), table, ["sku"])) as sink:
            sink.write(items)
    assert sorted((row["sku"], row["n"]) for row in database.rows("Our shop")) == [("a", 3), ("b", 2)]
    assert [(row["sku"], row["n"]) for row in database.rows("order")] == [("a", 7)]


def test_an_item_is_replaced_whole_and_late_fields_get_columns(database):
    first = {"a": {"id": 7, "title": "Old", "gone": True}, "b": {"title": "Zoë"}}
    store(database.url, {}, first)
    store(database.url, {"a": {"id": 7, "title": "New"}}, {"c": {"late": 1.5}, "d": {}})
    assert items_in(database) == {"a": {"id": 7, "title": "New"}, "b": {"title": "Zoë"}, "c": {"late": 1.5}, "d": {}}
    assert [row.get("_extra") for row in database.rows()] == [None] * 4


def test_any_value_can_follow_any_other_in_a_column(database):
    values = [5, 0.1 + 0.2, "007", "", True, 2**63 - 1, 2**64 - 1, -(2**63), "a\0b", ["x", 1], {"k": {"n\0": [2**63]}}]
    values += [{"$ref": "#/a", "a.b": None}, json.loads("[" * 120 + "]" * 120)]
    items = {"-": {f"f{n}": value for n, value in enumerate(values)}}
    later = {f"{m:02}": {f"f{n}": value for n in range(len(values))} for m, value in enumerate(values)}
    store(database.url, items, later)
    assert items_in(database) == items | later


def test_any_text_can_name_a_field(database):
    names = ["_id", "_ID", "_extra", "title", "Title", "", " ", "a b", 'x"; drop table items; --', "it's", "select"]
    names += [
        "50%",
        "%s",
        "%(c1)s",
        ":c1",
        "?",
        "$1",
        "$set",
        "a.b",
        "a\0b",
        "a\nb",
        "xmin",
        "rowid",
        "東京",
        "c0",
        "c2",
    ]
    names += ["é" * 40 + "1", "é" * 40 + "2", "__[POSTCOMPILE_c0]", "a\\", "[a]", "`a`", "É", "é", "_id_1"]
    names += ["OID", "_rowid_"]
    item = {name: f"value {n}" for n, name in enumerate(names)}
    store(database.url, {"a": item})
    store(database.url, {"b": dict(reversed(item.items()))})
    assert items_in(database) == {"a": item, "b": item}
    assert {"a b", "50%", "select", "東京", "it's"} <= database.rows()[0].keys()


@on("sqlite", "postgres")
def test_more_fields_than_a_table_has_room_for(database):
    item = {f"f{n}": f"{n:023}" for n in range(2100)}
    store(database.url, {"a": item})
    assert items_in(database) == {"a": item}


def test_postgresql_columns_have_types_that_queries_can_use(postgres):
    first = {"price": 5, "ratio": 0.5, "sold": False, "tags": ["a"], "stock": None, "parent": None}
    store(postgres.url.replace("postgresql:", "postgres:"), {"a": first}, {"b": {"price": 5.5, "stock": 3}})
    assert postgres.run("select sum(price) as total, max(stock) as stock from items") == [{"total": 10.5, "stock": 3}]
    found = postgres.run("select _id, parent from items where tags ? 'a' and not sold and ratio < 1")
    assert found == [{"_id": "a", "parent": None}]
    assert postgres.run("select _id from items where tags is null") == [{"_id": "b"}]


def test_threads_of_several_workers_race_to_make_the_table_and_its_columns(database):
    sinks = [open_database(database.url) for _ in range(3)]
    shared = {f"shared{n}": {"n": n} for n in range(5)}
    batches = [{f"i{n}": {"n": n, f"f{n % 6}": "x", "case" if n % 2 else "CASE": n}} for n in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: write_patiently(sinks[n % 3], batches[n] | shared), range(24)))
    for sink in sinks:
        sink.close()
    assert items_in(database) == shared | {key: item for batch in batches for key, item in batch.items()}


def test_processes_share_an_sqlite_file(sqlite):
    script = """if True:
        import sys
        from celeriac.crawler.sinks.registry import open_database
        sink = open_database(sys.argv[1] + "?timeout=60")
        print(flush=True)
        sys.stdin.read()
        for n in range(10):
            sink.write({f"{sys.argv[2]}{n}": {f"f{n}": n}})
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    workers = [subprocess.Popen([sys.executable, "-c", script, sqlite.url, name], **pipes) for name in "abc"]
    for worker in workers:
        with worker.stdout:
            worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert items_in(sqlite) == {f"{name}{n}": {f"f{n}": n} for name in "abc" for n in range(10)}


def test_a_locked_database_is_unavailable_until_it_is_free(database, monkeypatch):
    monkeypatch.setattr(sql, "TIMEOUT", 0.2)
    store(database.url, {"a": {"n": 1}})
    with closing(open_database(database.impatient_url)) as sink:
        with database.locked(), pytest.raises(Unavailable):
            sink.write({"b": {"n": 2}})
        write_patiently(sink, {"b": {"n": 2}})
    assert items_in(database) == {"a": {"n": 1}, "b": {"n": 2}}


@on("postgres", "mongo")
def test_a_stopped_server_is_unavailable_until_it_is_back(database):
    with closing(open_database(database.impatient_url)) as sink:
        write_patiently(sink, {"a": {"n": 1}})
        database.server.stop()
        try:
            with closing(open_database(database.impatient_url)) as unconnected:
                for each in (sink, unconnected):
                    with pytest.raises(Unavailable, match=r"^cannot write to [^\n]*127\.0\.0\.1[^\n]*$") as caught:
                        each.write({"b": {"n": 2}})
                    assert PostgreSQL.password not in str(caught.value)
        finally:
            database.server.start()
        write_patiently(sink, {"b": {"n": 2}})
    assert items_in(database) == {"a": {"n": 1}, "b": {"n": 2}}


def test_a_full_disk_makes_sqlite_unavailable_until_there_is_room(sqlite):
    script = """if True:
        import resource, sys
        from celeriac.crawler.sinks.registry import open_database
        from celeriac.settings.errors import Unavailable
        sink, limits = open_database(sys.argv[1]), resource.getrlimit(resource.RLIMIT_FSIZE)
        sink.write({"a": {"text": "x"}})
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        try:
            sink.write({"b": {"text": "x" * 100_000}})
        except Unavailable:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            sink.write({"c": {"text": "y"}})
    """
    subprocess.run([sys.executable, "-c", script, sqlite.url], check=True)
    assert items_in(sqlite) == {"a": {"text": "x"}, "c": {"text": "y"}}


@on("sqlite", "postgres")
def test_a_dropped_table_is_made_again(database):
    with closing(open_database(database.url)) as sink:
        sink.write({"a": {"n": 1}})
        database.run("drop table items")
        sink.write({"b": {"n": 2}})
    assert items_in(database) == {"b": {"n": 2}}


@on("sqlite", "postgres")
def test_an_applications_own_table_is_left_alone(database):
    database.run("create table items (sku text)")
    assert "did not make" in str(failure_of(database.url))
    with pytest.raises((sqlite3.OperationalError, psycopg.errors.UndefinedColumn)):
        database.run("select n from items")


def test_what_waiting_will_not_mend_is_a_plain_error_with_no_password(postgres_server, mongo_server, sqlite):
    sqlite.path.write_text("This is no database. " * 20)
    for url, words in {
        postgres_server.url(login="celeriac:wrong@hunter2"): "authentication failed",
        postgres_server.url("missing"): '"missing" does not exist',
        postgres_server.url() + "?colour=red": "colour",
        mongo_server.url(login="nobody:hunter2"): "Authentication failed",
        sqlite.url: "not a database",
    }.items():
        error = failure_of(url)
        assert words in str(error)
        shown = "".join(traceback.format_exception(error, limit=0))
        assert "hunter2" not in shown
        assert PostgreSQL.password not in shown


def test_values_reach_their_own_columns_behind_pgbouncer(postgres, pooler):
    url = pooler.url(postgres.name)
    with psycopg.connect(url) as one, psycopg.connect(url) as other:
        assert one.execute("select pg_backend_pid()").fetchone() != other.execute("select pg_backend_pid()").fetchone()
    sinks = {field: open_database(url) for field in "abc"}
    items = {f"{field}{n}": {field: field} for n in range(12) for field in sinks}
    for item_id, item in items.items():
        sinks[item_id[0]].write({item_id: item, f"{item_id} too": item})
    for sink in sinks.values():
        sink.close()
    assert items_in(postgres) == items | {f"{item_id} too": item for item_id, item in items.items()}
    # The application shares these sessions, and must find nothing left in them.
    left = """select (select count(*) from pg_prepared_statements), current_setting('lock_timeout'),
        (select count(*) from pg_locks where locktype = 'advisory')"""
    with psycopg.connect(url) as one, psycopg.connect(url) as other:
        assert one.execute(left).fetchone() == other.execute(left).fetchone() == (0, "0", 0)


def test_what_pgbouncer_refuses_is_no_outage(pooler):
    assert "authentication failed" in str(failure_of(pooler.url(login="celeriac:wrong")))
    assert "unsupported startup" in str(failure_of(pooler.url() + "?options=-cwork_mem%3D1MB"))
    assert "missing" in str(failure_of(pooler.url("missing")))


def test_a_read_only_database_is_waited_for_only_as_long_as_a_failover_takes(postgres):
    postgres.run(f"alter database {postgres.name} set default_transaction_read_only = on")
    with closing(open_database(postgres.url)) as sink:
        with pytest.raises(Unavailable, match="read-only") as caught:
            sink.write({"a": {"n": 1}})
        assert (is_outage(caught.value, 0), is_outage(caught.value, DOUBTFUL_TRIES)) == (True, False)
        with psycopg.connect(postgres.server.url()) as connection:
            connection.execute(f"alter database {postgres.name} reset all")
        sink.write({"a": {"n": 1}})
    assert items_in(postgres) == {"a": {"n": 1}}


@pytest.mark.parametrize("module", ["pymysql.err", "MySQLdb", "mysql.connector.errors"])
@pytest.mark.parametrize(
    ("code", "message", "at_first", "for_ever"),
    [
        (1364, "Field 'x' doesn't have a default value", False, False),
        (3819, "Check constraint 't_chk_1' is violated.", False, False),
        (1045, "Access denied for user", False, False),
        (1205, "Lock wait timeout exceeded", True, True),
        (1161, "Got timeout writing communication packets", True, True),
        (2003, "Can't connect to MySQL server", True, True),
        (2003, "Can't connect to MySQL server: certificate verify failed", False, False),
        (1290, "The MySQL server is running with the --read-only option", True, False),
        (0, "", True, False),
    ],
)
def test_mysqls_errors_are_told_from_outages_by_their_codes(module, code, message, at_first, for_ever):
    error = type("OperationalError", (Exception,), {"__module__": module})(code, message)
    assert (is_outage(error), is_outage(error, DOUBTFUL_TRIES)) == (at_first, for_ever)


def test_a_spiders_own_database_errors_are_told_from_outages(postgres, mongo, sqlite):
    def with_psycopg(url, statement=""):
        with psycopg.connect(url) as connection:
            connection.execute(statement)

    def with_sqlalchemy(url, statement=""):
        engine = sqlalchemy.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool
        )
        with engine.begin() as connection:
            connection.exec_driver_sql(statement)

    def with_pymongo(url, *documents):
        with pymongo.MongoClient(url) as client:
            client.get_default_database()["own"].insert_many(documents)

    def is_waited_for(write, *args):
        with pytest.raises(Exception, check=is_database_error) as caught:
            write(*args)
        return is_outage(caught.value, DOUBTFUL_TRIES)

    for each in (postgres, sqlite):
        each.run("create table own (code varchar(2) not null)")
    postgres.run("create role guest login password 'guest'")
    closed = psycopg.connect(postgres.url)
    closed.close()
    for write in (with_psycopg, with_sqlalchemy):
        assert not is_waited_for(write, postgres.server.url("missing"))
        assert not is_waited_for(write, postgres.server.url(login="celeriac:wrong"))
        assert not is_waited_for(write, postgres.server.url(postgres.name, "guest:guest"), "table own")
        assert not is_waited_for(write, postgres.url, "insert into own values ('too long')")
        assert not is_waited_for(write, postgres.url, "insert into own values (null)")
        assert not is_waited_for(write, postgres.url, "set transaction read only; delete from own")
        assert is_waited_for(write, postgres.url, "select pg_terminate_backend(pg_backend_pid())")
        assert is_waited_for(write, f"postgresql://127.0.0.1:{free_port()}/down")
    assert not is_waited_for(closed.execute, "table own")
    with psycopg.connect(postgres.url) as connection:
        (cursor := connection.cursor()).close()
        assert not is_waited_for(cursor.execute, "table own")
    assert not is_waited_for(sqlite.run, "insert into own values (null)")
    assert not is_waited_for(sqlite3.connect, sqlite.path / "below")
    assert not is_waited_for(with_sqlalchemy, f"sqlite:///file:{sqlite.path}?mode=ro&uri=true", "delete from own")
    with sqlite.locked():
        assert is_waited_for(with_sqlalchemy, sqlite.impatient_url, "delete from own")
    assert not is_waited_for(with_pymongo, mongo.server.url(login="nobody:wrong"), {})
    assert not is_waited_for(with_pymongo, mongo.url, {"_id": 1}, {"_id": 1})
    assert not is_waited_for(with_pymongo, mongo.url, {"html": "x" * 17 * 2**20})
    assert is_waited_for(with_pymongo, f"mongodb://127.0.0.1:{free_port()}/down?timeoutMS=50", {})


def test_an_item_too_large_for_mongodb_is_a_short_error(mongo):
    with pytest.raises(Error, match=r"^.{,300}$") as caught:
        store(mongo.url, {"a": {"html": "x" * 17 * 2**20}})
    assert not isinstance(caught.value, Unavailable)


def test_a_secret_with_url_characters_opens_postgresql(postgres, monkeypatch):
    postgres.run(f"create role writer login superuser password '{AWKWARD_SECRET}'")
    url = f"postgresql://writer:${{PASSWORD}}@${{HOST}}/{postgres.name}"
    assert check_target(url) == url
    with pytest.raises(BadInput, match="CELERIAC_SECRET_PASSWORD"):
        open_database(url)
    monkeypatch.setenv("CELERIAC_SECRET_PASSWORD", AWKWARD_SECRET)
    monkeypatch.setenv("CELERIAC_SECRET_HOST", f"127.0.0.1:{postgres.server.port}")
    store(url, {"a": {"n": 1}})
    store(f"postgresql://writer@${{HOST}}/{postgres.name}?password=${{PASSWORD}}", {"b": {"n": 2}})
    assert items_in(postgres) == {"a": {"n": 1}, "b": {"n": 2}}


def test_a_secret_with_url_characters_opens_mongodb(mongo, monkeypatch):
    with pymongo.MongoClient(mongo.url) as client:
        client.get_default_database().command("createUser", "writer", pwd=AWKWARD_SECRET, roles=["readWrite"])
    monkeypatch.setenv("CELERIAC_SECRET_PASSWORD", AWKWARD_SECRET)
    store(mongo.url.replace("://", "://writer:${PASSWORD}@"), {"a": {"n": 1}})
    assert items_in(mongo) == {"a": {"n": 1}}
