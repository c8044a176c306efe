"""Reads the neutral CSV: one job a row, from any scheduler or none."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from operator import itemgetter

import numpy as np
import pyarrow as pa

from fairsteer.errors import InputError
from fairsteer.importers.blocks import Plain, Row
from fairsteer.importers.cells import (
    BadRow,
    CellError,
    Column,
    column_key,
    parse_account,
    parse_name,
    parse_state,
    positions,
    shown,
)
from fairsteer.importers.columns import Distinct, Numbers, blank, digits, matching, seconds, times
from fairsteer.importers.header import Header
from fairsteer.importers.last_line import check_last_cell
from fairsteer.importers.notes import Reading
from fairsteer.importers.requests import columns_in
from fairsteer.importers.slurm_fields import NO_DURATION, parse_duration
from fairsteer.importers.splitting import Block
from fairsteer.importers.stamps import LATEST, Stamps
from fairsteer.model.jobs import Job, Size
from fairsteer.model.jobtable import JobTable, Mask

_NEEDED = ("job_id", "account", "submit", "runtime", "gpus")
_PUBLISHED = {
    "submittime": "submit",
    "starttime": "start",
    "endtime": "end",
    "duration": "runtime",
    "vc": "account",
    "gpunum": "gpus",
    "cpunum": "cpus",
    "nodenum": "nodes",
}
"""The columns of the public Helios and Philly traces."""
_TEXTS = {
    **dict.fromkeys(("cluster", "account", "project", "group"), parse_account),
    **dict.fromkeys(("user", "partition", "qos"), parse_name),
    "state": parse_state,
}
_OPEN = ("RUNNING", "SUSPENDED")
_PLAIN_ID = r"^[A-Za-z0-9][\w\[\]+-]{0,99}$"
_TIMES = ("submit", "eligible", "start", "end")
_SIZES = ("gpus", "cpus", "nodes", "billing")
_LARGEST = 1e9
_PLAIN = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"([1-9]\d{0,2}([,.' \u2019\xa0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII
)
_TWO_WAYS = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")


class NeutralTable:
    """The rows under a header."""

    def __init__(self, header: Header, source: str, reading: Reading) -> None:
        self._header, self._source, self._notes = header, source, reading.notes
        self._records = _RecordReader(header, source, reading)
        self._keys = [column_key(name) for name in header.names]
        self._named = max(index for index, key in enumerate(self._keys) if key) + 1
        self._requests = reading.requests
        self._asked = columns_in(header.names) if reading.requests else {}
        self.after_row = False

    def read_plain(self, block: Block) -> Plain:
        if self._named < len(self._keys):
            return Plain()
        at = self._records.at | self._asked
        lines, columns = block.columns(self._header, at, {"jobid", "runtime", *_TIMES})
        plain = self._records.read_columns(columns) if len(lines) else Plain()
        if self._requests and self._asked:
            self._requests.add_columns(plain.jobs, columns, plain.places)
        return plain.moved(lines)

    def read_row(self, line: str, number: int, following: Iterator[str]) -> Row:
        (cells, lines), delimiter = self._split(line, following), self._header.delimiter
        fits = len(cells) >= self._named and not "".join(cells[self._named :]).strip()
        try:
            if not fits:
                raise BadRow(
                    f"{len(cells)} columns where the header has {self._named}, in"
                    f" {shown(delimiter.join(cells))}. Give every column a cell, and put quotes"
                    f" around a value that holds {delimiter!r}."
                )
            job = self._records.read([*cells, ""])
        except (BadRow, CellError) as error:
            if lines == 1 and _is_no_row(cells, self._keys):
                return Row()
            raise error.in_row() if isinstance(error, CellError) else error from None
        if lines > 1 and "".join(cells).count(delimiter) >= len(self._keys) - 1:
            self._notes.warn(
                self._source, "A quoted cell holds what look like rows. Check for a stray quote.", number
            )
        if self._requests and self._asked:
            self._requests.add_row([job], cells, self._asked)
        return Row((job,), lines)

    def check_whole(self, line: str, number: int, row: Row, earlier: list[str]) -> None:
        name, delimiter = self._header.names[-1], self._header.delimiter
        cell = line.rpartition(delimiter)[2]
        if len(self._keys) - 1 in self._records.at.values() and cell and line[-1] != '"':
            above = [text.rpartition(delimiter)[2] for text in earlier]
            if warning := check_last_cell(cell, above, name):
                self._notes.warn(self._source, warning, number)

    def _split(self, line: str, following: Iterator[str]) -> tuple[list[str], int]:
        """The cells and the number of lines. Strict, because an open quote would swallow the next rows."""
        delimiter = self._header.delimiter
        if '"' not in line or not self._header.may_quote:
            return line.rstrip("\n").split(delimiter), 1
        reader = csv.reader(chain([line], following), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            raise BadRow(
                f"the row is not valid CSV ({error}). Close each quote just before a delimiter, and write a"
                ' quote inside quotes as "".'
            ) from None


def _is_no_row(cells: list[str], keys: list[str]) -> bool:
    """A blank line, a comment, or the header again."""
    filled = [cell for cell in cells if cell.strip()]
    if not filled or (len(filled) == 1 and filled[0].startswith(("#", "```"))):
        return True
    return [column_key(cell) for cell in cells] == keys


def _in_our_names(header: Header) -> list[str]:
    """Beside `submit`, such columns are the file's own business."""
    keys = [column_key(name) for name in header.names]
    ours = {} if "submit" in keys else {key: name for key, name in _PUBLISHED.items() if name not in keys}
    return [ours.get(key, name) for key, name in zip(keys, header.names, strict=True)]


