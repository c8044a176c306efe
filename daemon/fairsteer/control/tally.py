"""All that judging a stretch of time needs from job records, in a form that adds up.

The tallies of two sets of records add up to the tally of both. That of records which have ended stays the
same as time goes on, so it can be kept, and the work of a cycle does not grow with the period's jobs.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fairsteer.control.habits import shapes
from fairsteer.control.meter import Meter
from fairsteer.control.runs import LEFT, AsOf, Runs
from fairsteer.model.grouping import Groups, grouped
from fairsteer.model.jobs import Size
from fairsteer.model.jobtable import NO_JOBS, Indices, JobTable, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, Span

EDITION = 2
"""Raise it whenever a record comes to count differently, so that stored tallies are worked out again."""
LOOKBACK = 7 * DAY
"""How long before a period's start a finished job still tells of its owner's habits."""
LABELS = ("account", "project", "group", "partition")
"""What a job's domain can depend on, in the order of `Matcher.index`."""
_OWNER = ("user", *LABELS, "shape")
_SUMS = ("hours", "demand", "ended", "ended_seconds")


class Unfinished(NamedTuple):
    """Jobs that are running or never ran, as columns. Their demand depends on the time, or on a guess."""

    width: Vector
    since: Vector
    """When, within the stretch, it became eligible."""
    limit: Vector
    runtime: Vector
    """The true run time of a job that never ran, which only a trace can know. Otherwise NaN."""
    ran: Vector
    """NaN for a job that has not started."""
    ran_before: Vector
    hours: Vector
    queued: Vector
    """1 if it still runs or waits."""


@dataclass(frozen=True)
class Seen:
    """What warnings about the data are made from."""

    counts: Counter[str] = field(default_factory=Counter)
    runaways: frozenset[str] = frozenset()
    gpu_types: frozenset[str] = frozenset()

    @classmethod
    def of(cls, runs: Runs, span: Span) -> "Seen":
        jobs, present, counting = runs.jobs, runs.present(span), runs.amount > 0
        ran = present & runs.started
        masks = {
            "left_out": ~runs.in_scope,
            "in_scope": runs.in_scope,
            "ran": ran,
            "charged": ran & counting,
            "with_gpus": ran & (jobs.numbers("gpus") > 0),
            "with_shards": ran & (jobs.numbers("shards") > 0),
            "counting": present & counting,
            "waited": present & counting & ~(runs.started & (runs.start <= runs.eligible)),
            "brief": present & counting & runs.left_soon,
            "endless": (jobs.numbers("submit") < span.end) & jobs.has("runtime") & ~jobs.has("end"),
        }
        masks["endless"] &= ~jobs.among("state", LEFT)
        return cls(
            Counter({name: int(mask.sum()) for name, mask in masks.items()}),
            frozenset(jobs.where(runs.runaway & present).texts("job_id")),
            gpu_types_of(jobs, ran),
        )

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(
            self.counts + other.counts, self.runaways | other.runaways, self.gpu_types | other.gpu_types
        )


def gpu_types_of(jobs: JobTable, among: Mask) -> frozenset[str]:
    typed = jobs.arrow["gpu_types"].filter(pa.array(among)).unique().to_pylist()
    return frozenset(name for text in typed for name in Size(gpu_types=text).typed_gpus())


