"""fairsteer's own containers: its store, the daemon and the dashboard."""

import os
import signal
from pathlib import Path

from fairsteer.testbed import programs
from fairsteer.testbed.folders import write_private
from fairsteer.testbed.processes import ServiceError, call
from fairsteer.testbed.stack import volumes
from fairsteer.testbed.stack.cluster import LAYOUT
from fairsteer.testbed.stack.running import say, started, wait_for, wait_for_port, watch

_WRITER, _READER = "fairsteer", "dashboard"
_PGPASS = {_WRITER: "store-writer/pgpass", _READER: "store-reader/pgpass"}
# The superuser has no password, so only this container's own socket lets it in.
_ACCESS = f"local all all peer\nhost {_WRITER} {_WRITER},{_READER} all scram-sha-256\n"


def postgres() -> None:
    paths, data, access = programs.postgresql().paths, volumes.DATA / "database", Path("/tmp/pg_hba.conf")
    passwords = {role: _password(role) for role in _PGPASS}
    server: list[str | Path] = [paths["postgres"], "-D", data]

    def fill() -> None:
        call([paths["initdb"], "-D", data, "--auth=reject", "--encoding=UTF8", "--no-locale"], {}, 180)
        # Without a server, so that nobody can connect to half a store. An error must not repeat a password.
        quiet = ["--exit_on_error=on", "--log_min_error_statement=panic"]
        single: list[str | Path] = [paths["postgres"], "--single", "-D", data, *quiet, "postgres"]
        call(single, {}, 180, input=_setup(passwords))

    volumes.database(fill)
    write_private(access, _ACCESS)
    # A container that was killed leaves this behind, with a process id that the new one gives out again.
    (data / "postmaster.pid").unlink(missing_ok=True)
    settings = ["--listen_addresses=*", "--unix_socket_directories=/tmp", f"--hba_file={access}", "--jit=off"]
    with started([*server, *settings], {}, stop=signal.SIGINT) as child:  # SIGTERM waits for clients
        watch(child)


def daemon() -> None:
    _wait_for_store(_WRITER)
    volumes.given("rest/token")
    wait_for_port("slurmrestd", LAYOUT.ports["slurmrestd"])
    os.execvp("fairsteer", ["fairsteer", "run"])


def dashboard() -> None:
    token = volumes.own("dashboard/token", lambda: f"{volumes.new_secret()}\n")
    store = _wait_for_store(_READER)
    # Its role cannot make the tables, and its first page should have shares to show.
    wait_for("the daemon's first cycle", lambda: _has_a_cycle(store))
    say(f"Sign in with any name. For the password: docker compose exec dashboard cat {token}")
    options = ["--store", store, "--host", "0.0.0.0", "--token-file", str(token)]
    os.execvp("fairsteer", ["fairsteer", "serve", *options])


def _password(role: str) -> str:
    file = volumes.own(_PGPASS[role], lambda: f"postgres:5432:{_WRITER}:{role}:{volumes.new_secret()}\n")
    return file.read_text().strip().rpartition(":")[2]


def _setup(passwords: dict[str, str]) -> str:
    roles = [f"CREATE ROLE {role} LOGIN PASSWORD '{password}'" for role, password in passwords.items()]
    rest = [f"GRANT pg_read_all_data TO {_READER}", f"CREATE DATABASE {_WRITER} OWNER {_WRITER}"]
    return "".join(f"{statement};\n" for statement in [*roles, *rest])


def _wait_for_store(role: str) -> str:
    volumes.given(_PGPASS[role])
    store = f"postgresql://{role}@postgres/{_WRITER}"
    wait_for("postgres", lambda: _ask(store, "SELECT 1"))
    return store


def _has_a_cycle(store: str) -> bool:
    has_tables = _ask(store, "SELECT 1 FROM pg_tables WHERE tablename = 'cycles'")
    return has_tables and _ask(store, "SELECT 1 FROM cycles LIMIT 1")


def _ask(store: str, query: str) -> bool:
    """Whether the query finds a row. PGPASSFILE names the password's file."""
    import psycopg

    try:
        with psycopg.connect(store, connect_timeout=10, options="-c statement_timeout=10s") as connection:
            return connection.execute(query).fetchone() is not None
    except psycopg.Error as error:
        raise ServiceError(str(error).strip()) from None
