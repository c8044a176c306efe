"""Opens a store, brings its schema up to date, and lets one writer in at a time."""

import fcntl
import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Engine,
    Insert,
    Table,
    create_engine,
    event,
    func,
    inspect,
    literal_column,
    make_url,
    select,
)
from sqlalchemy import text as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from fairsteer.errors import InputError, StoreDown, StoreError
from fairsteer.store import schema

_TIMEOUT = 120
"""Seconds to wait for a lock, or for a statement on PostgreSQL."""
_REPEATABLE = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL statement_timeout = '1h'"
_UNHURRIED = "SET LOCAL statement_timeout = '6h'; SET LOCAL lock_timeout = '120s'"
_URL_FORMS = "write sqlite:///FILE or postgresql://USER@HOST/DATABASE"
_BRIEF = sql(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),"
    " set_config('application_name', :owner, true)"
)
"""A process that stalls in a transaction loses it, and with it the rows that it has locked."""
_EVICT = sql(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = :owner AND datname = current_database()"
)
_SQLITE_NOW = "((julianday('now') - 2440587.5) * 86400)"
_POSTGRES_NOW = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


class Occupied(StoreError):
    def __init__(self, name: str, seconds: float) -> None:
        super().__init__(f"{name}: another fairsteer has been at work for {seconds:.0f}s; try again")


class NoStoreYet(InputError):
    def __init__(self, name: str, folder: Path | None = None) -> None:
        super().__init__(f"{name}: no store is there yet; `fairsteer import` or `fairsteer run` makes one")
        self.name, self.folder = name, folder


def parse_url(text: str) -> URL:
    if re.match(r"(?i)(postgres|sqlite)[\w+]*:(?!//)", text):
        raise InputError(f"the store's URL lacks // after its first colon; {_URL_FORMS}")
    try:
        url = make_url(text if "://" in text else f"sqlite:///{text}")
    except (ArgumentError, ValueError):
        raise InputError(f"the store's URL cannot be read; {_URL_FORMS}") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(f"{_without_secrets(url)} is not a store that fairsteer can use; {_URL_FORMS}")
    return url.set(drivername="sqlite")


def fingerprint(text: str) -> str:
    """The same for every way to name one store, whoever the user is."""
    url = parse_url(text)
    place = Path(url.database or "").resolve() if url.drivername == "sqlite" else (url.host, url.database)
    return f"{zlib.crc32(str(place).encode(errors='replace')):08x}"


def _without_secrets(url: URL) -> str:
    return url.set(query={}).render_as_string(hide_password=True).replace("+psycopg", "")


