"""A backup's file: gzip around lines of JSON, so that it can be read without fairsteer.

The first line is the header. Each table has a line with its name and columns, and then lines that are lists
of rows. The last line has the SHA-256 of all the lines before it.
"""

import gzip
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from fairsteer.errors import InputError
from fairsteer.files import flush

_START, _SEAL = b'{"fairsteer_backup":', b'{"sha256":'
_LONGEST_HEADER, _LONGEST_LINE = 1 << 16, 1 << 28
_ANOTHER = "use another copy or an earlier backup"


class Header(BaseModel, frozen=True):
    fairsteer_backup: Literal[1] = 1
    """The version of the file's form."""
    store_format: str
    """The last migration that the store had been through."""
    program: str
    store: str
    made_at: int = Field(ge=0, lt=2**33)


class Lines:
    def __init__(self, file: gzip.GzipFile) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def add(self, value: object) -> None:
        line = json.dumps(value, separators=(",", ":")).encode() + b"\n"
        self.digest.update(line)
        self._file.write(line)


@contextmanager
def writing(path: Path, header: Header) -> Iterator[Lines]:
    """The file gets its name once it is whole and on disk. Only its owner may read it, as it names users."""
    try:
        target = Path(os.path.realpath(path))
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".fairsteer-", delete=False) as draft:
            try:
                with gzip.GzipFile("", "wb", 3, draft, header.made_at) as packed:
                    lines = Lines(packed)
                    lines.add(header.model_dump())
                    yield lines
                    lines.add({"sha256": lines.digest.hexdigest()})
                draft.flush()
                os.fsync(draft.fileno())
                os.replace(draft.name, target)
            finally:
                Path(draft.name).unlink(missing_ok=True)
        flush(target.parent)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); name a file in a folder of yours that has room"
        ) from None


def is_backup(path: Path) -> bool:
    try:
        next(_checked(path))
    except InputError:
        return False
    return True


def verify(path: Path) -> Header:
    """Reads the whole file."""
    lines = _checked(path)
    first = next(lines)
    for _ in lines:
        continue
    try:
        return Header.model_validate_json(first)
    except ValidationError:
        raise InputError(f"{path}: a newer fairsteer made this backup; install that version") from None


def contents(path: Path) -> Iterator[Any]:
    """The lines between the header and the checksum. It raises at the end if that does not match."""
    lines = _checked(path)
    next(lines)
    return map(json.loads, lines)


def _checked(path: Path) -> Iterator[bytes]:
    digest = hashlib.sha256()
    try:
        with _opened(path) as file:
            if not (line := file.readline(_LONGEST_HEADER)).startswith(_START):
                raise InputError(
                    f"{path}: this is not a backup; name a file that `fairsteer store backup` made"
                )
            while line.endswith(b"\n") and not line.startswith(_SEAL):
                digest.update(line)
                yield line
                line = file.readline(_LONGEST_LINE)
            if not line.startswith(_SEAL):
                raise EOFError
            if line != b'%s"%s"}\n' % (_SEAL, digest.hexdigest().encode()) or file.read(1):
                raise InputError(f"{path}: the backup is damaged, as its checksum does not match; {_ANOTHER}")
    except EOFError:
        raise InputError(f"{path}: the backup is cut short; {_ANOTHER}") from None
    except (gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path}: the backup is damaged, and cannot be unpacked; {_ANOTHER}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); name a backup's file") from None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """One that somebody has unpacked is as good."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not a plain file; name a backup's file")
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
