"""Moves job records between columns and the `jobs` table, by each database's fastest way."""

import io
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sqlalchemy import ColumnElement, Connection, Select, select

from fairsteer.model.jobtable import KEY, NAMES, SCHEMA, JobTable
from fairsteer.store import tables

PIECE = 50_000
"""The most records that are held at once while many are read."""
_RENAMED = {name: f"{name}_name" for name in ("user", "partition", "group")} | {
    name: f"{name}_time" for name in ("submit", "eligible", "start", "end")
}
_READ = [_RENAMED.get(name, name) for name in NAMES]
_WRITTEN = [*_READ, "first_time", "last_time"]
_KEY = [_RENAMED.get(name, name) for name in KEY]
_LIST = ", ".join(_WRITTEN)
_TEXTS = ", ".join(name for name, kind in zip(_READ, SCHEMA.types, strict=True) if kind == pa.string())
_OVERWRITE = f" ON CONFLICT ({', '.join(_KEY)}) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in _WRITTEN if name not in _KEY
)
_SQLITE_ROWS = 200
"""In one statement, during which Python is free for other work."""
_COPY_BYTES = 8 << 20
_AS_COPIED = csv.ConvertOptions(
    column_types=SCHEMA, true_values=["t"], false_values=["f"], null_values=[""], strings_can_be_null=False
)


def insert(connection: Connection, jobs: JobTable) -> None:
    """Raises the driver's IntegrityError if a key is stored already."""
    if _is_sqlite(connection):
        _insert_values(connection, jobs, "")
    else:
        _copy_in(connection, jobs, "jobs")


def overwrite(connection: Connection, jobs: JobTable) -> None:
    """No key may come twice in `jobs`."""
    if _is_sqlite(connection):
        _insert_values(connection, jobs, _OVERWRITE)
        return
    connection.exec_driver_sql("CREATE TEMPORARY TABLE IF NOT EXISTS arriving (LIKE jobs) ON COMMIT DROP")
    _copy_in(connection, jobs, "arriving")
    connection.exec_driver_sql(f"INSERT INTO jobs ({_LIST}) SELECT {_LIST} FROM arriving{_OVERWRITE}")
    connection.exec_driver_sql("TRUNCATE arriving")


def read(connection: Connection, *conditions: ColumnElement[bool]) -> Generator[JobTable, None, None]:
    wanted = select(*(tables.jobs.c[name] for name in _READ)).where(*conditions)
    query = wanted.compile(connection, compile_kwargs={"render_postcompile": True})
    values = query.params
    if _is_sqlite(connection):
        return _fetched(connection, str(query), [values[name] for name in query.positiontup or ()])
    return _copied_out(connection, str(query), values)


def binary(connection: Connection, query: Select[Any]) -> bytes:
    """One large value. PostgreSQL would by default send it as text of twice the size."""
    if _is_sqlite(connection):
        return bytes(connection.execute(query).scalar_one())
    compiled = query.compile(connection)
    with _cursor(connection) as cursor:
        return bytes(cursor.execute(str(compiled), compiled.params, binary=True).fetchone()[0])


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _cursor(connection: Connection) -> Any:
    return closing(connection.connection.cursor())


def _written(jobs: JobTable) -> pa.Table:
    return pa.table([*jobs.arrow.columns, jobs.first, jobs.last], _WRITTEN)


def _insert_values(connection: Connection, jobs: JobTable, ending: str) -> None:
    """Binding values is most of the cost, so a column that is the same throughout is bound once."""
    table = _written(jobs)
    fixed = [name for name in _WRITTEN if _is_constant(table[name]) and name != "job_id"]
    varying = [name for name in _WRITTEN if name not in fixed]
    shared, width = [table[name][0].as_py() for name in fixed], len(varying)

    def statement(rows: int) -> str:
        same = [f"?{number + 1}" for number in range(len(fixed))]
        values = ", ".join(f"({', '.join(same + ['?'] * width)})" for _ in range(rows))
        # OR FAIL spares each statement a journal of its own. The caller rolls back.
        return f"INSERT OR FAIL INTO jobs ({', '.join(fixed + varying)}) VALUES {values}{ending}"

    with _cursor(connection) as cursor:
        for batch in table.select(varying).to_batches(_SQLITE_ROWS * 20):
            cells: list[Any] = [None] * (batch.num_rows * width)
            for place, column in enumerate(batch.columns):
                # As numpy gives them, a null is NaN, which SQLite stores as NULL.
                cells[place::width] = column.to_numpy(zero_copy_only=False).tolist()
            step = _SQLITE_ROWS * width
            whole = len(cells) // step * step
            if whole:
                rows = (shared + cells[at : at + step] for at in range(0, whole, step))
                cursor.executemany(statement(_SQLITE_ROWS), rows)
            cursor.executemany(
                statement(1), (shared + cells[at : at + width] for at in range(whole, len(cells), width))
            )


def _is_constant(column: pa.ChunkedArray) -> bool:
    if column.null_count:
        return bool(column.null_count == len(column))
    return bool(column[0] == column[-1] and pc.all(pc.equal(column, column[0])).as_py())


def _fetched(connection: Connection, query: str, values: list[Any]) -> Generator[JobTable, None, None]:
    with _cursor(connection) as cursor:
        cursor.execute(query, values)
        parts: list[JobTable] = []
        # A few at a time, which keeps Python's garbage collector from going through them again and again.
        while rows := cursor.fetchmany(PIECE // 50):
            parts.append(JobTable.of_rows(rows))
            if len(parts) == 50:
                yield JobTable.joined(parts).compact()
                parts = []
        if parts:
            yield JobTable.joined(parts).compact()


def _copy_in(connection: Connection, jobs: JobTable, table: str) -> None:
    statement = f"COPY {table} ({_LIST}) FROM STDIN (FORMAT csv, DELIMITER '|', FORCE_NOT_NULL ({_TEXTS}))"
    columns = [_whole_if_possible(column) for column in _written(jobs).columns]
    with _cursor(connection) as cursor, cursor.copy(statement) as copy:
        # In parts, so that the server is at work while the next is made.
        for batch in pa.table(columns, _WRITTEN).to_batches(5000):
            try:
                copy.write(_as_csv(batch, "none"))
            except pa.ArrowInvalid:  # Some text needs quotes, which are slower to write and to read.
                copy.write(_as_csv(batch, "needed"))


def _whole_if_possible(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Integers are much quicker to print."""
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64()) if column.type == pa.float64() else column
    return column


def _as_csv(batch: pa.RecordBatch, quoting: str) -> memoryview:
    text = io.BytesIO()
    csv.write_csv(batch, text, csv.WriteOptions(include_header=False, delimiter="|", quoting_style=quoting))
    return text.getbuffer()


def _copied_out(connection: Connection, query: str, values: Any) -> Generator[JobTable, None, None]:
    with _cursor(connection) as cursor, cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT csv)", values) as copy:
        text = bytearray()
        for row in copy:
            text += row
            if len(text) > _COPY_BYTES:
                yield _parsed(text)
                text = bytearray()
        if text:
            yield _parsed(text)


def _parsed(text: bytearray) -> JobTable:
    # The empty line keeps a name that starts with a byte-order mark whole.
    source = pa.BufferReader(b"\n" + text)
    reading = csv.ReadOptions(column_names=NAMES, use_threads=False, block_size=len(text) + 2)
    return JobTable(csv.read_csv(source, reading, csv.ParseOptions(newlines_in_values=True), _AS_COPIED))
