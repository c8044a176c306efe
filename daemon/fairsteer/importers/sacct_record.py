"""Turns the cells of one sacct row into a job."""

import math
import re
from collections.abc import Callable
from operator import getitem, itemgetter
from typing import TypeVar
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.importers import slurm_fields as fields
from fairsteer.importers.cells import (
    PADDING,
    CellError,
    Column,
    column_key,
    parse_account,
    parse_name,
    parse_state,
)
from fairsteer.importers.header import MAKE_A_DUMP, Header
from fairsteer.importers.notes import Notes
from fairsteer.importers.sacct_size import SIZE_VALUES, SizeReader
from fairsteer.importers.stamps import LATEST, Stamps
from fairsteer.model.jobs import Job

T = TypeVar("T")

JOB_ID = re.compile(
    r"\d{1,20}(?:_\d{1,10}|\+\d{1,10}|(_\[[-\d,:%.+]*\]?))?(\.(?:[a-zA-Z]+|\d+)(?:\+\d+)?)?", re.A
)

# Each value that is read, and the columns that can give it, the best first.
_SOURCES = {
    "raw_id": ("jobidraw", "jobid"),
    "job_id": ("jobid", "jobidraw"),
    **{name: (name,) for name in ("cluster", "account", "user", "partition", "qos", "reservation", "reason")},
    "reservation_id": ("reservationid",),
    "group": ("group",),
    **{name: (name,) for name in ("state", "submit", "eligible", "start", "end", "suspended")},
    "elapsed": ("elapsedraw", "elapsed"),
    "timelimit": ("timelimitraw", "timelimit"),
    **{name: (name,) for name in ("alloctres", "reqtres", "allocgres", "reqgres", "nodelist")},
    "cpus": ("alloccpus", "ncpus"),
    "nodes": ("allocnodes", "nnodes"),
    "reqcpus": ("reqcpus",),
}
_NEEDED = {
    "JobID": ("raw_id",),
    "Account": ("account",),
    "Start": ("start",),
    "End or Elapsed": ("end", "elapsed"),
    "AllocTRES": ("alloctres", "reqtres", "allocgres", "reqgres", "cpus", "nodes"),
}
_REPEATED_HOUR = (
    "A job starts or ends in the hour that the clocks repeat, so its time may be an hour off."
    " Add the Elapsed column."
)
ALLOCATION = ("nodelist", "alloctres", "cpus", "nodes")
GRACE = 86400
MAX_TASKS_RUN = 100_000
"""The most jobs that the ranges of array tasks in one dump may stand for."""
OPEN = frozenset({"RUNNING", "SUSPENDED"})
FINAL = frozenset(
    {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "DEADLINE"}
    | {"BOOT_FAIL", "REVOKED"}
)


