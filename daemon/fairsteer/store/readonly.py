"""A store that cannot be written to, whatever rights its user has."""

from pathlib import Path
from typing import Any, NoReturn

from sqlalchemy import URL, event
from sqlalchemy.exc import DisconnectionError

from fairsteer.errors import StoreError
from fairsteer.store.database import Database


class ReadOnlyDatabase(Database):
    def __init__(self, url: URL, durable: bool = True) -> None:
        super().__init__(url, durable)
        event.listen(self.engine, "connect", self._forbid_writes)
        if self._file:
            event.listen(self.engine, "do_connect", self._note_file)
            event.listen(self.engine, "checkout", self._check_file)

    def exclusive(self, name: str, wait: float = 0) -> NoReturn:
        """Opening asks for the lock only in order to migrate."""
        raise StoreError(
            f"the store {self.name} has an older format; run `fairsteer store upgrade` as its owner"
        )

    def _forbid_writes(self, connection: Any, _: Any) -> None:
        connection.execute("PRAGMA query_only=ON" if self._file else "SET default_transaction_read_only=on")
        connection.commit()

    def _note_file(self, _: Any, record: Any, *__: Any) -> None:
        """SQLite would make a file that is missing."""
        record.info["file"] = _identity(self._file)
        if record.info["file"] is None:
            raise StoreError(f"the store {self.name} cannot be used: its file is gone")

    def _check_file(self, _: Any, record: Any, __: Any) -> None:
        """An open connection would go on reading a file that has been removed or replaced."""
        if record.info["file"] != _identity(self._file):
            raise DisconnectionError


def _identity(file: Path | None) -> int | None:
    try:
        return file.stat().st_ino if file else None
    except OSError:
        return None
