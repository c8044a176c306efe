"""The accounting files, read from where the last reading stopped.

A file is known by its first line and not by its name, so that it can be renamed, copied or compressed.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple

from fairsteer.errors import InputError, SchedulerError
from fairsteer.importers.lines import MAX_LINE
from fairsteer.model.times import HOUR
from fairsteer.textfile import Bytes, unpacked

_NAME = re.compile(r"\d{8}(?!\d)", re.ASCII)
_WIDEST_ZONE = 14 * HOUR
_PIECE = 1 << 20


class Line(NamedTuple):
    file: str
    number: int
    text: bytes


def days_around(start: int, end: int) -> tuple[str, str]:
    """The first and the last name of a file that may hold such times, whatever the server's zone."""
    moments = (max(start - _WIDEST_ZONE, 0), min(end + _WIDEST_ZONE, 2**33))
    first, last = (datetime.fromtimestamp(moment, UTC).strftime("%Y%m%d") for moment in moments)
    return first, last


class Logs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reached: dict[bytes, tuple[int, int]] = {}
        """Bytes and lines read, by first line."""
        self._seen: dict[str, tuple[int, int, int]] = {}

    def days(self, first: str, last: str) -> dict[str, list[str]]:
        """The names of each day's files, the earliest day first."""
        try:
            names = sorted(name for name in os.listdir(self.folder) if _NAME.match(name))
        except OSError as error:
            raise self._unreadable(self.folder, error) from None
        days: dict[str, list[str]] = {}
        for name in names:
            if first <= name[:8] <= last:
                days.setdefault(name[:8], []).append(name)
        return days

    def new_lines(self, names: list[str]) -> Iterator[Line]:
        """Of one day's files. A last line without its end is left until it is whole."""
        heads = {name: head for name in names if (head := self._head(name, names))}
        for name in sorted(heads, key=lambda name: (heads[name][:19], name == name[:8])):
            with self._opened(name, names) as (file, stamp):
                if file is None or file.readline(MAX_LINE) != heads[name]:
                    continue  # It has just been rotated, and the next reading finds it.
                yield from self._rest(name, file, heads[name])
                self._seen[name] = stamp

    def _head(self, name: str, names: list[str]) -> bytes:
        with self._opened(name, names) as (file, stamp):
            head = file.readline(MAX_LINE) if file and self._seen.get(name) != stamp else b""
            return head if head.endswith(b"\n") else b""

    def _rest(self, name: str, file: IO[bytes], head: bytes) -> Iterator[Line]:
        if head not in self._reached:
            self._reached[head] = (len(head), 1)
            yield Line(name, 1, head)
        offset, number = self._reached[head]
        if file.seekable():
            file.seek(offset)
        else:
            for left in range(offset - len(head), 0, -_PIECE):
                file.read(min(left, _PIECE))
        while (text := file.readline(MAX_LINE)).endswith(b"\n") or len(text) == MAX_LINE:
            offset, number = offset + len(text), number + 1
            self._reached[head] = (offset, number)
            yield Line(name, number, text)

    @contextmanager
    def _opened(self, name: str, names: list[str]) -> Iterator[tuple[IO[bytes] | None, tuple[int, int, int]]]:
        """No file if it has gone, or if it is a compressed copy in the making."""
        path = self.folder / name
        is_copy = path.suffix in (".gz", ".bz2", ".xz", ".zst") and path.stem in names
        try:
            file = None if is_copy else path.open("rb")
        except (FileNotFoundError, IsADirectoryError):
            file = None
        except OSError as error:
            raise self._unreadable(path, error) from None
        if file is None:
            yield None, (0, 0, 0)
            return
        try:
            with file:
                status, stream = os.fstat(file.fileno()), Bytes(file.read, str(path))
                stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
                with unpacked(stream) as plain:
                    if plain is stream:
                        file.seek(0)
                    yield file if plain is stream else io.BufferedReader(plain), stamp
        except InputError as error:
            raise SchedulerError(str(error)) from None
        except OSError as error:
            raise self._unreadable(path, error) from None

    def _unreadable(self, path: Path, error: OSError) -> SchedulerError:
        return SchedulerError(
            f"{path} cannot be read ({error.strerror}). Run fairsteer on the PBS server's host, as a user "
            "who may read its accounting logs, or name their folder in `pbs.accounting`."
        )