class RecordReader:
    """Reads the rows under one header."""

    def __init__(self, header: Header, source: str, zone: ZoneInfo, notes: Notes) -> None:
        self._source, self._notes, self._stamps = source, notes, Stamps(zone, notes)
        self.at = _locate(header, source)
        """The position of each value that the header has."""
        self._names = {value: header.names[index].strip() for value, index in self.at.items()}
        self.zone, self._tasks_left = zone, MAX_TASKS_RUN
        self.sizes = SizeReader(self._names)
        self.texts = {
            **{value: self._column(value, parse_account) for value in ("cluster", "account", "group")},
            **{
                value: self._column(value, parse_name)
                for value in ("user", "partition", "qos", "reservation")
            },
            "state": self._column("state", parse_state),
        }
        """The reader of each text, by its name in `Job`."""
        self.spans = {
            "elapsed": self._column("elapsed", self._duration("elapsed", 1)),
            "suspended": self._column("suspended", fields.parse_duration),
            "timelimit": self._column("timelimit", self._duration("timelimit", 60)),
        }
        self._ids, self._times = (
            self._getter("raw_id", "job_id"),
            self._getter("submit", "eligible", "start", "end"),
        )
        self._texts, self._spans = self._getter(*self.texts), self._getter(*self.spans)
        self._size, self._allocation = self._getter(*SIZE_VALUES), self._getter(*ALLOCATION)
        if not self.at.keys() & {"alloctres", "reqtres", "allocgres", "reqgres"}:
            self._warn("There is no AllocTRES column, so no GPUs are seen.")
        if "submit" not in self.at:
            self._warn("There is no Submit column, so waits are unknown, and jobs may not match other files.")

    def read(self, cells: list[str], line: int) -> tuple[Job, ...]:
        """No job for a step. `cells` ends in one extra empty cell, which stands for every absent column."""
        job_id, label = self._ids(cells)
        is_range = False
        if not (label == job_id and job_id.isdigit() and job_id.isascii() and len(job_id) <= 20):
            job_id, label = job_id.strip(PADDING), label.strip(PADDING)
            is_range, is_step = self._id_form(job_id, label)
            if is_step:
                return ()
        cluster, account, group, user, partition, qos, reservation, state = map(
            getitem, self.texts.values(), self._texts(cells)
        )
        elapsed, suspended, limit = map(getitem, self.spans.values(), self._spans(cells))
        paused = suspended or 0.0
        submit, eligible, start, end, ran = self._life(cells, state, elapsed, paused, line)
        if end is None and (state in FINAL or "end" not in self.at):
            end = _missing_end(state, submit, start, ran + paused, limit)
        size, warning = self.sizes.read(start is not None, *self._size(cells))
        if warning:
            self._warn(warning)
        job = Job(
            cluster=cluster,
            job_id=job_id,
            submit=submit,
            account=account,
            user=user,
            partition=partition,
            qos=qos,
            eligible=eligible,
            start=start,
            end=end,
            elapsed=ran,
            suspended=paused,
            timelimit=limit,
            state=state,
            size=size,
            blocked=start is None and fields.is_blocked(cells[self.at.get("reason", -1)]),
            reservation=reservation or fields.unnamed_reservation(cells[self.at.get("reservation_id", -1)]),
            group=group,
        )
        try:
            return self._array_row(job, label, line) if is_range else (job,)
        except CellError as error:
            raise CellError(label, error.problem, self._names["job_id"]) from None

    def is_raw(self, value: str) -> bool:
        return column_key(self._names.get(value, "")).endswith("raw")

    def nothing_allocated(self, nodelist: str, alloctres: str, cpus: str, nodes: str) -> bool:
        """A job cancelled in the queue has Start = End on 22.05.8; older ones may even fill AllocTRES."""
        if nodelist.strip():
            return nodelist.strip().lower() == "none assigned"
        return not alloctres.strip() if "alloctres" in self.at else "0" in (cpus.strip(), nodes.strip())

    def _id_form(self, job_id: str, label: str) -> tuple[bool, bool]:
        """Whether the row is a range of array tasks, and whether it is a step."""
        raw, labelled = JOB_ID.fullmatch(job_id), JOB_ID.fullmatch(label)
        if raw is None or labelled is None:
            text, value = (job_id, "raw_id") if raw is None else (label, "job_id")
            raise CellError(
                text, "is not a job id. Expected one like 7, 7_3, 7+1 or 7_[4-9].", self._names[value]
            )
        return bool(labelled[1]), bool(raw[2] or labelled[2])

    def _life(
        self, cells: list[str], state: str, elapsed: float | None, suspended: float, line: int
    ) -> tuple[int, int | None, int | None, int | None, float]:
        """Submit, eligible, start, end and the time run."""
        submit_text, eligible_text, start_text, end_text = self._times(cells)
        read = self._stamps.read
        submit = eligible = read(submit_text, "Submit")
        if eligible_text != submit_text and "eligible" in self.at:
            # A user may ask for any begin time, so a far one is no reason to refuse the file.
            eligible = read(eligible_text, "Eligible", math.inf)
            eligible = eligible if eligible and eligible < LATEST else None
        start = end = None
        if state != "PENDING":
            start, end = read(start_text, "Start"), read(end_text, "End")
        if submit is None:
            if "submit" in self.at:
                raise CellError(submit_text, "is not a time. Every job needs its submit time.", "Submit")
            submit = eligible or start or end or 0
            eligible = eligible if "eligible" in self.at else submit or None
        if start is None or (
            start == end and not elapsed and self.nothing_allocated(*self._allocation(cells))
        ):
            if elapsed:
                self._warn("A job with no start has an elapsed time; it counts no hours.", line)
            return submit, eligible, None, end, 0.0
        if end is None:
            return submit, eligible, start, None, elapsed or 0.0
        if state in OPEN:
            self._warn("A running job has an End, as after sacct --truncate; only its Elapsed counts.", line)
        if elapsed is None or end - start != elapsed + suspended or start < submit:
            span = math.inf if elapsed is None else elapsed + suspended
            start, end = self._stamps.settle((start_text, end_text), submit, start, end, span)
            if abs(end - start - span) == 3600 and not start_text.isdigit():
                self._warn("Elapsed is an hour off End - Start. If the clocks changed, set --timezone.", line)
            if elapsed is None and self._stamps.is_in_doubt((start_text, end_text), start, end):
                self._warn(_REPEATED_HOUR, line)
        if elapsed is None:
            if end < start:
                raise CellError(
                    end_text, "is before the start. Correct it, or add the Elapsed column.", "End"
                )
            elapsed = max(end - start - suspended, 0.0)
        return submit, eligible, start, end, elapsed

    def _array_row(self, job: Job, label: str, line: int) -> tuple[Job, ...]:
        if not job.elapsed:
            # The range shrinks as tasks start, so it cannot be part of the key.
            tasks = fields.array_tasks(label) if job.start is None else 1
            return (job._replace(job_id=job.job_id.partition("_")[0], tasks=tasks),)
        # Slurm gives each task a row of its own when it starts, so this row was made some other way.
        ranges, array = fields.array_ranges(label), label.partition("_")[0]
        count = sum(map(len, ranges))
        if not re.search(r"\d\]$", label) or "." in label or not count:
            raise CellError(label, "has run, but is not a whole list of tasks. Give each task a row.")
        if count > self._tasks_left:
            raise CellError(
                label, f"takes the ranges that ran past {MAX_TASKS_RUN:,} tasks. Give each a row."
            )
        self._tasks_left -= count
        self._warn("A row for a range of array tasks has run; it counts once for each task.", line)
        return tuple(job._replace(job_id=f"{array}_{task}") for tasks in ranges for task in tasks)

    def _warn(self, message: str, line: int | None = None) -> None:
        self._notes.warn(self._source, message, line)

    def _getter(self, *values: str) -> Callable[[list[str]], tuple[str, ...]]:
        return itemgetter(*(self.at.get(value, -1) for value in values))

    def _column(self, value: str, parse: Callable[[str], T]) -> Column[T]:
        return Column(self._names.get(value, value), parse)

    def _duration(self, value: str, raw_unit: int) -> Callable[[str], float | None]:
        is_raw = self.is_raw(value)

        def parse(text: str) -> float | None:
            if not is_raw or text.lower() in fields.NO_DURATION:
                seconds = fields.parse_duration(text)
            elif re.fullmatch(r"[0-9]{1,12}(\.00?)?", text):
                seconds = float(text) * raw_unit
            else:
                raise CellError(text, "is not a duration. Write a whole number that is not negative.")
            if value == "timelimit":
                return seconds or None  # to Slurm, a limit of 0 is no limit
            if seconds and seconds > LATEST:
                raise CellError(text, "is longer than any job can have run. Correct or remove the row.")
            return seconds

        return parse


def _locate(header: Header, source: str) -> dict[str, int]:
    keys = [column_key(name) for name in header.names]
    choices = {value: [keys.index(key) for key in best if key in keys] for value, best in _SOURCES.items()}
    at = {value: found[0] for value, found in choices.items() if found}
    if missing := [name for name, values in _NEEDED.items() if not at.keys() & values]:
        raise InputError(f"{header.place(source)} lacks {'; '.join(missing)}. {MAKE_A_DUMP}")
    return at


def _missing_end(state: str, submit: int, start: int | None, span: float, limit: float | None) -> int | None:
    """The end of a job that is over though its row has none. One far past its limit stays open: a runaway."""
    if start is None:
        return submit if state in FINAL else None
    if state in OPEN or (limit is not None and span > limit + GRACE):
        return None
    return start + math.ceil(span)
