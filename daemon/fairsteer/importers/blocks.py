"""Reads a table block by block: its plain rows as columns, and the odd ones singly, in the file's order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fairsteer.importers.cells import BadRow
from fairsteer.importers.notes import Notes
from fairsteer.importers.splitting import Block, Lines
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import NO_JOBS, Indices, JobTable, Mask

STEP = "job step"
FEWEST = 50
"""For fewer lines than this, setting up columns takes longer than reading each. It must be above 1, so
that a last line without a line end, which is a block of its own, is looked at singly."""
_SMALLEST, _LARGEST = 1 << 12, 1 << 23
_RECENT = 1 << 17
_MAX_ROW_LINES = 200


class Plain(NamedTuple):
    """What could be read as columns."""

    jobs: JobTable = NO_JOBS
    places: Indices = np.empty(0, np.intp)
    """Where each job is among the rows."""
    local: Mask = np.empty(0, np.bool_)
    """For each job, whether it has a time without an offset."""
    steps: Indices = np.empty(0, np.intp)

    def others(self, rows: int) -> list[int]:
        odd = np.ones(rows, np.bool_)
        odd[self.places] = odd[self.steps] = False
        return list(np.flatnonzero(odd).tolist())

    def merged(self, jobs: Sequence[Job], places: Sequence[int]) -> JobTable:
        """With the jobs of the other rows, each in its place."""
        if not jobs:
            return self.jobs
        order = np.argsort(np.concatenate([self.places, places]), kind="stable")
        return JobTable.joined([self.jobs, JobTable.of(jobs)]).take(order)

    def moved(self, places: Indices) -> "Plain":
        return self._replace(places=places[self.places], steps=places[self.steps])

    def without(self, gone: Mask) -> "Plain":
        kept = ~gone[self.places]
        steps = self.steps[~gone[self.steps]]
        return Plain(self.jobs.where(kept), self.places[kept], self.local[kept], steps)


class Row(NamedTuple):
    jobs: Sequence[Job] = ()
    lines: int = 1
    is_step: bool = False
    then: "Table | None" = None
    """The table that a new header begins."""


class Table(Protocol):
    """The rows under one header."""

    after_row: bool
    """Whether a row has been read since the header or the last bad line."""

    def read_plain(self, block: Block) -> Plain: ...

    def read_row(self, line: str, number: int, following: Iterator[str]) -> Row:
        """Raises BadRow."""

    def check_whole(self, line: str, number: int, row: Row, earlier: list[str]) -> None:
        """Raises BadRow if a last line, which has no line end, seems to be cut short."""


def read_blocks(table: Table, lines: Lines, source: str, notes: Notes) -> Iterator[JobTable]:
    size, recent = 16 * _SMALLEST, b""
    while block := lines.block(size):
        reader = _BlockReader(table, block, lines, source, notes, recent)
        yield reader.read()
        # What follows a new header is split again, so blocks stay small where headers alternate.
        size = min(4 * size, _LARGEST) if reader.table is table else _SMALLEST
        table, recent = reader.table, (recent + block.data[-_RECENT:])[-_RECENT:]


class _BlockReader:
    def __init__(
        self, table: Table, block: Block, lines: Lines, source: str, notes: Notes, recent: bytes
    ) -> None:
        self.table, self._block, self._lines = table, block, lines
        self._source, self._notes, self._recent = source, notes, recent
        self._beyond: list[str] = []
        """Lines after the block that a row has looked at."""

    def read(self) -> JobTable:
        block, notes = self._block, self._notes
        plain = self.table.read_plain(block) if len(block) >= FEWEST else Plain()
        gone = np.zeros(len(block), np.bool_)
        jobs: list[Job] = []
        places: list[int] = []
        done = 0
        for index in plain.others(len(block)):
            if index < done:
                continue
            self.table.after_row |= index > done
            row = self._row(index)
            jobs += row.jobs
            places += [index] * len(row.jobs)
            done = index + row.lines
            if row.lines > 1:
                gone[index:done] = True
            if row.then:
                self.table, gone[done:] = row.then, True
                break
        else:
            self.table.after_row |= done < len(block)
            done = max(done, len(block))
        unread = block.data[block.offsets[min(done, len(block))] :]
        self._lines.put_back(unread + "".join(self._beyond[max(done - len(block), 0) :]).encode())
        plain = plain.without(gone)
        notes.rows += len(plain.jobs)
        notes.local_stamps |= bool(plain.local.any())
        if len(plain.steps):
            notes.skipped[STEP] += len(plain.steps)
        return plain.merged(jobs, places)

    def _row(self, index: int) -> Row:
        line, number = self._block.line(index), self._block.first + index
        try:
            row = self.table.read_row(line, number, self._following(index))
            if row.jobs and not line.endswith("\n"):
                earlier = self._recent.decode(errors="replace").split("\n")[len(self._recent) == _RECENT :]
                self.table.check_whole(line, number, row, earlier)
        except BadRow as bad:
            self.table.after_row = False
            self._notes.reject(self._source, number, line, str(bad))
            return Row()
        if row.jobs or row.is_step:
            self.table.after_row = True
            self._notes.rows += bool(row.jobs)
        if row.is_step:
            self._notes.skipped[STEP] += 1
        return row

    def _following(self, index: int) -> Iterator[str]:
        for at in range(index + 1, index + _MAX_ROW_LINES):
            beyond = at - len(self._block)
            if beyond == len(self._beyond):
                if not (line := self._lines.line()):
                    return
                self._beyond.append(line)
            yield self._block.line(at) if beyond < 0 else self._beyond[beyond]
