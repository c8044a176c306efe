"""Copies a store's rows to a file, and from a file into an empty store of either kind.

Both go by the tables that the database has, not by those of this program, so that a store can be backed up
before it is upgraded. A backup is loaded into the format that it was made from, and then migrated.
"""

import base64
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    Connection,
    LargeBinary,
    MetaData,
    Table,
    Text,
    cast,
    func,
    insert,
    inspect,
    select,
    update,
)

from fairsteer.errors import InputError
from fairsteer.model.plan import Status
from fairsteer.model.times import iso
from fairsteer.store import backup_file, schema, tables
from fairsteer.store.backup_file import Header
from fairsteer.store.database import Database
from fairsteer.store.saving import Saving

RESTORE = "restore"
"""Its action in the journal."""
LEFT_OUT = ("tallies", "volumes", "daemons")
"""Caches, and the daemons that happened to be running."""
_ROWS = 2000
_VIEWS = ("latest_shares", "deviations")


class Copied(NamedTuple):
    header: Header
    rows: dict[str, int]
    """By table."""


def back_up(database: Database, path: Path, now: int) -> Copied:
    """Of one moment, whatever is written meanwhile. It takes no lock that a cycle needs."""
    if database.uses(path):
        raise InputError(f"{path} is one of the store's own files; give the backup another name")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or backup_file.is_backup(path))):
        raise InputError(f"{path} exists and is not a backup, so it is not replaced; name a new file")
    rows = Counter[str]()
    with database.snapshot() as connection:
        found, program = schema.version_of(connection) or "", version("fairsteer")
        header = Header(store_format=found, program=program, store=database.name, made_at=now)
        with backup_file.writing(path, header) as lines:
            for table in schema.tables_of(connection):
                if table.name not in LEFT_OUT:
                    lines.add({"table": table.name, "columns": table.c.keys()})
                    rows[table.name] = 0
                    for batch in _read(connection, table):
                        lines.add(batch)
                        rows[table.name] += len(batch)
    return Copied(header, dict(rows))


def _read(connection: Connection, table: Table) -> Iterable[Sequence[Sequence[Any]]]:
    """JSON stays the text that it was stored as, since the order of its keys has a meaning."""
    query = select(*(cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c))
    binary = _binary(table, table.c.keys())
    wide = any(isinstance(column.type, JSON) for column in table.c)
    result = connection.execute(query.execution_options(yield_per=1 if binary else 50 if wide else _ROWS))
    with closing(result):
        for batch in result.partitions():
            yield _converted(batch, binary, lambda content: base64.b64encode(content).decode())


def _binary(table: Table, names: Sequence[str]) -> list[int]:
    return [place for place, name in enumerate(names) if isinstance(table.c[name].type, LargeBinary)]


def _converted(
    rows: Sequence[Any], places: list[int], convert: Callable[[Any], Any]
) -> list[tuple[Any, ...]]:
    if not places:
        return [*map(tuple, rows)]
    return [tuple(convert(cell) if at in places else cell for at, cell in enumerate(row)) for row in rows]


def check(path: Path) -> Header:
    header = backup_file.verify(path)
    if header.store_format not in schema.versions():
        raise InputError(
            f"{path}: the backup's format ({header.store_format}) is newer than this fairsteer; "
            f"install version {header.program} or later"
        )
    return header


def restore(database: Database, path: Path, header: Header, actor: str, now: int) -> Copied:
    """One transaction, so no daemon ever sees the store unpaused. `header` is what `check` gave."""
    with database.reading() as connection:
        _check_empty(connection, database.name)
    with database.migrating() as connection:
        _check_empty(connection, database.name)
        if schema.version_of(connection) not in (None, header.store_format):
            _drop_all(connection)
        schema.migrate(connection, header.store_format)
        try:
            rows = _load(connection, backup_file.contents(path))
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{path}: its rows do not fit format {header.store_format}") from None
        _set_sequences(connection)
        schema.migrate(connection)
        connection.execute(update(tables.leases).values(token=None, holder=None, turn_epoch=None))
        if connection.dialect.name != "sqlite":
            connection.exec_driver_sql(f"ANALYZE {', '.join(tables.metadata.tables)}")
        for cluster in connection.scalars(select(tables.clusters.c.cluster)).all():
            Saving(database, connection, cluster).begin().finish()  # It finds the volumes missing.
            _pause(connection, cluster, f"restored from the backup of {iso(header.made_at)}", actor, now)
    return Copied(header, rows)


def _pause(connection: Connection, cluster: str, reason: str, actor: str, now: int) -> None:
    """The scheduler may hold values that fairsteer set after the backup.

    An earlier pause stays in view, since the `resume` that follows a restore would end that too.
    """
    marks = tables.clusters.c
    paused = f"{reason} ({actor})" + func.coalesce(", and before that: " + marks.paused, "")
    connection.execute(update(tables.clusters).where(marks.cluster == cluster).values(paused=paused))
    note = {"cluster": cluster, "at": now, "action": RESTORE, "actor": actor, "status": Status.NOTED}
    connection.execute(insert(tables.journal), note | {"detail": reason})


def _check_empty(connection: Connection, name: str) -> None:
    for table in schema.tables_of(connection):
        if schema.version_of(connection) is None or connection.execute(select(table).limit(1)).first():
            raise InputError(
                f"{name}: the store is not empty (see its table {table.name}), and a backup is never merged "
                "into one; stop the daemon and move the store aside, or name a new one with --store"
            )


def _drop_all(connection: Connection) -> None:
    for view in set(_VIEWS) & set(inspect(connection).get_view_names()):
        connection.exec_driver_sql(f"DROP VIEW {view}")
    for table in [*reversed(schema.tables_of(connection)), Table("alembic_version", MetaData())]:
        table.drop(connection)


def _load(connection: Connection, lines: Iterable[Any]) -> dict[str, int]:
    known, rows = {table.name: table for table in schema.tables_of(connection)}, dict[str, int]()
    name, columns = "", []
    for line in lines:
        if isinstance(line, dict):
            name, columns = line["table"], line["columns"]
            rows[name] = 0
        else:
            table = known[name]
            _insert(connection, table, columns, _converted(line, _binary(table, columns), base64.b64decode))
            rows[name] += len(line)
    return rows


def _insert(connection: Connection, table: Table, names: list[str], rows: list[tuple[Any, ...]]) -> None:
    quoted = connection.dialect.identifier_preparer.quote
    into = f"{quoted(table.name)} ({', '.join(quoted(table.c[name].name) for name in names)})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {into} VALUES ({', '.join('?' * len(names))})", rows)
        return
    with closing(connection.connection.cursor()) as cursor, cursor.copy(f"COPY {into} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _set_sequences(connection: Connection) -> None:
    """SQLite goes on from the highest number by itself."""
    for table in schema.tables_of(connection) if connection.dialect.name != "sqlite" else ():
        for column in table.primary_key:
            if sequence := connection.scalar(select(func.pg_get_serial_sequence(table.name, column.name))):
                connection.execute(select(func.setval(sequence, func.max(column))))
