"""How much each table holds."""

from typing import NamedTuple

from sqlalchemy import Connection, func, inspect, select
from sqlalchemy.exc import OperationalError

from fairsteer.store import tables
from fairsteer.store.database import Database

_SQLITE = (
    "SELECT m.tbl_name, sum(s.pgsize) FROM dbstat('main', 1) s JOIN sqlite_master m USING (name) GROUP BY 1"
)


class TableSize(NamedTuple):
    name: str
    rows: int
    bytes: int | None
    """With its indexes. None where SQLite was built without `dbstat`."""


def table_sizes(database: Database) -> list[TableSize]:
    with database.snapshot() as connection:
        sizes, present = _bytes(connection), inspect(connection).get_table_names()
        return [
            TableSize(name, connection.scalar(select(func.count()).select_from(table)) or 0, sizes.get(name))
            for name, table in sorted(tables.metadata.tables.items())
            if name in present
        ]


def _bytes(connection: Connection) -> dict[str, int]:
    if connection.dialect.name != "sqlite":
        size = func.pg_total_relation_size
        return {
            name: connection.scalar(select(size(func.to_regclass(name)))) for name in tables.metadata.tables
        }
    try:
        return {row[0]: row[1] for row in connection.exec_driver_sql(_SQLITE)}
    except OperationalError:
        return {}