@dataclass(frozen=True)
class Tally:
    owners: pa.Table
    """A row for each user, set of `LABELS` and shape of job: the `hours` delivered, the `demand` of jobs that
    are over, and the number and run time of the jobs that `ended` since `LOOKBACK` before the stretch."""
    unfinished: Unfinished
    owner: Indices
    """Of each unfinished job."""
    seen: Seen

    @classmethod
    def of(cls, runs: Runs, span: Span) -> "Tally":
        jobs = runs.jobs
        owners = grouped(jobs.arrow.append_column("shape", shapes(runs.amount, runs.limit)), *_OWNER)
        end, since = min(span.end, runs.as_of.moment), np.maximum(span.start, runs.eligible)
        hours, before = runs.hours(span), runs.seconds_before(span.start)
        alive = runs.asking & (runs.eligible < span.end) & (runs.gone > span.start) & (runs.width > 0)
        # A job that left the queue at a time unknown counts only where it arrived.
        alive &= runs.started | jobs.has("end") | (runs.eligible >= span.start) | ~jobs.among("state", LEFT)
        over = runs.started & np.isfinite(runs.gone)
        open_ = alive & ~over
        could = runs.width * np.minimum(runs.seconds - before, np.maximum(end - since, 0.0)) / HOUR
        demand = np.where(open_, 0.0, np.maximum(could * alive, hours))
        ended = over & (runs.gone >= span.start - LOOKBACK) & (runs.gone <= end)
        ended &= (runs.amount > 0) & ~runs.runaway & runs.is_job
        ran, queued = np.where(runs.started, runs.seconds, np.nan), vector(~jobs.has("end"))
        columns = (runs.width, since, runs.limit, jobs.numbers("runtime"), ran, before, hours, queued)
        return cls(
            _summed(owners, [hours, demand, vector(ended), ended * runs.seconds]),
            Unfinished(*(column[open_] for column in columns)),
            owners.of_row[open_],
            Seen.of(runs, span),
        )

    @staticmethod
    @cache
    def of_nothing() -> "Tally":
        """Made once, since a range may have thousands of empty periods."""
        return Tally.of(Runs.of(NO_JOBS, Meter(), AsOf(0)), Span(0, 0))

    @classmethod
    def of_sums(cls, names: pa.Table, sums: Sequence[Vector], seen: Seen) -> "Tally":
        """Of jobs that are over, with no shapes. Rows of `names` may be alike until tallies are added."""
        columns = [*names.select(_OWNER[:-1]).columns, np.zeros(names.num_rows, np.int64), *sums]
        nothing = Unfinished(*np.zeros((len(Unfinished._fields), 0)))
        return cls(pa.table(columns, [*_OWNER, *_SUMS]), nothing, np.zeros(0, np.intp), seen)

    @classmethod
    def added(cls, tallies: Sequence["Tally"]) -> "Tally":
        if len(tallies) == 1:
            return tallies[0]
        both = pa.concat_tables([tally.owners for tally in tallies])
        owners = grouped(both, *_OWNER)
        offsets = np.cumsum([0, *(tally.owners.num_rows for tally in tallies)])
        return cls(
            _summed(owners, [both[name].to_numpy() for name in _SUMS]),
            Unfinished(*map(np.concatenate, zip(*(tally.unfinished for tally in tallies), strict=True))),
            owners.of_row[np.concatenate([t.owner + at for t, at in zip(tallies, offsets, strict=False)])],
            sum((tally.seen for tally in tallies), Seen()),
        )

    def column(self, name: str) -> Vector:
        return vector(self.owners[name].to_numpy())

    def to_bytes(self) -> bytes:
        seen = [self.seen.counts, sorted(self.seen.runaways), sorted(self.seen.gpu_types)]
        unfinished = pa.table(self.unfinished._asdict() | {"owner": self.owner})
        sink, packed = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
        for table in (self.owners.replace_schema_metadata({"seen": json.dumps(seen)}), unfinished):
            with pa.ipc.new_stream(sink, table.schema, options=packed) as stream:
                stream.write_table(table)
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, content: bytes) -> "Tally":
        source = pa.BufferReader(content)
        owners, unfinished = (pa.ipc.open_stream(source).read_all() for _ in range(2))
        counts, runaways, types = json.loads(owners.schema.metadata[b"seen"])
        return cls(
            owners.replace_schema_metadata(None),
            Unfinished(*(unfinished[name].to_numpy() for name in Unfinished._fields)),
            unfinished["owner"].to_numpy(),
            Seen(Counter(counts), frozenset(runaways), frozenset(types)),
        )


def add_up(first: Tally, others: Iterable[Tally]) -> Tally:
    """Holds only a few at a time."""
    held = [first]
    for tally in others:
        held.append(tally)
        if len(held) > 20:
            held = [Tally.added(held)]
    return Tally.added(held)


def _summed(owners: Groups, values: Sequence[Vector]) -> pa.Table:
    return pa.table([*owners.keys.columns, *map(owners.total, values)], [*_OWNER, *_SUMS])
