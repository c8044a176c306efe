"""Reads the rows of sacct's output.

sacct quotes nothing, so a delimiter or a newline in a job's name is printed raw. This module finds the rows
and their cells in spite of that, and rejects a row where more than one reading is possible.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress

from fairsteer.importers.blocks import Plain, Row
from fairsteer.importers.cells import BadRow, CellError, column_key, shown
from fairsteer.importers.header import COMMAND, Header, as_header
from fairsteer.importers.identity import KEY_COLUMNS, compare_keys
from fairsteer.importers.last_line import check_last_cell
from fairsteer.importers.notes import Reading
from fairsteer.importers.requests import columns_in
from fairsteer.importers.sacct_columns import VARIED, read_columns
from fairsteer.importers.sacct_record import JOB_ID, RecordReader
from fairsteer.importers.sacct_split import Surplus, fixed_cells, uncut
from fairsteer.importers.splitting import MAX_LINE, Block
from fairsteer.model.jobs import Job

_CHATTER = re.compile(r"sacct: |#|```|[^|]*[$#%>]\s*$")
"""sacct's own messages, comments, and a prompt that was copied with the output."""
_PROMPT = re.compile(r"(?:\(\S+\) )?(?:\[[^\]]{1,200}\]|[\w.-]{1,64}@\S{1,200})?[$#%>](?: .{0,40})?$")


