"""Opens the files that people hand us as text, whatever their compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from fairsteer.errors import InputError

HEAD = 1 << 16
WESTERN = "fairsteer.western"
"""The error handler that reads a byte that is not UTF-8 as Windows-1252."""
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_SAMPLE = 2 * HEAD + 2
_BUFFER = 1 << 16
_CHUNK = 1 << 20
_NOT_TEXT = {
    b"PK\x03\x04": "an XLSX workbook or a zip archive, not text. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an XLS workbook or another Office file, not text. Save it as CSV or plain text",
    b"%PDF-": "a PDF document, not text. Give the plain text that it was made from",
}
_MARKS = {codecs.BOM_UTF32_LE: "utf_32", codecs.BOM_UTF32_BE: "utf_32"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf_16", codecs.BOM_UTF16_BE: "utf_16"}
_WESTERN = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
"""Windows-1252, and Latin-1 for the five bytes that it leaves out."""


def _as_western(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(_WESTERN[byte] for byte in error.object[error.start : error.end]), error.end


codecs.register_error(WESTERN, _as_western)


def _open_zstd(stream: Any) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(stream, "zstd")


_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}


class NotTextError(InputError):
    """The file could be read, but holds something other than text."""


class Text(NamedTuple):
    name: str
    head: str
    """Its first 64 KiB."""
    stream: TextIO
    """From its first character. Every line end is a newline."""
    chunks: Iterator[bytes]
    """The same text as pieces of UTF-8, which is faster in bulk. Use this or `stream`, not both."""


class Bytes(io.RawIOBase):
    """A stream whose first bytes can be looked at, even on a pipe, and whose failures name the file."""

    def __init__(self, read: Callable[[int], bytes], name: str) -> None:
        self._read = read
        self.name = name
        self.head = self._unread = self._checked_read(_SAMPLE)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._checked_read(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)

    def chunks(self) -> Iterator[bytes]:
        unread, self._unread = self._unread, b""
        yield unread
        yield from iter(lambda: self._checked_read(_CHUNK), b"")

    def _checked_read(self, size: int) -> bytes:
        try:
            return self._read(size)
        except DAMAGE as error:
            raise damaged(self.name, error) from error


def damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name}: damaged or cut short ({error}). Copy or make it again.")


def display_name(path: Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Streams a file, or standard input for `-`. Every line end becomes a newline."""
    with open_bytes(path) as stream:
        yield as_text(stream).stream


def read_text(path: Path, limit: int) -> str:
    """The whole of a small file. `limit` counts bytes after unpacking."""
    name = display_name(path)
    with open_bytes(path) as stream:
        data = io.BufferedReader(stream).read(limit + 1)
    if len(data) > limit:
        raise InputError(
            f"{name}: larger than the limit of {limit:,} bytes. Check that it is the file meant."
        )
    return as_text(Bytes(io.BytesIO(data).read, name)).stream.read()


@contextmanager
def open_bytes(path: Path) -> Iterator[Bytes]:
    """The content of a file, or of standard input for `-`, unpacked if it is compressed."""
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(_open_file(path))
        yield stack.enter_context(unpacked(Bytes(source.read, display_name(path))))


@contextmanager
def unpacked(stream: Bytes) -> Iterator[Bytes]:
    unpack = next((unpack for magic, unpack in _UNPACKERS.items() if stream.head.startswith(magic)), None)
    if unpack is None:
        yield stream
    else:
        with unpack(io.BufferedReader(stream, _BUFFER)) as plain:
            yield Bytes(plain.read, stream.name)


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


def as_text(stream: Bytes) -> Text:
    """UTF-16 or UTF-8. A byte that is not UTF-8 is read as Windows-1252, wherever in the file it comes."""
    for magic, what in _NOT_TEXT.items():
        if stream.head.startswith(magic):
            raise NotTextError(f"{stream.name}: {what}.")
    encoding = _encoding(stream.head)
    errors = WESTERN if encoding == "utf_8_sig" else "replace"
    head = io.TextIOWrapper(io.BytesIO(stream.head), encoding, errors).read(HEAD)
    if "\0" in head:
        raise NotTextError(
            f"{stream.name}: it holds NUL bytes, so it is binary, not text. Save it as UTF-8 text."
        )
    text = io.TextIOWrapper(io.BufferedReader(stream, _BUFFER), encoding, errors)
    return Text(stream.name, head, text, _as_utf8(stream.chunks(), encoding, errors))


def _as_utf8(chunks: Iterator[bytes], encoding: str, errors: str) -> Iterator[bytes]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    for chunk in chunks:
        at_rest = encoding == "utf_8_sig" and decoder.getstate() == (b"", 0)
        yield chunk if at_rest and chunk.isascii() and b"\r" not in chunk else decoder.decode(chunk).encode()
    yield decoder.decode(b"", final=True).encode()


def _encoding(sample: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if sample.startswith(mark):
            return encoding
    return wide_encoding(sample) or "utf_8_sig"


def wide_encoding(sample: bytes) -> str:
    """UTF-16 shows in the NUL that goes with each character of ASCII. Empty for any other text."""
    for encoding, high in (("utf_16_le", sample[1:2000:2]), ("utf_16_be", sample[:2000:2])):
        if high.count(0) > 0.8 * len(high):
            return encoding
    return ""
