"""Reads the output of `sacct -P`.

sacct quotes nothing, so a `|` or a newline in a job's name is printed raw. This module finds the rows
and their cells in spite of that, and refuses where more than one reading is possible.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations_with_replacement, islice
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.importers.cells import CellError, column_key, shown, split_quoted
from fairsteer.importers.header import COMMAND, MAKE_A_DUMP, Header, as_header, find_header
from fairsteer.importers.notes import Notes
from fairsteer.importers.sacct_record import JOB_ID, RecordReader
from fairsteer.model.jobs import Job

_FREE_TEXT = frozenset(
    {"jobname", "comment", "admincomment", "systemcomment", "workdir", "submitline", "constraints", "extra"}
    | {"container", "stdin", "stdout", "stderr", "wckey", "licenses"}
)
_MAX_READINGS = 2000
_MAX_JOINED = 1 << 20
_CHATTER = re.compile(r"sacct: |#|```|[^|]*[$#%>]\s*$")
"""sacct's own messages, comments, and a prompt that was copied with the output."""

Lines = Iterator[tuple[int, str]]


def parse_sacct(lines: Iterable[str], source: str, zone: ZoneInfo, notes: Notes) -> Iterator[Job]:
    """Every job row of `sacct -P` output, with a header or in XDMoD's layout. Steps are skipped."""
    header, rest = find_header(iter(lines), source)
    yield from read_sacct(header, rest, source, zone, notes)


def read_sacct(
    header: Header, lines: Iterator[str], source: str, zone: ZoneInfo, notes: Notes
) -> Iterator[Job]:
    """The jobs in the lines that follow `header`."""
    table = _Table(header, source, zone, notes)
    numbered = enumerate(lines, header.line + 1)
    rows, steps = notes.rows, notes.skipped["job step"]
    for number, line in numbered:
        try:
            job = table.read_plain(line, number)
        except CellError:
            if again := as_header(line, number):
                table = table if again.names == table.header.names else _Table(again, source, zone, notes)
                continue
            if table.is_no_row(line, number):
                continue
            job = table.read_odd(line, number, numbered)
        if job is None:
            notes.skipped["job step"] += 1
        else:
            notes.rows += 1
            yield job
    if notes.rows == rows and notes.skipped["job step"] > steps:
        raise InputError(f"{source}: every row is a job step, with an id like 7.0 or 7.batch. {MAKE_A_DUMP}")


class _Table:
    """The rows under one header."""

    def __init__(self, header: Header, source: str, zone: ZoneInfo, notes: Notes) -> None:
        self.header, self._source, self._notes = header, source, notes
        self._records = RecordReader(header, source, zone, notes)
        self._width = len(header.names)
        self._used = sorted(self._records.at.values())
        names = () if header.quoted else header.names
        self._free = [index for index, name in enumerate(names) if column_key(name) in _FREE_TEXT]
        # Free-text columns with nothing that is read between them act as one.
        self._gaps = list({sum(used < i for used in self._used): i for i in self._free}.values())
        self._after_row = False

    def read_plain(self, line: str, number: int) -> Job | None:
        """The usual row: one line, with as many cells as the header."""
        cells = self._split(line)
        if len(cells) != self._width:
            raise CellError("", "has the wrong number of cells")
        cells.append("")
        job = self._records.read(cells, number)
        self._after_row = True
        return job

    def is_no_row(self, line: str, number: int) -> bool:
        """Whether the line can be passed over without losing a job."""
        cells = self._split(line)
        if not any(cell.strip() for cell in cells):
            return True
        if len(cells) >= self._width or self._starts_a_row(cells):
            return False
        # With cells of its own, even what looks like a comment may be the end of the row above.
        in_doubt = bool(self._free) and len(cells) > 1
        if line.startswith("sacct: error") and not in_doubt:
            self._notes.warn(self._source, "It holds an error from sacct, so jobs may be missing.", number)
        elif in_doubt or not (_CHATTER.match(line[:1000]) or COMMAND.search(line[:1000])):
            if not (self._after_row and self._width - 1 in self._free):
                return False
            message = f"A line that is no row was taken as more of the {self.header.names[-1]} above it."
            self._notes.warn(self._source, message, number)
        return True

    def read_odd(self, line: str, number: int, following: Lines) -> Job | None:
        """A row that spans lines, has surplus cells, or is bad."""
        cells = self._join(self._split(line), number, following)
        if self._gaps and len(cells) >= 2 * self._width - 1:
            message = "A line has cells enough for two rows and was read as one. Check for a lost line end."
            self._notes.warn(self._source, message, number)
        jobs, errors = [], []
        for reading in self._readings(cells, number):
            try:
                jobs.append(self._records.read([*reading, ""], number))
            except CellError as error:
                errors.append(error)
        if not jobs:
            raise errors[-1].at(self._source, number)
        if len(set(jobs)) > 1:
            raise self._ambiguous(number)
        self._after_row = True
        return jobs[0]

    def _split(self, line: str) -> list[str]:
        if self.header.quoted:
            return split_quoted(line.rstrip("\r\n"), self.header.delimiter)
        return line.rstrip("\r\n").split("|")

    def _starts_a_row(self, cells: list[str]) -> bool:
        index = self._records.at["raw_id"]
        has_id = len(cells) > max(index, 1) and JOB_ID.fullmatch(cells[index].strip()) is not None
        return has_id or len(cells) > max(self._width // 2, 3)

    def _join(self, cells: list[str], number: int, following: Lines) -> list[str]:
        """Adds the lines that a newline in free text broke off."""
        count, length = len(cells), 0
        while len(cells) < self._width:
            _, line = next(following, (0, None))
            if line is None or not self._free or len(cells) <= self._free[0] or length > _MAX_JOINED:
                raise self._wrong_width(cells[:count], number)
            more = self._split(line)
            if len(cells) > self._used[0] and self._is_whole_row(more, number):
                raise self._wrong_width(cells[:count], number)  # joining would swallow that row
            cells += more[1:]
            length += len(line) + 1
        return cells

    def _is_whole_row(self, cells: list[str], number: int) -> bool:
        for reading in self._readings(cells, number) if len(cells) >= self._width else ():
            with suppress(CellError):
                self._records.read([*reading, ""], number)
                return True
        return False

    def _readings(self, cells: list[str], number: int) -> Iterator[list[str]]:
        """Each way to hand the surplus cells to the free-text columns."""
        surplus = len(cells) - self._width
        if not surplus or (not self._gaps and not "".join(cells[self._width :]).strip()):
            yield cells[: self._width]
            return
        if not self._gaps:
            raise self._wrong_width(cells, number)
        if len(self._gaps) > 1 and surplus > _MAX_READINGS:
            raise self._ambiguous(number)
        ways = list(islice(combinations_with_replacement(self._gaps, surplus), _MAX_READINGS + 1))
        if len(ways) > _MAX_READINGS:
            raise self._ambiguous(number)
        for way in ways:
            reading = cells.copy()
            for index, extra in Counter(way).items():
                del reading[index : index + extra]
            yield reading

    def _wrong_width(self, cells: list[str], number: int) -> InputError:
        return InputError(
            f"{self._source}, line {number}: {len(cells)} columns where {self._width} are expected, in"
            f" {shown(self.header.delimiter.join(cells))}. Correct or remove the line. {MAKE_A_DUMP}"
        )

    def _ambiguous(self, number: int) -> InputError:
        names = " or ".join(self.header.names[index] for index in self._free)
        return InputError(
            f"{self._source}, line {number}: there is a '|' inside {names}, so the columns between them"
            f" cannot be told apart. Leave those columns out. {MAKE_A_DUMP}"
        )
