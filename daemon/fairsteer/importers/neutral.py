"""Reads the neutral CSV: one job a row, from any scheduler or none."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from operator import itemgetter
from zoneinfo import ZoneInfo

from fairsteer.errors import InputError
from fairsteer.importers.cells import (
    CellError,
    Column,
    column_key,
    parse_account,
    parse_name,
    parse_state,
    positions,
    shown,
)
from fairsteer.importers.header import Header
from fairsteer.importers.notes import Notes
from fairsteer.importers.slurm_fields import NO_DURATION, parse_duration
from fairsteer.importers.stamps import LATEST, Stamps
from fairsteer.model.jobs import Job, Size

_NEEDED = ("job_id", "account", "submit", "runtime", "gpus")
_TEXTS = ("jobid", "cluster", "account", "user", "partition", "qos", "state")
_TIMES = ("submit", "eligible", "start", "end")
_NUMBERS = ("runtime", "timelimit", "gpus", "cpus", "nodes", "billing")
_LARGEST = 1e9
_PLAIN = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"([1-9]\d{0,2}([,.' \u2019\xa0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII
)
_TWO_WAYS = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")


def read_neutral(
    header: Header, lines: Iterator[str], source: str, zone: ZoneInfo, notes: Notes
) -> Iterator[Job]:
    """The jobs in the lines that follow `header`."""
    records = _RecordReader(header, source, Stamps(zone, notes))
    keys = [column_key(name) for name in header.names]
    width = len(keys)
    named = max(index for index, key in enumerate(keys) if key) + 1
    for number, cells in _rows(header, lines, source, notes):
        if len(cells) != named or named != width:
            if _is_no_row(cells, keys):
                continue
            if len(cells) < named or "".join(cells[named:]).strip():
                raise InputError(
                    f"{source}, line {number}: {len(cells)} columns where the header has {named}, in"
                    f" {shown(header.delimiter.join(cells))}. Give every column a cell, and put quotes"
                    f" around a value that holds {header.delimiter!r}."
                )
        cells.append("")
        try:
            job = records.read(cells)
        except CellError as error:
            if _is_no_row(cells[:-1], keys):
                continue
            raise error.at(source, number) from None
        notes.rows += 1
        yield job


def _rows(header: Header, lines: Iterator[str], source: str, notes: Notes) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line. Strict, because a quote left open would swallow the rows after it."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    number = header.line + 1
    try:
        for cells in reader:
            last = header.line + reader.line_num
            if last > number and "".join(cells).count(header.delimiter) >= len(header.names) - 1:
                notes.warn(
                    source, "A quoted cell holds what look like rows. Check for a stray quote.", number
                )
            yield number, cells
            number = last + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: the row is not valid CSV ({error}). Close each quote just before a"
            ' delimiter, and write a quote inside quotes as "".'
        ) from None


def _is_no_row(cells: list[str], keys: list[str]) -> bool:
    """A blank line, a comment, or the header again."""
    filled = [cell for cell in cells if cell.strip()]
    if not filled or (len(filled) == 1 and filled[0].startswith(("#", "```"))):
        return True
    return [column_key(cell) for cell in cells] == keys


class _RecordReader:
    def __init__(self, header: Header, source: str, stamps: Stamps) -> None:
        place = f"{source}, line {header.line}"
        self._at = at = positions(header.names, {*_TEXTS, *_TIMES, *_NUMBERS}, place)
        if missing := [name for name in _NEEDED if column_key(name) not in at]:
            raise InputError(
                f"{place}: the header lacks {', '.join(missing)}. Name the columns"
                " job_id,user,account,submit,runtime,timelimit,gpus, with durations in seconds."
            )
        self._stamps = stamps
        self._texts, self._times, self._numbers = (
            itemgetter(*(at.get(key, -1) for key in keys)) for keys in (_TEXTS, _TIMES, _NUMBERS)
        )
        number = partial(parse_number, point_is_decimal=header.delimiter == ",")
        self._cluster, self._user = Column("cluster", parse_name), Column("user", parse_name)
        self._partition, self._qos = Column("partition", parse_name), Column("qos", parse_name)
        self._account, self._state = Column("account", parse_account), Column("state", parse_state)
        self._job_id = Column("job_id", _parse_id)
        self._runtime = Column("runtime", partial(_parse_seconds, number))
        self._timelimit = Column("timelimit", partial(_parse_seconds, number))
        self._gpus = Column("gpus", number)
        self._cpus, self._nodes, self._billing = (
            Column(name, lambda text: number(text or "0")) for name in ("cpus", "nodes", "billing")
        )

    def read(self, cells: list[str]) -> Job:
        """`cells` ends in one extra empty cell, which stands for every absent column."""
        job_id, cluster, account, user, partition, qos, state = self._texts(cells)
        runtime, timelimit, gpus, cpus, nodes, billing = self._numbers(cells)
        submit, eligible, start, end, seconds = self._life(cells, runtime, self._state[state])
        return Job(
            cluster=self._cluster[cluster],
            job_id=job_id if job_id.isdigit() and len(job_id) <= 20 else self._job_id[job_id],
            submit=submit,
            account=self._account[account],
            user=self._user[user],
            partition=self._partition[partition],
            qos=self._qos[qos],
            eligible=eligible,
            start=start,
            end=end,
            elapsed=0.0 if start is None else seconds or 0.0,
            timelimit=self._timelimit[timelimit] or None,
            state=self._state[state],
            size=Size(self._gpus[gpus], self._cpus[cpus], self._nodes[nodes], self._billing[billing]),
            runtime=seconds if start is None else None,
        )

    def _life(
        self, cells: list[str], runtime: str, state: str
    ) -> tuple[int, int | None, int | None, int | None, float | None]:
        """Submit, eligible, start, end and the run time."""
        submit_text, eligible_text, start_text, end_text = self._times(cells)
        read, seconds = self._stamps.read, self._runtime[runtime]
        submit = read(submit_text, "submit")
        if submit is None:
            raise CellError(submit_text, "is not a time. Every job needs its submit time.", "submit")
        eligible = read(eligible_text, "eligible") if "eligible" in self._at else submit
        start = read(start_text, "start") if "start" in self._at else submit
        end = read(end_text, "end") if end_text else None
        if start is None:
            return submit, eligible, None, end, seconds
        if end is not None:
            if end - start != seconds:
                span = math.inf if seconds is None else seconds
                start, end = self._stamps.settle((start_text, end_text), submit, start, end, span)
            if end < start:
                raise CellError(end_text, "is before the start. Correct one of the two.", "end")
            seconds = float(end - start) if seconds is None else seconds
        elif "end" not in self._at or state not in ("RUNNING", "SUSPENDED"):
            if seconds is None or start + seconds >= LATEST:
                raise CellError(runtime, "is not a run time. Give the seconds that the job ran.", "runtime")
            end = start + math.ceil(seconds)
        return submit, eligible or submit, start, end, seconds


def parse_number(text: str, point_is_decimal: bool) -> float:
    """A number as a spreadsheet in any country writes it, if it can mean only one thing."""
    if _TWO_WAYS.fullmatch(text) and not (point_is_decimal and "." in text):
        raise CellError(
            text,
            "could have a decimal mark or a thousands mark. Write it like 1234, or 1.2340 for a fraction.",
        )
    value = math.inf
    if len(text) <= 40 and _PLAIN.fullmatch(text):
        value = float(text.replace(",", "."))
    elif len(text) <= 40 and (grouped := _GROUPED.fullmatch(text)):
        value = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    if value > _LARGEST:
        raise CellError(text, "is not a number from 0 to 1,000,000,000. Write it like 3600 or 0.5.")
    return value


def _parse_seconds(number: Callable[[str], float], text: str) -> float | None:
    """Seconds, or `[D-]HH:MM:SS`. `02:30` could be minutes or hours, so it is refused."""
    if text.count(":") == 2 or text.lower() in NO_DURATION:
        return parse_duration(text)
    return number(text)


def _parse_id(text: str) -> str:
    if not text:
        raise CellError(text, "is empty. Give each job an id.")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text):
        raise CellError(text, "was rounded by a spreadsheet. Format the column as text and export it again.")
    return text[:-2] if re.fullmatch(r"\d{1,20}\.0", text) else parse_name(text)  # a data frame's 7.0 is 7
