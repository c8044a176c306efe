"""Many job records as columns. All bulk work, from reading a file to adding up hours, is done on these."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairsteer.model.jobs import Job, Size
from fairsteer.model.times import Span

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

_SIZE_AT = Job._fields.index("size")
_SIZE_END = _SIZE_AT + len(Size._fields)
NAMES = (*Job._fields[:_SIZE_AT], *Size._fields, *Job._fields[_SIZE_AT + 1 :])
KEY = ("cluster", "job_id", "submit")
_TYPES = {
    **dict.fromkeys(("submit", "eligible", "start", "end", "tasks"), pa.int64()),
    **dict.fromkeys(("elapsed", "suspended", "timelimit", "runtime"), pa.float64()),
    **dict.fromkeys(("gpus", "cpus", "nodes", "billing", "shards"), pa.float64()),
    "blocked": pa.bool_(),
}
SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in NAMES])
"""The fields of `Job`, with those of `Size` in place of `size`. Null stands for None."""
_DEFAULTS = Job._field_defaults | Size._field_defaults


class JobTable(Sequence[Job]):
    def __init__(self, arrow: pa.Table) -> None:
        """`arrow` has `SCHEMA`."""
        self.arrow = arrow
        self._numbers: dict[str, NDArray[np.float64]] = {}

    @classmethod
    def of(cls, jobs: Iterable[Job]) -> "JobTable":
        if isinstance(jobs, JobTable):
            return jobs
        rows = [(*job[:_SIZE_AT], *job.size, *job[_SIZE_AT + 1 :]) for job in jobs]
        return cls.of_rows(rows)

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[Any]]) -> "JobTable":
        """Each row has the values of `NAMES`."""
        columns = zip(*rows, strict=True) if rows else [()] * len(NAMES)
        arrays = [
            pa.array(np.array(column, dtype=np.bool_) if field.type == pa.bool_() else column, field.type)
            for column, field in zip(columns, SCHEMA, strict=True)
        ]
        return cls(pa.Table.from_arrays(arrays, schema=SCHEMA))

    @classmethod
    def of_columns(cls, count: int, **columns: Any) -> "JobTable":
        """From Arrow or numpy arrays, or from one value for all rows. What is left out has its default."""
        values = _DEFAULTS | columns
        arrays = [_column(values[field.name], field.type, count) for field in SCHEMA]
        return cls(pa.Table.from_arrays(arrays, schema=SCHEMA))

    @classmethod
    def joined(cls, tables: Iterable["JobTable"]) -> "JobTable":
        parts = [table for table in tables if len(table)]
        if len(parts) < 2:
            return parts[0] if parts else NO_JOBS
        return cls(pa.concat_tables([part.arrow for part in parts]))

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    @overload
    def __getitem__(self, index: int) -> Job: ...
    @overload
    def __getitem__(self, index: slice) -> "JobTable": ...
    def __getitem__(self, index: int | slice) -> "Job | JobTable":
        if isinstance(index, slice):
            return JobTable(self.arrow[index])
        return next(iter(JobTable(self.arrow.slice(range(len(self))[index], 1))))

    def __iter__(self) -> Iterator[Job]:
        for batch in self.arrow.to_batches(10_000):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield Job._make((*row[:_SIZE_AT], Size._make(row[_SIZE_AT:_SIZE_END]), *row[_SIZE_END:]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"JobTable({list(self[:20])}, of {len(self)})"

    def where(self, mask: Mask) -> "JobTable":
        if not mask.any():
            return NO_JOBS
        return self if mask.all() else JobTable(self.arrow.filter(pa.array(mask)))

    def take(self, indices: Indices) -> "JobTable":
        return JobTable(self.arrow.take(pa.array(indices))) if len(indices) else NO_JOBS

    def replaced(self, **columns: Any) -> "JobTable":
        arrow = self.arrow
        for name, value in columns.items():
            field = SCHEMA.field(name)
            arrow = arrow.set_column(NAMES.index(name), field, _column(value, field.type, len(self)))
        return JobTable(arrow)

    def numbers(self, name: str, unset: float = np.nan) -> NDArray[np.float64]:
        """Not to be written to."""
        if name not in self._numbers:
            self._numbers[name] = np.asarray(self.arrow[name].to_numpy(), dtype=np.float64)
        values = self._numbers[name]
        return values if math.isnan(unset) else np.where(np.isnan(values), unset, values)

    def has(self, name: str) -> Mask:
        return ~np.isnan(self.numbers(name))

    def flags(self, name: str) -> Mask:
        return as_mask(self.arrow[name])

    def among(self, name: str, values: Iterable[str]) -> Mask:
        return as_mask(pc.is_in(self.arrow[name], pa.array(list(values), pa.string())))

    def distinct(self, name: str) -> list[str]:
        return sorted(pc.unique(self.arrow[name]).to_pylist())

    def texts(self, name: str) -> list[str]:
        return list(self.arrow[name].to_pylist())

    @cached_property
    def first(self) -> NDArray[np.int64]:
        """The earliest time that each record bears witness to."""
        return np.fmin(self.numbers("submit"), self.numbers("start")).astype(np.int64)

    @cached_property
    def last(self) -> NDArray[np.int64]:
        """The latest time that each record bears witness to."""
        start, end = self.numbers("start"), self.numbers("end")
        ran = self.numbers("elapsed") + np.where(np.isnan(end), self.numbers("suspended"), 0.0)
        stop = np.where(end > start, end, np.ceil(start + ran))
        return np.where(np.isnan(start), np.fmax(self.numbers("submit"), end), stop).astype(np.int64)

    def overlapping(self, span: Span) -> "JobTable":
        """The records that waited or ran within `span`, and those still open that came before its end."""
        return self.where(((self.last >= span.start) | ~self.has("end")) & (self.first < span.end))

    def extent(self) -> Span | None:
        dated = self.first > 0
        return Span(int(self.first[dated].min()), int(self.last[dated].max())) if dated.any() else None

    def by_cluster(self) -> dict[str, "JobTable"]:
        names = self.distinct("cluster")
        return {name: self.where(self.among("cluster", [name])) if names[1:] else self for name in names}

    def compact(self) -> "JobTable":
        """With each column in one piece, which later work is quicker on."""
        return JobTable(self.arrow.combine_chunks())

    def pieces(self, size: int) -> Iterator["JobTable"]:
        for start in range(0, len(self), size):
            yield self if len(self) <= size else self[start : start + size]


def as_mask(column: pa.Array | pa.ChunkedArray) -> Mask:
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.bool_)


def _column(value: Any, kind: pa.DataType, count: int) -> pa.Array | pa.ChunkedArray:
    if isinstance(value, np.ndarray):
        value = pa.array(value, from_pandas=True)  # NaN becomes null.
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value if value.type == kind else value.cast(kind)
    return pa.repeat(pa.scalar(value, kind), count)


NO_JOBS = JobTable(SCHEMA.empty_table())