class SacctTable:
    """The rows under one header."""

    def __init__(self, header: Header, source: str, reading: Reading) -> None:
        self._header, self._source, self._reading = header, source, reading
        self._records = RecordReader(header, source, reading.zone, reading.notes)
        self._width, self._may_quote = len(header.names), header.may_quote
        self._used = sorted(self._records.at.values())
        self._surplus = Surplus(header, self._used)
        self._free = self._surplus.free
        self._asked = columns_in(header.names) if reading.requests else {}
        self.after_row = False
        keys = set(map(column_key, header.names))
        compare_keys([name for name in KEY_COLUMNS if column_key(name) in keys], source, reading)

    def read_plain(self, block: Block) -> Plain:
        if self._header.spans:
            return Plain()
        lines, columns = block.columns(self._header, self._records.at | self._asked, VARIED)
        plain = read_columns(self._records, columns) if len(lines) else Plain()
        if self._reading.requests and self._asked:
            self._reading.requests.add_columns(plain.jobs, columns, plain.places)
        return plain.moved(lines)

    def read_row(self, line: str, number: int, following: Iterator[str]) -> Row:
        if line.isspace():
            return Row()
        cells = self._split(line)
        if len(cells) == self._width:
            with suppress(CellError):
                return _row(self._read(cells, number))
        if (again := self._new_header(line, number, following)) is not None:
            return again
        if self._is_no_row(line, cells, number):
            return Row()
        cells, lines = self._join(cells, number, following)
        return _row(self._read_surplus(cells, number), lines)

    def check_whole(self, line: str, number: int, row: Row, earlier: list[str]) -> None:
        header, last = self._header, self._width - 1
        if header.spans:
            if len(line) < header.spans[last][1] and (
                last in self._used or len(line) < header.spans[last][0]
            ):
                whole = [text for text in earlier if len(text) >= header.spans[last][1]]
                if len(whole) > len(earlier) / 2:  # else an editor has trimmed every line
                    raise BadRow("the file ends in the middle of this row. Copy it again.")
        elif last in self._used and line[-1] != '"':
            cell, above = self._split(line)[-1], [self._split(text)[-1] for text in earlier if text]
            if cell or (row.jobs[0].elapsed and self._records.at.get("reqtres") != last):
                above = [text for text in above if text != header.names[last]]
                if warning := check_last_cell(cell, above, header.names[last]):
                    self._warn(warning, number)

    def _split(self, line: str) -> list[str]:
        line = line.rstrip("\n")
        if self._header.spans:
            return fixed_cells(line, self._header)
        if self._may_quote and '"' in line:
            with suppress(csv.Error):
                delimiter = self._header.delimiter
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
                if len(cells) == self._width or self._header.quoted:
                    return cells
        return line.split(self._header.delimiter)

    def _read(self, cells: list[str], number: int) -> tuple[Job, ...]:
        if self._header.spans and JOB_ID.match(cells[self._records.at["raw_id"]]):
            whole = uncut(cells, self._header, self._records.at, f"{self._source}, line {number}")
            if whole is None:
                return ()
            cells = whole
        jobs = self._records.read([*cells, ""], number)
        if self._reading.requests and self._asked:
            self._reading.requests.add_row(jobs, cells, self._asked)
        return jobs

    def _new_header(self, line: str, number: int, following: Iterator[str]) -> Row | None:
        """Dumps may have been joined with cat."""
        below = next(following, "") if self._header.spans else ""
        header = as_header(line, number, self._header.delimiter, below)
        if header is None or header.is_neutral:
            return None
        lines = header.line - number + 1
        if header._replace(line=0) == self._header._replace(line=0):
            return Row(lines=lines)
        return Row(lines=lines, then=SacctTable(header, self._source, self._reading))

    def _is_no_row(self, line: str, cells: list[str], number: int) -> bool:
        """Whether the line can be passed over without losing a job."""
        if not any(cell.strip() for cell in cells):
            return True
        if self._header.spans and _PROMPT.match(line) and not any(map(JOB_ID.fullmatch, cells)):
            return True  # a short line fits under the dashes, so it has all the cells of a row
        if len(cells) >= self._width or self._starts_a_row(cells):
            return False
        # With cells of its own, even what looks like a comment may be the end of the row above.
        in_doubt = bool(self._free) and len(cells) > 1
        if line.startswith("sacct: error") and not in_doubt:
            self._warn("It holds an error from sacct, so jobs may be missing.", number)
        elif in_doubt or not (_CHATTER.match(line[:1000]) or COMMAND.search(line[:1000])):
            if not (self.after_row and self._width - 1 in self._free):
                return False
            self._warn(
                f"A line that is no row was taken as more of the {self._header.names[-1]} above it.", number
            )
        return True

    def _starts_a_row(self, cells: list[str]) -> bool:
        index = self._records.at["raw_id"]
        has_id = len(cells) > max(index, 1) and JOB_ID.fullmatch(cells[index].strip()) is not None
        return has_id or len(cells) > max(self._width // 2, 3)

    def _join(self, cells: list[str], number: int, following: Iterator[str]) -> tuple[list[str], int]:
        """Adds the lines that a newline in free text broke off. Also gives the number of lines."""
        joined, lines, length = cells.copy(), 1, 0
        while len(joined) < self._width:
            if not self._free or len(joined) <= self._free[0] or length > MAX_LINE:
                raise self._wrong_width(cells)
            line = next(following, "")
            more = self._split(line)
            if not line or (len(joined) > self._used[0] and self._is_whole_row(more, number)):
                raise self._wrong_width(cells)  # joining would swallow that row
            joined += more[1:]
            lines, length = lines + 1, length + len(line)
        return joined, lines

    def _is_whole_row(self, cells: list[str], number: int) -> bool:
        for reading in self._surplus.readings(cells) if len(cells) >= self._width else ():
            with suppress(CellError):
                self._read(reading, number)
                return True
        return False

    def _read_surplus(self, cells: list[str], number: int) -> tuple[Job, ...]:
        if self._free and self._header.delimiter != "," and len(cells) >= 2 * self._width - 1:
            self._warn(
                "A line has cells enough for two rows and was read as one. Check for a lost line end.", number
            )
        found, problem = set(), self._wrong_width(cells)
        for reading in self._surplus.readings(cells):
            try:
                found.add(self._read(reading, number))
            except CellError as error:
                problem = error.in_row()
        if len(found) != 1:
            raise self._surplus.ambiguous() if found else problem
        return found.pop()

    def _wrong_width(self, cells: list[str]) -> BadRow:
        if self._header.spans:
            return BadRow(f"{shown(cells[0].strip())} does not keep to the columns. Make the dump with -P.")
        return BadRow(
            f"{len(cells)} columns where {self._width} are expected, in"
            f" {shown(self._header.delimiter.join(cells))}. Correct or remove the line."
        )

    def _warn(self, message: str, number: int) -> None:
        self._reading.notes.warn(self._source, message, number)


def _row(jobs: tuple[Job, ...], lines: int = 1) -> Row:
    return Row(jobs, lines, is_step=not jobs)
