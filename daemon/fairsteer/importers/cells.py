"""What the readers of tables share: cached cells, their errors, and the names in a header."""

import csv
import re
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from fairsteer.errors import InputError

T = TypeVar("T")

DELIMITERS = "|\t;,"
CACHE_SIZE = 50_000
_DECORATION = re.compile(r"^\xef\xbb\xbf|[\s_\-\"'#\ufeff\u200b]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
PADDING = " \t\r\n\xa0\u202f\u200b\ufeff"


class BadRow(Exception):
    """A row that cannot be read. The message says why, and what to do."""


class CellError(InputError, ValueError):
    """A value that cannot be read. The reader that knows the file and the line adds them with `at`."""

    def __init__(self, value: str, problem: str, column: str = "") -> None:
        super().__init__(f"{shown(value)} {problem}")
        self.value, self.problem, self.column = value, problem, column

    def at(self, source: str, line: int) -> InputError:
        return InputError(f"{source}, line {line}, column {self.column}: {self}")

    def in_row(self) -> BadRow:
        return BadRow(f"column {self.column}: {self}")


class Column(dict[str, T]):
    """Reads the cells of one column as `column[text]`. Cells repeat, so most cost one look-up."""

    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self.name = name
        self._parse = parse

    def __missing__(self, text: str) -> T:
        try:
            value = self._parse(text.strip(PADDING))
        except CellError as error:
            raise CellError(text, error.problem, self.name) from None
        if len(self) >= CACHE_SIZE:
            self.clear()
        self[text] = value
        return value


def shown(text: str) -> str:
    """A value as a message quotes it: short, and with no control characters."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def parse_name(text: str) -> str:
    """A user, partition or the like. These reach terminals and database keys, hence the limits."""
    if len(text) > 1000 or _CONTROL.search(text):
        raise CellError(
            text, "is not a name. Use at most 1,000 characters, none of them a control character."
        )
    return text


def parse_account(text: str) -> str:
    return parse_name(text).lower()


def parse_state(text: str) -> str:
    """`CANCELLED by 4021` is `CANCELLED`."""
    return parse_name(text).partition(" ")[0].rstrip("+").upper()


def column_key(name: str) -> str:
    """The same for `Job ID`, `job_id` and `JobID`."""
    return _DECORATION.sub("", name).lower()


def split_quoted(line: str, delimiter: str) -> list[str]:
    """The cells of one line as a spreadsheet writes it."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return line.split(delimiter)


def positions(header: Sequence[str], wanted: Collection[str], place: str) -> dict[str, int]:
    """Where each wanted column is. A name that comes twice is refused, because the two may differ."""
    found: dict[str, int] = {}
    for index, name in enumerate(header):
        key = column_key(name)
        if key in found:
            raise InputError(f"{place}: the header has the column {shown(name)} twice. Remove one.")
        if key in wanted:
            found[key] = index
    return found