class Database:
    def __init__(self, url: URL, durable: bool = True) -> None:
        self.name = _without_secrets(url)
        self._file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.owner: str | None = None
        """A daemon's token. It marks its transactions, so that a successor can end them."""
        self._thread = threading.local()
        self._upserts: dict[object, Insert] = {}
        self.engine = _sqlite_engine(url, durable) if self._file else _postgres_engine(url)

    @classmethod
    def open(cls, text: str, *, create: bool = False, durable: bool = True) -> Self:
        """`durable=False` is for a store that nobody needs after a power cut."""
        database = cls(parse_url(text), durable)
        file = database._file
        if file and not file.parent.is_dir():
            raise InputError(f"{database.name}: the folder {file.parent} does not exist; create it")
        if file and not create and not file.exists():
            raise NoStoreYet(database.name, file.parent)
        database._migrate(create)
        return database

    def reopen(self) -> None:
        """For a store that has been away, and may have come back empty or in another format."""
        self._migrate(create=True)

    def uses(self, path: Path) -> bool:
        """Whether it is one of the files beside a SQLite store, which may be empty or absent for now."""
        if not self._file:
            return False
        beside = re.escape(os.path.realpath(self._file)) + r"(-wal|-shm|-journal|\.[0-9a-f]{8}\.lock)"
        return bool(re.fullmatch(beside, os.path.realpath(path)))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        pinned = getattr(self._thread, "connection", None)
        with self._errors(), nullcontext(pinned) if pinned else self.engine.connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """For long reads. Every query sees the store as the first one did."""
        with self.reading() as connection:
            if not connection.in_transaction():
                connection.exec_driver_sql("BEGIN" if self._file else _REPEATABLE)
            yield connection

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Meanwhile, all that this thread reads is of one snapshot."""
        outer = getattr(self._thread, "connection", None)
        with self.snapshot() as self._thread.connection:
            try:
                yield
            finally:
                self._thread.connection = outer

    @contextmanager
    def transaction(self, *, brief: bool = False) -> Iterator[Connection]:
        """A `brief` one may not stand idle for long. Those of a daemon, and fenced ones, are all brief."""
        fence = getattr(self._thread, "fence", None)
        with self._begun() as connection:
            if not self._file and (brief or fence or self.owner):
                connection.execute(_BRIEF, {"owner": f"fairsteer {self.owner or 'command'}"})
            # Another fairsteer may have upgraded the store since this one opened it.
            self._refuse_newer(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
            yield connection
            if fence:
                fence(connection)

    @contextmanager
    def _begun(self) -> Iterator[Connection]:
        with self._errors(), self.engine.connect() as connection, connection.begin():
            if self._file:
                # The driver would begin only at the first write, and not at all for a migration.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def fenced(self, fence: Callable[[Connection], None]) -> Iterator[None]:
        """Meanwhile each transaction of this thread ends with `fence`, which raises to roll it back."""
        self._thread.fence = fence
        try:
            yield
        finally:
            self._thread.fence = None

    def now(self) -> ColumnElement[float]:
        """The database's clock, which is the one that all hosts share."""
        return literal_column(_SQLITE_NOW if self._file else _POSTGRES_NOW, Double)

    def end_transactions_of(self, owner: str) -> None:
        """PostgreSQL allows that to the same user. For any other they time out."""
        if not self._file:
            with suppress(StoreError), self.reading() as connection:
                connection.execute(_EVICT, {"owner": f"fairsteer {owner}"})

    def upsert(self, table: Table, *replaced: str, **computed: Callable[[Any, Any], Any]) -> Insert:
        """For a known key it changes only the columns named. `computed` get the old and the new value."""
        key = (table.name, replaced, *computed)
        if key not in self._upserts:
            insert = sqlite.insert(table) if self._file else postgresql.insert(table)
            changes = {name: insert.excluded[name] for name in replaced}
            changes |= {name: rule(table.c[name], insert.excluded[name]) for name, rule in computed.items()}
            self._upserts[key] = (
                insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
                if changes
                else insert.on_conflict_do_nothing()
            )
        return self._upserts[key]

    @contextmanager
    def exclusive(self, name: str, wait: float = _TIMEOUT) -> Iterator[Callable[[], None]]:
        """A lock across processes, which ends with its holder. What it yields raises if it has been lost."""
        key = zlib.crc32(f"fairsteer:{name}".encode())
        if self._file:
            path = self._file.resolve()
            with self._errors(), path.with_name(f"{path.name}.{key:08x}.lock").open("a") as handle:
                self._wait(lambda: _try_flock(handle.fileno()), wait)
                yield lambda: None
            return
        with self.reading() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            try:
                self._wait(lambda: bool(connection.scalar(select(func.pg_try_advisory_lock(key)))), wait)
                yield lambda: self._ping(connection)
            finally:
                connection.invalidate()

    def _ping(self, connection: Connection) -> None:
        with self._errors():
            if connection.invalidated:
                raise StoreDown(f"the store {self.name} cannot be used: its lock was lost")
            connection.exec_driver_sql("SELECT 1")

    def _wait(self, attempt: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not attempt():
            if time.monotonic() > deadline:
                raise Occupied(self.name, seconds)
            time.sleep(0.05)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object[:80]!r} is not valid text; give it in UTF-8") from None
        except (SQLAlchemyError, PermissionError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", None) or error).strip().splitlines()[0]
            raise StoreDown(f"the store {self.name} cannot be used: {cause}") from error

    def format(self, *, create: bool = False) -> str | None:
        """The last migration that it has been through. A store that cannot be used or upgraded is refused."""
        with self.reading() as connection:
            # In this order, so that a store that another process is just making is never taken for foreign.
            empty = not inspect(connection).has_table("jobs")
            version = schema.version_of(connection)
        if version is None and not empty:
            raise InputError(f"{self.name}: this database holds another program's tables; name an empty one")
        if version is None and not create:
            raise NoStoreYet(self.name)
        self._refuse_newer(version)
        return version

    def _refuse_newer(self, version: str | None) -> None:
        if version is not None and version not in schema.versions():
            raise StoreError(f"{self.name}: its format ({version}) is newer than this fairsteer; upgrade it")

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """A transaction that may change tables, and may take as long as that needs."""
        with self.exclusive("migration"):
            if self._file:
                # The file keeps this mode. SQLite fails at once if two connections set it together.
                with self.reading() as connection:
                    connection.exec_driver_sql("PRAGMA page_size=16384")
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self._begun() as connection:
                if not self._file:
                    connection.exec_driver_sql(_UNHURRIED)
                yield connection

    def _migrate(self, create: bool) -> None:
        if self.format(create=create) != schema.versions()[-1]:
            with self.migrating() as connection:
                schema.migrate(connection)


def _try_flock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _sqlite_engine(url: URL, durable: bool) -> Engine:
    engine = create_engine(url, connect_args={"timeout": _TIMEOUT})

    @event.listens_for(engine, "connect")
    def _prepare(connection: Any, _: Any) -> None:
        for pragma in (f"synchronous={'FULL' if durable else 'OFF'}", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    timeouts = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": _TIMEOUT * 1000}
    engine = create_engine(url, connect_args=timeouts, pool_pre_ping=True)

    @event.listens_for(engine, "connect")
    def _prepare(connection: Any, _: Any) -> None:
        connection.execute("SELECT set_config('statement_timeout', %s, false)", [f"{_TIMEOUT}s"])
        connection.commit()

    return engine
