"""Imports of files: the records, what was noticed, and the rows that could not be read."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Index, insert, select
from sqlalchemy.exc import DBAPIError

from fairsteer.model.jobs import Rejected
from fairsteer.model.jobtable import JobTable
from fairsteer.store import tables
from fairsteer.store.database import Database
from fairsteer.store.saving import Saving

_WORTH_ANALYSING = 10_000
_FOR_BULK = (
    "SET LOCAL statement_timeout = '1h'; SET LOCAL maintenance_work_mem = '256MB';"
    "SET LOCAL default_statistics_target = 20"
)


@dataclass
class Import:
    database: Database
    connection: Connection
    clusters: dict[str, Saving] = field(default_factory=dict)

    def add(self, sightings: JobTable) -> None:
        for cluster, jobs in sightings.by_cluster().items():
            if cluster not in self.clusters:
                self.clusters[cluster] = Saving(self.database, self.connection, cluster).begin()
            self.clusters[cluster].add(jobs)

    @property
    def new(self) -> int:
        return sum(saving.new for saving in self.clusters.values())

    @property
    def changed(self) -> int:
        """A record that is seen again within the import, further on in its life, counts again."""
        return sum(saving.changed for saving in self.clusters.values())

    def record(self, now: int, summary: Mapping[str, Any], rejected: Sequence[Rejected]) -> None:
        """A row that an earlier import rejected is not kept twice."""
        table = tables.imports
        number = self.connection.scalar(insert(table).returning(table.c.id), {"at": now, "summary": summary})
        rows = [
            {name: _storable(value) for name, value in row._asdict().items()}
            | {"import_id": number, "digest": hashlib.sha256(ascii(row[:3]).encode()).hexdigest()}
            for row in rejected
        ]
        if rows:
            self.connection.execute(self.database.upsert(tables.rejected_rows), rows)


@contextmanager
def importing(database: Database) -> Iterator[Import]:
    """One transaction: all that is added is stored, or nothing. Two at once could wait for each other."""
    with database.exclusive("import"), database.transaction() as connection:
        on_sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql("PRAGMA cache_size=-131072" if on_sqlite else _FOR_BULK)
        later = [] if on_sqlite else _drop_indexes_if_empty(connection)
        running = Import(database, connection)
        yield running
        for saving in running.clusters.values():
            saving.binder.set_off()
        for index in later:
            index.create(connection)
        for saving in running.clusters.values():
            saving.finish()
        if running.new > _WORTH_ANALYSING and not on_sqlite:
            # Until it knows how large the table has become, PostgreSQL reads all of it for any query.
            connection.exec_driver_sql("ANALYZE jobs (cluster, end_time, last_time, first_time, state)")


def _drop_indexes_if_empty(connection: Connection) -> list[Index]:
    """Building them afterwards is much quicker. It shuts out readers, but there is nothing to read yet."""
    if connection.execute(select(tables.clusters.c.cluster).limit(1)).first():
        return []
    try:
        with connection.begin_nested():
            connection.exec_driver_sql("LOCK TABLE jobs NOWAIT")
            for index in tables.jobs.indexes:
                index.drop(connection)
    except DBAPIError:  # The table is in use, or is not this role's.
        return []
    return list(tables.jobs.indexes)


def rejected_rows(database: Database) -> list[Rejected]:
    table = tables.rejected_rows
    query = select(*(table.c[name] for name in Rejected._fields))
    with database.reading() as connection:
        rows = connection.execute(query.order_by(table.c.import_id, table.c.source, table.c.line))
        return [Rejected(*row) for row in rows]


def _storable(value: object) -> object:
    """PostgreSQL takes no NUL in text, and no database takes half a character."""
    if not isinstance(value, str):
        return value
    return value.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
