"""Upserts items into a table of any database that SQLAlchemy knows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import Column, Connection, MetaData, Table, exc, inspect, types
from sqlalchemy.dialects import postgresql

from ...settings.errors import Error
from ...settings.secrets import redact
from ..common.outages import Doubtful, classify, is_outage
from .errors import cannot_write
from .protocol import Item
from .sql_rows import EXTRA, ID, Columns, ColumnType, long_text, new_columns, row_for
from .sql_url import TIMEOUT, engine_for

# Databases limit the parameters of one statement, Oracle's IN to 1,000.
_IDS_AT_ONCE = 500


class SqlSink:
    """Threads share the sink with no lock, so that in an outage none waits for the others' time-outs."""

    def __init__(self, target: str, table: str) -> None:
        self._target = target
        self._table = table
        self._engine = engine_for(target)
        self._dialect = self._engine.dialect.name
        # Replaced whole and never changed. It may lag behind the table.
        self._columns: Columns = {}

    def write(self, items: Mapping[str, Item]) -> None:
        if not items:
            return
        try:
            with self._engine.connect() as connection:
                try:
                    self._write(connection, items, self._columns)
                except exc.DBAPIError as error:
                    if is_outage(error):
                        raise
                    # The table may have been dropped or altered since it was last looked at.
                    self._write(connection, items, {})
        except exc.SQLAlchemyError as error:
            kind = classify(error)
            if kind is Doubtful:
                # After a failover, the pool's connections still lead to the old primary.
                self._engine.dispose()
            raise kind(cannot_write(self._target, getattr(error, "orig", None) or error)) from None

    def close(self) -> None:
        self._engine.dispose()

    def _write(self, connection: Connection, items: Mapping[str, Item], columns: Columns) -> None:
        columns = columns or self._read_columns(connection) or self._create(connection)
        while missing := new_columns(items.values(), columns, self._dialect):
            columns = self._add(connection, missing, columns)
        self._columns = columns
        # In one order everywhere, so that workers that repeat each other's items do not deadlock.
        rows = [row_for(item_id, items[item_id], columns) for item_id in sorted(items)]
        with self._transaction(connection):
            self._replace(connection, rows, columns)

    def _replace(self, connection: Connection, rows: list[dict[str, object]], columns: Columns) -> None:
        """Deletes and inserts: every dialect can, and it clears the columns that this worker has not heard of."""
        used = {name for row in rows for name in row}
        # Parameters are named after a column's key, so no field's name becomes one.
        keys = {name: f"c{number}" for number, name in enumerate(columns) if name in used}
        table = Table(
            self._table,
            MetaData(),
            *(Column(name, _parameter_type(columns[name]), key=key, quote=True) for name, key in keys.items()),
        )
        for start in range(0, len(rows), _IDS_AT_ONCE):
            ids = [row[ID] for row in rows[start : start + _IDS_AT_ONCE]]
            connection.execute(table.delete().where(table.c[keys[ID]].in_(ids)))
        insert = table.insert()
        if self._dialect == "postgresql":
            # A row that is there now came from a worker that stored the same item since the delete.
            insert = postgresql.insert(table).on_conflict_do_nothing(index_elements=[table.c[keys[ID]]])
        connection.execute(insert, [{key: row.get(name) for name, key in keys.items()} for row in rows])

    def _read_columns(self, connection: Connection) -> Columns:
        """Returns the table's columns, or none if there is no table."""
        with self._transaction(connection):
            try:
                found = inspect(connection).get_columns(self._table)
            except exc.NoSuchTableError:
                return {}
        columns = {column["name"]: column["type"] for column in found}
        # SQLAlchemy finds no columns, and no error, in an SQLite table that is made while it looks.
        if columns and not {ID, EXTRA} <= columns.keys():
            raise Error(
                f"{redact(self._target)} has a table {self._table!r} that celeriac did not make, "
                f"with no {ID} or {EXTRA} column: name another with --table"
            )
        return columns

    def _create(self, connection: Connection) -> Columns:
        key = Column(ID, types.String(255), primary_key=True, quote=True)
        table = Table(self._table, MetaData(), key, Column(EXTRA, long_text(self._dialect), quote=True))
        with self._changing(connection, {}):
            table.create(connection)
        return self._read_columns(connection)

    def _add(self, connection: Connection, missing: Mapping[str, ColumnType], columns: Columns) -> Columns:
        table = connection.dialect.identifier_preparer.quote(self._table)
        with self._changing(connection, columns):
            for name, column_type in missing.items():
                quoted = connection.dialect.identifier_preparer.quote_identifier(name)
                declared = "" if isinstance(column_type, types.NullType) else column_type.compile(connection.dialect)
                connection.exec_driver_sql(f"ALTER TABLE {table} ADD {quoted} {declared}")
        return self._read_columns(connection) or self._create(connection)

    @contextmanager
    def _changing(self, connection: Connection, before: Columns) -> Iterator[None]:
        """Runs a change to the table, and ignores its failure if another worker changed the table first."""
        try:
            with self._transaction(connection):
                yield
        except exc.DBAPIError as error:
            if is_outage(error) or self._read_columns(connection).keys() == before.keys():
                raise

    @contextmanager
    def _transaction(self, connection: Connection) -> Iterator[None]:
        with connection.begin():
            if self._dialect == "postgresql":
                # For each transaction, since a pooler such as PgBouncer keeps no setting of a session.
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{TIMEOUT}s'")
            yield


def _parameter_type(column_type: ColumnType) -> ColumnType:
    # A JSON column would otherwise store a missing field as JSON's null.
    return type(column_type)(none_as_null=True) if isinstance(column_type, types.JSON) else column_type
