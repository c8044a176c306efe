"""Reads the Standard Workload Format (SWF) of the Parallel Workloads Archive."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import NamedTuple, TextIO
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fairsteer.errors import InputError
from fairsteer.importers.cells import CellError, shown
from fairsteer.importers.lines import numbered_lines
from fairsteer.importers.notes import Reading
from fairsteer.importers.preamble import is_preamble, is_prompt
from fairsteer.importers.stamps import EARLIEST, LATEST
from fairsteer.model.jobs import Job, Size

NAME = "SWF trace"
UNDATED_START = 946_684_800
"""2000-01-01T00:00:00Z, for a trace that does not say when it began."""

_FIELDS = 18
_NUMBER = r"[-+]?+(?:\d{1,20}+(?:\.\d{0,20}+)?+|\.\d{1,20}+)(?:[eE][-+]?\d{1,2}+)?+"
_IS_NUMBER = re.compile(_NUMBER, re.ASCII)
_FIRST_LINE = re.compile(
    r"^[ \t\ufeff]*+(?:;[ \t]*+(?:Version|Computer|Installation|MaxJobs|MaxNodes|MaxProcs|UnixStartTime)"
    rf"[ \t]*+:|(?:{_NUMBER}[ \t]++){{{_FIELDS - 1}}}{_NUMBER}[ \t\r]*+$)",
    re.ASCII | re.MULTILINE | re.IGNORECASE,
)
_HEADER = re.compile(r";\s*(UnixStartTime|StartTime|TimeZoneString)\s*:\s*([^#]*)", re.IGNORECASE)
_STATES = {0: "FAILED", 1: "COMPLETED", 2: "PREEMPTED", 3: "COMPLETED", 4: "FAILED", 5: "CANCELLED"}
_PARTIAL = (2, 3, 4)
_UNKNOWN = ("", "0", "-1", "unknown")


class _Row(NamedTuple):
    """The fields that a record needs. A negative number is unknown."""

    job: float
    submit: float
    wait: float
    run: float
    processors: float
    requested_processors: float
    requested_time: float
    status: float
    user: float
    group: float
    queue: float
    partition: float


_PLACES = (0, 1, 2, 3, 4, 7, 8, 10, 11, 12, 14, 15)


def recognises(head: str) -> bool:
    found = _FIRST_LINE.search(head)
    if found is None:
        return False
    above, below = (
        "\n".join(line for line in part.split("\n") if not line.lstrip(" \t\ufeff").startswith(";")).strip()
        for part in (head[: found.start()], head[found.start() :])
    )
    # A comment like SWF's may also stand above a table of another kind.
    return is_preamble(above) and (not below or bool(re.match(r"[-+.\d]+[ \t]+[-+.\d]", below)))


def read(text: TextIO, source: str, reading: Reading) -> Iterator[Job]:
    trace, notes, begun = _Trace(source, reading), reading.notes, False
    for number, line in numbered_lines(text, source, NAME):
        if line[0] == ";":
            trace.comment(line, number)
            continue
        cells = line.partition(";")[0].split(None, _FIELDS)
        is_row = len(cells) >= _FIELDS // 2 and any(map(_IS_NUMBER.fullmatch, cells[:2]))
        begun = begun or is_row
        if not begun or (not is_row and is_prompt(line)):
            continue
        if len(cells) < _FIELDS:
            problem = f"{len(cells)} fields where SWF has {_FIELDS}. Write -1 for a value that is unknown."
            notes.reject(source, number, line, problem)
            continue
        try:
            yield from trace.take(_row(cells), number)
        except CellError as error:
            notes.reject(source, number, line, f"column {error.column}: {error}")
    yield from trace.held()
    if begun:
        notes.warn(source, "SWF names no GPUs; its processors are read as CPUs. Use --resource cpu.")


class _Trace:
    """A job that was swapped out has a line for each run, and often one more that sums them up."""

    def __init__(self, source: str, reading: Reading) -> None:
        self._source, self._notes = source, reading.notes
        self._zone: tzinfo = reading.zone
        self._origin: int | None = None
        self._date: datetime | None = None
        self._job, self._runs = -1.0, 0
        self._whole: Job | None = None
        """The line for the whole job, held back until it is clear that no partial runs follow."""
        self._last: Job | None = None

    def comment(self, line: str, number: int) -> None:
        match = _HEADER.match(line)
        if match is None or (value := match[2].strip()).lower() in _UNKNOWN:
            return
        name = match[1].lower()
        try:
            if name == "unixstarttime":
                self._origin = _unix_time(value)
            elif name == "timezonestring":
                self._zone = ZoneInfo(value[:100])
            else:
                words = value.split()
                self._date = datetime.strptime(
                    " ".join([*words[1:4], words[-1], "Z"]), "%b %d %H:%M:%S %Y %z"
                )
        except (ValueError, OSError, ZoneInfoNotFoundError):
            problem = f"{match[1]} {shown(value)} cannot be read"
            if name == "unixstarttime":
                raise InputError(
                    f"{self._source}, line {number}: {problem}. Write the seconds since 1970, or remove it."
                ) from None
            self._notes.warn(self._source, f"{problem}, and is not used.", number)

    def take(self, row: _Row, line: int) -> list[Job]:
        same = row.job == self._job
        is_run = row.status in _PARTIAL
        if same and self._runs and not is_run:
            self._notes.skipped["SWF summary of partial runs"] += 1
            return []
        job = self._record(row, self._submit(row, self._last if same and is_run else None), line)
        if same and is_run and self._whole:
            self._whole = None
            self._notes.skipped["SWF summary of partial runs"] += 1
        due = self.held()
        self._job, self._runs, self._last = row.job, (self._runs if same else 0) + is_run, job
        if not is_run:
            self._whole = job
            return due
        self._notes.rows += 1
        return [*due, job._replace(job_id=f"{job.job_id}#{self._runs}") if self._runs > 1 else job]

    def held(self) -> list[Job]:
        due, self._whole = [self._whole] if self._whole else [], None
        self._notes.rows += len(due)
        return due

    def _submit(self, row: _Row, before: Job | None) -> int:
        """A later run has no submit time of its own: its wait counts from the end of the run before."""
        if before and self._runs and (row.submit < 0 or self._dated(row.submit) < (before.end or 0)):
            return before.end or before.submit
        if row.submit >= 0:
            return self._dated(row.submit)
        if before:
            return before.submit
        raise CellError(f"{row.submit:g}", "is unknown, but every job needs its submit time.", "submit")

    def _dated(self, seconds: float) -> int:
        if self._origin is not None:
            return self._origin + int(seconds)
        if seconds >= EARLIEST:  # some converters write the seconds since 1970
            return int(seconds)
        if self._date is not None and 1980 < self._date.year < 2100:
            self._origin = int(self._date.replace(tzinfo=self._zone).timestamp())
            return self._origin + int(seconds)
        self._notes.warn(
            self._source,
            "It has no start time, so it is taken to begin on 2000-01-01 at 00:00 UTC."
            " To date it, put a line such as '; UnixStartTime: 1772409600' on top.",
        )
        return UNDATED_START + int(seconds)

    def _record(self, row: _Row, submit: int, line: int) -> Job:
        ran = row.run > 0 or (row.run == 0 and row.status != 5)
        if ran and row.wait < 0:
            self._notes.warn(self._source, "A job whose wait is unknown starts when it is submitted.", line)
        start, elapsed = submit + int(max(row.wait, 0)), row.run if ran else 0.0
        end = start + math.ceil(elapsed)
        if end >= LATEST:
            raise CellError(f"{row.submit:.0f}", "ends after 2099 with its wait and run time.", "submit")
        first, second = row.processors, row.requested_processors
        cpus = first if first > 0 and (ran or second <= 0) else max(second, 0.0)
        return Job(
            cluster="",
            job_id=_label(row.job),
            submit=submit,
            account=_label(row.group),
            user=_label(row.user),
            partition=_label(row.partition),
            qos=_label(row.queue),
            eligible=submit,
            start=start if ran else None,
            end=end,
            elapsed=elapsed,
            timelimit=row.requested_time if row.requested_time > 0 else None,
            state=_STATES.get(int(row.status), "COMPLETED" if ran else "CANCELLED"),
            size=Size(cpus=cpus),
            group=_label(row.group),
        )


def _row(cells: list[str]) -> _Row:
    values = []
    for name, place in zip(_Row._fields, _PLACES, strict=True):
        text = cells[place]
        if not _IS_NUMBER.fullmatch(text) or abs(value := float(text)) > 1e12:
            raise CellError(text, "is not a number up to 10^12. Write -1 for a value that is unknown.", name)
        values.append(value)
    if values[0] < 0 or not values[0].is_integer():
        raise CellError(cells[0], "is not a job number. Write a whole number that is not negative.", "job")
    return _Row._make(values)


def _label(number: float) -> str:
    return f"{abs(number):.15g}" if number >= 0 else ""


def _unix_time(text: str) -> int | None:
    """None for a time before 1980, which only a model has."""
    seconds = int(text.split()[0].partition(".")[0])
    if seconds >= LATEST:
        raise ValueError(text)
    return seconds if seconds >= EARLIEST else None
