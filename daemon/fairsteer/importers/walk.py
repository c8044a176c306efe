"""Finds the texts in a file, a folder or an archive."""

import csv
import io
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.importers.header import NoAccounting, as_header
from fairsteer.textfile import DAMAGE, Bytes, Text, as_text, damaged, open_bytes, unpacked

_MAX_PIPED_ZIP = 1 << 28


class Member(NamedTuple):
    name: str
    open: Callable[[], AbstractContextManager[Text]]
    """Works only until the next member is asked for."""
    among_others: bool
    """It was found in a folder or an archive, so it may be something other than accounting."""


def texts_in(path: Path) -> Iterator[Member]:
    """In name order, but for a tar archive, which is streamed. Hidden and empty files are left out."""
    is_folder = str(path) != "-" and os.path.isdir(path)
    for file in _files_below(path, set()) if is_folder else [path]:
        with open_bytes(file) as stream:
            if stream.head[257:262] == b"ustar":
                yield from _tar_members(stream)
            elif stream.head.startswith(b"PK\x03\x04"):
                yield from _zip_members(file, stream, is_folder)
            elif stream.head.strip() or not is_folder:
                yield Member(stream.name, partial(_opened, stream), is_folder)


def _files_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, but nothing is visited twice."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not _is_hidden(entry.name))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror}). Ask for read access.") from error
    seen.add(folder.resolve())
    for entry in entries:
        if os.path.isdir(entry):
            if entry.resolve() not in seen:
                yield from _files_below(entry, seen)
        elif os.path.isfile(entry):
            yield entry


def _is_hidden(name: str) -> bool:
    return any(
        part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in PurePosixPath(name).parts
    )


@contextmanager
def _opened(stream: Bytes) -> Iterator[Text]:
    with unpacked(stream) as plain:
        yield as_text(plain)


@contextmanager
def _sheet(path: Path, name: str) -> Iterator[Text]:
    """The sheet with a dump, as CSV whose lines have the numbers of its rows."""
    from fairsteer.sheets import read_sheets

    if not _is_zip_on_disk(path):
        raise NoAccounting(f"{name}: an XLSX workbook cannot be piped or compressed. Name its file.")
    missing = "no sheet has the header of sacct's output or of a job trace"
    try:
        (sheet,) = read_sheets(path, (), lambda cells: int(bool(as_header("\t".join(cells), 0))), missing)
    except InputError as error:
        raise NoAccounting(str(error)) if missing in str(error) else error from None
    out, width, line = io.StringIO(), max(sheet.rows[0].cells) + 1, 1
    for row in sheet.rows:
        out.write("\n" * (row.number - line))
        cells, line = [" ".join(row.at(column).text.splitlines()) for column in range(width)], row.number + 1
        if len(sheet.rows[0].cells) == 1:  # The dump was pasted into one column.
            out.write(cells[-1] + "\n")
        else:
            csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(cells)
    yield as_text(Bytes(io.BytesIO(out.getvalue().encode()).read, name))


def _tar_members(stream: Bytes) -> Iterator[Member]:
    try:
        with tarfile.open(fileobj=io.BufferedReader(stream), mode="r|") as archive:
            for entry in archive:
                if entry.isfile() and entry.size and not _is_hidden(entry.name):
                    yield from _member(archive.extractfile(entry).read, stream.name, entry.name)  # type: ignore[union-attr]
        while stream.read(1 << 16):  # A compressed archive's checksum comes last.
            pass
    except DAMAGE as error:
        raise damaged(stream.name, error) from error


def _zip_members(path: Path, stream: Bytes, in_folder: bool) -> Iterator[Member]:
    try:
        with zipfile.ZipFile(path if _is_zip_on_disk(path) else _in_memory(stream)) as archive:
            if "[Content_Types].xml" in archive.namelist():
                yield Member(stream.name, partial(_sheet, path, stream.name), in_folder)
                return
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                if entry.file_size and not _is_hidden(entry.filename):
                    with archive.open(entry) as file:
                        yield from _member(file.read, stream.name, entry.filename)
    except (*DAMAGE, RuntimeError, ValueError) as error:  # also a password or an unknown method
        raise damaged(stream.name, error) from error


def _is_zip_on_disk(path: Path) -> bool:
    return str(path) != "-" and path.is_file() and zipfile.is_zipfile(path)


def _in_memory(stream: Bytes) -> io.BytesIO:
    """A zip archive has its list of files at the end, so it cannot be streamed."""
    data = io.BufferedReader(stream).read(_MAX_PIPED_ZIP + 1)
    if len(data) > _MAX_PIPED_ZIP:
        raise InputError(f"{stream.name}: a piped zip archive may have at most 256 MiB. Name its file.")
    return io.BytesIO(data)


def _member(read: Callable[[int], bytes], archive: str, name: str) -> Iterator[Member]:
    stream = Bytes(read, f"{archive}/{PurePosixPath(name)}")
    if stream.head.strip():
        yield Member(stream.name, partial(_opened, stream), True)
