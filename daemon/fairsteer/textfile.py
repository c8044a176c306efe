"""Opens the files that people hand us as text, whatever their compression, encoding and line ends."""

import bz2
import gzip
import io
import lzma
import math
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from fairsteer.errors import InputError

_SAMPLE = 1 << 16
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
"""In order of preference. UTF-16 needs its byte-order mark."""
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
_NOT_TEXT = {
    b"PK\x03\x04": "an XLSX workbook or a zip archive, not text. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an XLS workbook or another Office file, not text. Save it as CSV or plain text",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it with unzstd; gzip, bzip2 and xz are read directly",
    b"%PDF-": "a PDF document, not text. Give the plain text that it was made from",
}


class NotTextError(InputError):
    """The file could be read, but holds something other than text."""


def display_name(path: Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Streams a file, or standard input for `-`. Every line end becomes a newline.

    The encoding is judged from the first 64 KiB. A later byte that does not fit it becomes `\\xNN`,
    so that it stops nothing and different names stay different.
    """
    with _open_bytes(path) as stream:
        yield _as_text(io.BufferedReader(stream, _SAMPLE), stream.head, display_name(path))


def read_text(path: Path, limit: int) -> str:
    """The whole of a small file. `limit` counts bytes after unpacking."""
    name = display_name(path)
    with _open_bytes(path) as stream:
        data = io.BufferedReader(stream).read(limit + 1)
    if len(data) > limit:
        raise InputError(
            f"{name}: larger than the limit of {limit:,} bytes. Check that it is the file meant."
        )
    return _as_text(io.BytesIO(data), data, name).read()


class _Peeked(io.RawIOBase):
    """A stream whose first bytes can be looked at, even on a pipe, and whose failures name the file."""

    def __init__(self, read: Callable[[int], bytes], name: str) -> None:
        self._read = read
        self._name = name
        self.head = self._unread = self._checked_read(_SAMPLE)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._checked_read(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)

    def _checked_read(self, size: int) -> bytes:
        try:
            return self._read(size)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"{self._name}: damaged or cut short ({error}). Copy or make it again."
            ) from error


@contextmanager
def _open_bytes(path: Path) -> Iterator[_Peeked]:
    name = display_name(path)
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(_open_file(path))
        stream = _Peeked(source.read, name)
        for magic, unpack in _UNPACKERS.items():
            if stream.head.startswith(magic):
                stream = _Peeked(stack.enter_context(unpack(io.BufferedReader(stream))).read, name)
                break
        yield stream


def _open_file(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path}: this is a folder. Name a file in it.") from error
    except PermissionError as error:
        raise InputError(f"{path}: permission denied. Ask for read access, or use a copy.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror}). Check the path.") from error


def _as_text(stream: io.BufferedReader | io.BytesIO, sample: bytes, name: str) -> TextIO:
    for magic, what in _NOT_TEXT.items():
        if sample.startswith(magic):
            raise NotTextError(f"{name}: {what}.")
    if len(sample) == _SAMPLE:
        # Leave off a character that the end of the sample may have cut in two.
        while not sample[-2:].isascii():
            sample = sample[:-2]
    # Tables and settings are not prose, so the library's score for how much they look like it is not used.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise NotTextError(f"{name}: it holds NUL bytes, so it is binary, not text. Save it as UTF-8 text.")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return io.TextIOWrapper(stream, encoding=encoding, errors="backslashreplace")
