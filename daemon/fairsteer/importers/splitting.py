"""Hands out a text in blocks of whole lines, and splits a block into columns."""

import io
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fairsteer.errors import InputError
from fairsteer.importers.columns import matching
from fairsteer.importers.header import MAKE_A_DUMP, Header
from fairsteer.model.jobtable import Indices

MAX_LINE = 1 << 20
_MAX_LINES = 120_000
_CODED = pa.dictionary(pa.int32(), pa.string())


class Block:
    """Whole lines, each with its line end. Only the last line of a text can lack one."""

    def __init__(self, data: bytes, first: int) -> None:
        self.first = first
        """The number of its first line."""
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))[:_MAX_LINES] + 1
        if not len(ends):
            ends = np.array([len(data)])
        self.offsets = np.concatenate([[0], ends]).astype(np.int32)
        self.data = data[: ends[-1]]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def line(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].decode()

    def columns(
        self, header: Header, at: Mapping[str, int], varied: Collection[str]
    ) -> tuple[Indices, dict[str, pa.Array]]:
        """The lines that have as many cells as the header, and their cells at the positions `at`.

        Columns come dictionary-encoded, except for the `varied` ones.
        """
        kept, data, delimiter = np.arange(len(self)), self.data, header.delimiter.encode()
        quotes = header.may_quote and b'"' in data
        if quotes:
            kept, data = self._well_quoted(header.delimiter)
        if len(delimiter) > 1:
            data, delimiter = data.replace(b"\1", b"\2").replace(delimiter, b"\1"), b"\1"
        if not len(kept):
            return kept, {}
        misshapen: list[int] = []

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            misshapen.append(row.number - 1)
            return "skip"

        types = {str(index): pa.string() if name in varied else _CODED for name, index in at.items()}
        names = list(map(str, range(len(header.names))))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter.decode(),
                quote_char='"' if quotes else False,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=list(types)),
        )
        columns = {name: table[str(index)] for name, index in at.items()}
        whole = {name: c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for name, c in columns.items()}
        return np.delete(kept, misshapen), whole

    def _well_quoted(self, delimiter: str) -> tuple[Indices, bytes]:
        """Leaves out the lines whose quotes could make a parser run on into the next."""
        lines = pa.StringArray.from_buffers(len(self), pa.py_buffer(self.offsets), pa.py_buffer(self.data))
        cell = f'("([^"]|"")*"|[^"{delimiter}\\n]*)'
        sound = matching(lines, f"^({cell}[{delimiter}])*{cell}\\n$", np.ones(len(self), np.bool_))
        kept = np.flatnonzero(sound)
        size = int(np.diff(self.offsets)[kept].sum())
        return kept, lines.take(kept).buffers()[2][:size].to_pybytes() if size else b""


class Lines:
    """A text whose line ends are all newlines. What was taken from it can be put back."""

    def __init__(self, chunks: Iterator[bytes], source: str) -> None:
        """`chunks` are pieces of UTF-8."""
        self._chunks, self._source = chunks, source
        self._waiting: list[io.BytesIO] = []
        """What comes before the next chunk, the last first."""
        self.number = 0
        """How many lines have been taken."""

    def line(self) -> str:
        """Empty at the end."""
        line = self._rest_of_line()
        self.number += bool(line)
        if len(line) > MAX_LINE:
            raise self._too_long(self.number)
        return line.decode()

    def block(self, size: int) -> Block | None:
        """About `size` bytes. A last line without a line end comes as a block of its own."""
        pieces = []
        while size and (piece := self._next(io.BytesIO.read, size)):
            pieces.append(piece)
            size -= len(piece)
        if not pieces:
            return None
        data = b"".join([*pieces, self._rest_of_line()])
        block = Block(data, self.number + 1)
        self._waiting.append(io.BytesIO(data[len(block.data) :]))
        if len(too_long := np.flatnonzero(np.diff(block.offsets) > MAX_LINE)):
            raise self._too_long(block.first + int(too_long[0]))
        self.number += len(block)
        return block

    def put_back(self, data: bytes) -> None:
        if data:
            self._waiting.append(io.BytesIO(data))
            self.number -= data.count(b"\n") + (not data.endswith(b"\n"))

    def _rest_of_line(self) -> bytes:
        line = b""
        while len(line) <= MAX_LINE and not line.endswith(b"\n"):
            if not (piece := self._next(io.BytesIO.readline, MAX_LINE + 1)):
                break
            line += piece
        return line

    def _next(self, read: Callable[[io.BytesIO, int], bytes], size: int) -> bytes:
        while True:
            if not self._waiting:
                if (chunk := next(self._chunks, None)) is None:
                    return b""
                self._waiting.append(io.BytesIO(chunk))
            if piece := read(self._waiting[-1], size):
                return piece
            self._waiting.pop()

    def _too_long(self, number: int) -> InputError:
        problem = f"the line is longer than {MAX_LINE:,} bytes"
        return InputError(f"{self._source}, line {number}: {problem}. {MAKE_A_DUMP}")
