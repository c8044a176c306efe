"""Many ended records, packed so that a million can be unpacked and added up in a few hundredths of a second.

Nothing is lost. Most records are *plain*: a job that became eligible, started and ended, in that order. Their
names and sizes are numbers into two small tables, and their times are arrays in order of their ends.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fairsteer.model.grouping import grouped
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.jobtable import NAMES, NO_JOBS, Indices, JobTable, Mask

WORTH_CODING = 1000
"""Fewer records than this are kept as they are."""
_OWNER = ("user", "account", "project", "group", "partition", "qos")
_OWN = ("job_id", "submit", "eligible", "start", "end", "elapsed")
_FORM = tuple(name for name in NAMES if name not in _OWNER + _OWN)
_PACKED = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_UNPACKED = pa.ipc.IpcReadOptions(use_threads=False)
_BLANK = {"cluster": "", "job_id": "", "submit": 0, "account": ""}

Numbers = NDArray[Any]


@dataclass(frozen=True)
class Volume:
    others: JobTable
    owners: JobTable
    """Of each, only the names are set: user, account, project, group, partition and QOS."""
    forms: JobTable
    """Of each, only what is neither a name nor a time is set: the size, state and time limit."""
    rows: pa.Table
    """The plain records."""

    @classmethod
    def of(cls, jobs: JobTable) -> "Volume":
        """Every record must have ended."""
        plain = _is_plain(jobs) & (len(jobs) >= WORTH_CODING)
        if not plain.any():
            return cls(jobs, NO_JOBS, NO_JOBS, pa.table({"end": np.zeros(0, np.int8)}))
        at = np.flatnonzero(plain)
        at = at[np.argsort(jobs.numbers("end")[at])]
        submit, eligible, start, end, elapsed = (jobs.numbers(name)[at] for name in _OWN[1:])
        owners, forms = grouped(jobs.arrow, *_OWNER), grouped(jobs.arrow, *_FORM)
        columns = {
            "owner": owners.of_row[at],
            "form": forms.of_row[at],
            "end": end,
            "lasted": end - start,
            "waited": start - eligible,
            "held": eligible - submit,
        }
        if (elapsed != end - start).any():
            columns["elapsed"] = elapsed
        rows = {name: _narrowest(values) for name, values in columns.items()}
        rows["job_id"] = jobs.arrow["job_id"].take(pa.array(at))
        return cls(jobs.where(~plain), _filled(owners.keys), _filled(forms.keys), pa.table(rows))

    def column(self, name: str, rows: slice | Indices = slice(None)) -> Numbers:
        """In the narrowest type that holds it, so mind overflow."""
        values: Numbers = self._columns[name][rows]
        return values

    @cached_property
    def _columns(self) -> dict[str, Numbers]:
        found = {name: self.rows[name].to_numpy() for name in self.rows.column_names if name != "job_id"}
        return {"elapsed": found.get("lasted", found["end"])} | found

    @cached_property
    def eligible(self) -> Numbers:
        return _narrowest(self.column("end").astype(np.int64) - self.column("lasted") - self.column("waited"))

    def ended_by(self, moment: int) -> int:
        """How many of the plain records ended at or before it."""
        ends = self.column("end")
        if not len(ends) or moment < ends[0]:
            return 0
        # Within the type of the ends, or numpy would convert them all.
        return int(ends.searchsorted(ends.dtype.type(min(moment, int(ends[-1]))), "right"))

    def take(self, at: Indices) -> JobTable:
        """Of the plain records."""
        if not len(at):
            return NO_JOBS
        end, eligible = self.column("end", at).astype(np.int64), self.eligible[at].astype(np.int64)
        owners = self.owners.arrow.select(_OWNER).take(self.column("owner", at))
        forms = self.forms.arrow.select(_FORM).take(self.column("form", at))
        return JobTable.of_columns(
            len(at),
            **dict(zip(_OWNER + _FORM, owners.columns + forms.columns, strict=True)),
            job_id=self.rows["job_id"].take(at) if "job_id" in self.rows.column_names else "",
            submit=eligible - self.column("held", at),
            eligible=eligible,
            start=end - self.column("lasted", at),
            end=end,
            elapsed=self.column("elapsed", at),
        )

    def jobs(self) -> JobTable:
        return JobTable.joined([self.take(np.arange(self.rows.num_rows)), self.others])

    def to_bytes(self) -> tuple[bytes, bytes]:
        """The content, and apart from it the plain records' ids, which no report needs."""
        ids = [name for name in self.rows.column_names if name == "job_id"]
        names, forms = self.owners.arrow.select(_OWNER), self.forms.arrow.select(_FORM)
        return _packed(self.others.arrow, names, forms, self.rows.drop_columns(ids)), _packed(
            self.rows.select(ids)
        )

    @classmethod
    def from_bytes(cls, content: bytes, ids: bytes | None = None) -> "Volume":
        """Without `ids`, the plain records have empty ones."""
        others, owners, forms, rows = _unpacked(content, 4)
        if ids and rows.num_rows:
            rows = rows.append_column("job_id", _unpacked(ids, 1)[0]["job_id"])
        return cls(JobTable(others), _filled(owners), _filled(forms), rows)


def _packed(*tables: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    for table in tables:
        with pa.ipc.new_stream(sink, table.schema, options=_PACKED) as stream:
            stream.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def _unpacked(content: bytes, count: int) -> list[pa.Table]:
    source = pa.BufferReader(content)
    return [pa.ipc.open_stream(source, options=_UNPACKED).read_all() for _ in range(count)]


def _is_plain(jobs: JobTable) -> Mask:
    submit, eligible, start, end, elapsed = map(jobs.numbers, _OWN[1:])
    in_order = (submit <= eligible) & (eligible <= start) & (start < end) & (elapsed >= 0)
    return in_order & jobs.among("reservation", [""]) & ~jobs.among("state", [RESERVATION])


def _narrowest(values: Numbers) -> Numbers:
    for kind in (np.int8, np.uint16, np.int32, np.int64):
        if np.iinfo(kind).min <= values.min() and values.max() < np.iinfo(kind).max:
            narrow = values.astype(kind)
            return narrow if values.dtype.kind == "i" or (narrow == values).all() else values
    return values


def _filled(some: pa.Table) -> JobTable:
    columns = dict(zip(some.column_names, some.columns, strict=True))
    return JobTable.of_columns(some.num_rows, **_BLANK | columns) if some.num_rows else NO_JOBS