class _RecordReader:
    def __init__(self, header: Header, source: str, reading: Reading) -> None:
        wanted = {"jobid", "runtime", "timelimit", *_TEXTS, *_TIMES, *_SIZES}
        self.at = at = positions(_in_our_names(header), wanted, f"{source}, line {header.line}")
        if missing := [name for name in _NEEDED if column_key(name) not in at]:
            raise InputError(
                f"{header.place(source)} lacks {', '.join(missing)}. Name the columns"
                " job_id,user,account,submit,runtime,timelimit,gpus, with durations in seconds."
            )
        self._zone, self._stamps = reading.zone, Stamps(reading.zone, reading.notes)
        self._times = itemgetter(*(at.get(key, -1) for key in _TIMES))
        number = partial(parse_number, point_is_decimal=header.delimiter == ",")
        self._texts = {name: Column(name, parse) for name, parse in _TEXTS.items()}
        self._sizes = {name: Column(name, lambda text: number(text or "0")) for name in _SIZES}
        self._sizes["gpus"] = Column("gpus", number)
        self._job_id = Column("job_id", _parse_id)
        self._runtime = Column("runtime", partial(_parse_seconds, number))
        self._timelimit = Column("timelimit", lambda text: _parse_seconds(number, text) or None)

    def read(self, cells: list[str]) -> Job:
        """`cells` ends in one extra empty cell, which stands for every absent column."""
        at = self.at
        texts = {name: column[cells[at.get(name, -1)]] for name, column in self._texts.items()}
        submit, eligible, start, end, seconds = self._life(cells, cells[at["runtime"]], texts["state"])
        return Job(
            cluster=texts["cluster"],
            job_id=self._job_id[cells[at["jobid"]]],
            submit=submit,
            account=texts["account"],
            user=texts["user"],
            partition=texts["partition"],
            qos=texts["qos"],
            eligible=eligible,
            start=start,
            end=end,
            elapsed=0.0 if start is None else seconds or 0.0,
            timelimit=self._timelimit[cells[at.get("timelimit", -1)]],
            state=texts["state"],
            size=Size._make(
                [*(column[cells[at.get(name, -1)]] for name, column in self._sizes.items()), 0.0, ""]
            ),
            runtime=seconds if start is None else None,
            project=texts["project"],
            group=texts["group"],
        )

    def read_columns(self, cells: dict[str, pa.Array]) -> Plain:
        """What `read` does, for the rows that raise no doubt."""
        ids = cells["jobid"]
        absent, ok = blank(len(ids)), digits(ids, 20)
        ok |= matching(ids, _PLAIN_ID, ~ok)
        texts = {
            name: Distinct(read.__getitem__, cells.get(name, absent), instead="")
            for name, read in self._texts.items()
        }
        readers: dict[str, Mapping[str, float | None]] = {**self._sizes, "timelimit": self._timelimit}
        numbers = {
            name: Distinct(read.__getitem__, cells.get(name, absent), instead=None)
            for name, read in readers.items()
        }
        life, sound, local = self._lives(cells, texts["state"].mask(_OPEN.__contains__))
        ok &= np.logical_and.reduce(
            [sound, *(c.ok for c in texts.values()), *(c.ok for c in numbers.values())]
        )
        jobs = JobTable.of_columns(
            len(ids),
            job_id=ids,
            **life,
            **{name: column.texts() for name, column in texts.items()},
            **{name: column.numbers() for name, column in numbers.items()},
        )
        return Plain(jobs.where(ok), np.flatnonzero(ok), local[ok])

    def _lives(self, cells: dict[str, pa.Array], is_open: Mask) -> tuple[dict[str, Numbers], Mask, Mask]:
        """What `_life` does. Also gives which rows are beyond doubt, and which have a local time."""
        ran, ok = seconds(cells["runtime"], self._runtime.__getitem__, whole=True)
        read = {name: times(cells[name], self._zone) for name in _TIMES if name in cells}
        submit, eligible, start = (read.get(name, read["submit"]).values for name in _TIMES[:3])
        end = read["end"].values if "end" in read else np.full(len(ok), np.nan)
        started = ~np.isnan(start)
        endless = started & np.isnan(end) & ~(is_open & ("end" in read))
        ok &= np.logical_and.reduce([column.ok for column in read.values()]) & ~np.isnan(submit)
        ok &= ~(end < start) & (~endless | (start + ran < LATEST))
        ran = np.where(np.isnan(ran), end - start, ran)
        life = {
            "submit": submit,
            "eligible": np.where(started & np.isnan(eligible), submit, eligible),
            "start": start,
            "end": np.where(endless, start + np.ceil(ran), end),
            "elapsed": np.where(started, np.nan_to_num(ran), 0.0),
            "runtime": np.where(started, np.nan, ran),
        }
        return life, ok, np.logical_or.reduce([column.local for column in read.values()])

    def _life(
        self, cells: list[str], runtime: str, state: str
    ) -> tuple[int, int | None, int | None, int | None, float | None]:
        """Submit, eligible, start, end and the run time."""
        submit_text, eligible_text, start_text, end_text = self._times(cells)
        read, seconds = self._stamps.read, self._runtime[runtime]
        submit = read(submit_text, "submit")
        if submit is None:
            raise CellError(submit_text, "is not a time. Every job needs its submit time.", "submit")
        eligible = read(eligible_text, "eligible") if "eligible" in self.at else submit
        start = read(start_text, "start") if "start" in self.at else submit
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
        elif "end" not in self.at or state not in _OPEN:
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
