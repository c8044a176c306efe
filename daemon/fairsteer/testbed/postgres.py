"""A real, throwaway PostgreSQL on loopback, behind a random password."""

import os
import secrets
import shutil
import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psycopg
from psycopg import sql

from fairsteer.errors import InputError
from fairsteer.testbed import programs
from fairsteer.testbed.folders import claim, make_scratch, remove_scratch, write_private
from fairsteer.testbed.processes import (
    LOOPBACK,
    Daemon,
    Process,
    ServiceError,
    as_nobody,
    call,
    children,
    free_ports,
    listening,
)

_USER = "fairsteer"
_SETTINGS = (f"listen_addresses={LOOPBACK}", "unix_socket_directories=", "fsync=off", "jit=off")


@dataclass(frozen=True)
class Postgres:
    """One server. `directory` gets its log; its data goes with `down`."""

    directory: Path
    port: int
    password: str = field(repr=False)

    @classmethod
    def up(cls, directory: Path) -> "Postgres":
        programs.postgresql()
        directory = directory.resolve()
        claim(directory)
        server = cls(directory, free_ports(1)[0], secrets.token_hex(16))
        if server._daemon.process:
            raise InputError(f"PostgreSQL is already up in {directory}; name another folder")
        remove_scratch(directory)
        try:
            server._create(make_scratch(directory))
            server.start()
        except BaseException:
            server.down()
            raise
        return server

    def url(self, database: str) -> str:
        return f"postgresql+psycopg://{_USER}:{self.password}@{LOOPBACK}:{self.port}/{quote(database)}"

    def create_database(self, name: str) -> None:
        self._execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))

    def drop_database(self, name: str) -> None:
        self._execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name)))

    @property
    def processes(self) -> list[Process]:
        """The server and then its children, of which there is one for each connection."""
        server = self._daemon.process
        return [server, *children(server)] if server else []

    def stop(self, *, crash: bool = False) -> None:
        """Keeps the data. After a crash, `start` has to recover it from the write-ahead log."""
        self._daemon.stop(signal.SIGQUIT if crash else signal.SIGINT)  # SIGTERM would wait for clients

    def start(self) -> None:
        """Starts a stopped server and waits until it answers."""
        if self._daemon.process is None:
            scratch = (self.directory / "scratch").resolve()
            found, env, options = _launching(scratch)
            settings = [f"--{setting}" for setting in (*_SETTINGS, f"port={self.port}")]
            self._daemon.start([found.paths["postgres"], "-D", scratch / "data", *settings], env, **options)
        self._daemon.wait_ready(lambda: listening(self.port) and self._answers())

    def down(self) -> None:
        self.stop()
        remove_scratch(self.directory)

    @property
    def _daemon(self) -> Daemon:
        return Daemon(self.directory, "postgres")

    def _create(self, scratch: Path) -> None:
        write_private(scratch / "password", self.password)
        found, env, options = _launching(scratch)
        setup = [f"--username={_USER}", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        call([found.paths["initdb"], "-D", "data", *setup, "--no-locale", "--no-sync"], env, 180, **options)

    def _answers(self) -> bool:
        try:
            self._execute(sql.SQL("SELECT 1"))
        except ServiceError:
            return False
        return True

    def _execute(self, statement: sql.SQL | sql.Composed) -> None:
        address = self.url("postgres").replace("+psycopg", "", 1)
        settings: dict[str, Any] = {
            "hostaddr": LOOPBACK,
            "connect_timeout": 30,
            "options": "-c statement_timeout=60s",
        }
        try:
            with psycopg.connect(address, autocommit=True, **settings) as connection:
                connection.execute(statement)
        except psycopg.Error as error:
            raise ServiceError(f"the testbed's PostgreSQL: {error}") from None


def _launching(scratch: Path) -> tuple[programs.Programs, dict[str, str], dict[str, Any]]:
    """The server's programs, with the environment and the options to run them."""
    found = programs.postgresql()
    options: dict[str, Any] = {"cwd": scratch}
    if os.geteuid() == 0:
        found = _within_reach(found, scratch)
        options |= _hand_to_nobody(scratch)
    return found, {"PATH": os.defpath, **programs.library_path(found)}, options


def _hand_to_nobody(scratch: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root. Returns the options that start a process as `nobody`."""
    nobody = as_nobody()
    for path in (scratch / "password", scratch):
        os.chown(path, nobody["user"], nobody["group"])
    return nobody


def _within_reach(found: programs.Programs, scratch: Path) -> programs.Programs:
    """Copies unpacked programs out of root's cache, which `nobody` may be unable to enter."""
    if found.root is None:
        return found
    copy = scratch / "programs"
    unused = shutil.ignore_patterns("bitcode", "doc", "locale", "man")
    if not copy.exists():
        shutil.copytree(found.root, copy, symlinks=True, ignore=unused)
    root = found.root.resolve()
    return programs.Programs(
        {name: copy / path.relative_to(root) for name, path in found.paths.items()}, copy
    )
