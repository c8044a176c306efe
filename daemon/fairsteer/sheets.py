"""Reads a small table, from CSV or XLSX, as rows of cells that know where they stand."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from fairsteer.errors import InputError
from fairsteer.model.text import listed
from fairsteer.textfile import NotTextError, read_text

MAX_BYTES = 10_000_000
MAX_ROWS = 100_000
MAX_CELLS = 500_000
MAX_COLUMNS = 1_000
MOST_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
_LONGEST_HEADER = 20_000
_ERROR = re.compile(r"#(N/A|NV|[A-Z]+[!?]|DIV/0!|##+)|Err:\d+")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")

HeaderScore = Callable[[Sequence[str]], int]
"""How many of the wanted columns a row's texts name, or 0 if it cannot be the header."""


class Limits(NamedTuple):
    """For CSV. A workbook always has the usual ones."""

    size: int = MAX_BYTES
    rows: int = MAX_ROWS
    cells: int = MAX_CELLS


USUAL = Limits()


class Cell(NamedTuple):
    text: str
    number: float | None = None
    """Only where a workbook holds a number. Text that looks like one is left to the caller."""
    format: str = ""
    """The number's format, or `date` when `text` is one in ISO 8601."""
    fault: str = ""
    """Why it has no value, and the fix. That matters only if the cell is needed."""
    is_copy: bool = False
    """It repeats the merged cell above it."""

    @property
    def is_broken(self) -> bool:
        return bool(self.fault or _ERROR.fullmatch(self.text))


BLANK = Cell("")


class Row(NamedTuple):
    number: int
    cells: dict[int, Cell]
    """Those that are not blank, by column from 0."""
    width: int = 0
    """In CSV, how many fields the line has."""

    def at(self, column: int) -> Cell:
        return self.cells.get(column, BLANK)

    @property
    def texts(self) -> list[str]:
        return [self.at(column).text for column in range(max(self.cells, default=-1) + 1)]


@dataclass(frozen=True)
class Sheet:
    path: Path
    name: str
    """Empty for CSV."""
    rows: list[Row]
    """Those that are not blank, from the header on."""

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.name!r}" if self.name else str(self.path)

    def spot(self, row: Row, column: int | None = None) -> str:
        if column is None:
            return f"{'row' if self.name else 'line'} {row.number}"
        if not self.name:
            return f"line {row.number}, column {column + 1}"
        from openpyxl.utils import get_column_letter

        return f"cell {get_column_letter(column + 1)}{row.number}"

    def fault(self, row: Row, column: int | None, problem: str) -> InputError:
        return InputError(f"{self}, {self.spot(row, column)}: {problem}")

    def cell(self, row: Row, column: int) -> Cell:
        """A cell whose value is needed."""
        cell = row.at(column)
        if cell.is_broken:
            fault = cell.fault or "is a spreadsheet's error; correct the cell"
            raise self.fault(row, column, f"{cell.text[:80]!r} {fault}")
        return cell


def clean(text: str) -> str:
    return (text if text.isascii() else _INVISIBLE.sub("", text).replace("\xa0", " ")).strip()


def read_sheets(
    path: Path,
    names: Sequence[str] = (),
    score: HeaderScore | None = None,
    no_header: str = "",
    limits: Limits = USUAL,
) -> list[Sheet]:
    """The named sheets, or else the one that has the header. Without `score`, there is no header.

    `no_header` is the message for a table in which `score` finds none.
    """
    if not path.is_file() and path.exists() and not path.is_dir():
        raise InputError(f"{path}: this is a pipe or a device; name a file")
    try:
        text = read_text(path, limits.size)
    except NotTextError:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise
        return _chosen_sheets(path, names, score, no_header)
    if names:
        raise InputError(f"{path}: this is a text file, which has no sheets; remove `sheet`")
    lines = text.split("\n")
    top = [line[:_LONGEST_HEADER] for line in lines[: MOST_TITLE_ROWS + 5]]
    start = _csv_header(top, score) if score else _csv_start(top)
    if start is None:
        raise InputError(f"{path}: {no_header if text.strip() else 'the file is empty; fill in its rows'}")
    return [Sheet(path, "", list(_csv_rows(path, lines, *start, limits)))]


def _chosen_sheets(path: Path, names: Sequence[str], score: HeaderScore | None, missing: str) -> list[Sheet]:
    from fairsteer.workbook import read_workbook

    found, sheets = [], read_workbook(path, names)
    for sheet in sheets:
        scores = [score(row.texts) if score else 1 for row in sheet.rows[:MOST_TITLE_ROWS]]
        if (start := _best(scores)) is not None:
            found.append(replace(sheet, rows=sheet.rows[start:]))
        elif names:
            raise InputError(f"{sheet}: {missing}")
    if not found:
        raise InputError(f"{path}: in the visible sheets ({listed(s.name for s in sheets)}), {missing}")
    if len(found) > 1 and not names:
        raise InputError(
            f"{path}: the sheets {listed(repr(sheet.name) for sheet in found)} each hold such a table; "
            "name those that count, as in `sheet: [NAME, NAME]`"
        )
    return found


def _best(scores: Sequence[int]) -> int | None:
    """The first row that can be the header, unless it is a title with a better one just below."""
    first = next((index for index, score in enumerate(scores) if score), None)
    return None if first is None else max(range(len(scores))[first : first + 4], key=scores.__getitem__)


def _fields(lines: Sequence[str], delimiter: str) -> list[str]:
    """The first record, leniently: a title need not be valid CSV."""
    record = next(csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True), [])
    return [clean(field) for field in record[:MAX_COLUMNS]]


def _csv_header(top: Sequence[str], score: HeaderScore) -> tuple[int, str] | None:
    tried = [
        {delimiter: score(_fields(top[start : start + 5], delimiter)) for delimiter in _DELIMITERS}
        for start in range(min(len(top), MOST_TITLE_ROWS))
    ]
    start = _best([max(scores.values()) for scores in tried])
    return None if start is None else (start, max(tried[start], key=tried[start].__getitem__))


def _csv_start(top: Sequence[str]) -> tuple[int, str] | None:
    """With no header to go by, the delimiter is the one that divides the most lines."""
    divided = {d: [n for n, line in enumerate(top) if any(_fields([line], d)[1:])] for d in _DELIMITERS}
    delimiter = max(divided, key=lambda d: len(divided[d]))
    return (divided[delimiter][0], delimiter) if divided[delimiter] else None


def _csv_rows(path: Path, lines: Sequence[str], start: int, delimiter: str, limits: Limits) -> Iterator[Row]:
    reader = csv.reader(
        (f"{line.rstrip(' ')}\n" for line in lines[start:]),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    line, rows, cells = start + 1, 0, 0
    try:
        for fields in reader:
            check_size(path, rows, cells, len(fields) if any(fields[MAX_COLUMNS:]) else 0, limits)
            if filled := {n: Cell(text) for n, f in enumerate(fields) if f and (text := clean(f))}:
                rows, cells = rows + 1, cells + len(filled)
                yield Row(line, filled, len(fields))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: this is not valid CSV ({error}); check its quotes") from None
    check_size(path, rows, cells, 0, limits)


def check_size(path: Path, rows: int, cells: int, columns: int, limits: Limits = USUAL) -> None:
    if rows > limits.rows or cells > limits.cells or columns > MAX_COLUMNS:
        raise InputError(
            f"{path}: over the limit of {limits.rows:,} rows, {MAX_COLUMNS:,} columns or {limits.cells:,} "
            "cells; save the columns that are needed in a file of their own"
        )
