"""Where one cluster's job records come from: a store, or files that were read into memory."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from fairsteer.control.meter import Meter
from fairsteer.control.runs import GAVE_UP
from fairsteer.model.activity import Activity
from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobs import RESERVATION, Job
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import latest
from fairsteer.model.times import Span, covering
from fairsteer.store.jobs import JobStore

_PIECE = 250_000
_MOST_LATEST = 200_000


class Records(Protocol):
    cluster: str

    def overlapping(self, span: Span) -> Iterator[JobTable]:
        """Every record that waited or ran within `span`, a bounded number at a time."""

    def reservations(self) -> JobTable: ...

    def extent(self) -> Span | None: ...

    def dropped_before(self, *, ever: bool = False) -> int | None:
        """Up to when retention has dropped records, if it has. `ever` disregards that some have come back."""

    def activity(self) -> Activity: ...

    def tree(self) -> AccountTree: ...


def extent_of(clusters: Iterable[Records]) -> Span | None:
    return covering(records.extent() for records in clusters)


def dropped_before(clusters: Iterable[Records], *, ever: bool = False) -> int:
    return max((records.dropped_before(ever=ever) or 0 for records in clusters), default=0)


def latest_records(records: Records, meter: Meter | None, span: Span) -> tuple[JobTable, Span]:
    """Those that count, and the part of `span` that they cover. On a busy cluster, that is less."""
    extent, now = records.extent(), span.end
    start = min(max(span.start, extent.start if extent else now, records.dropped_before() or 0), now)
    while (
        isinstance(records, JobStore)
        and records.count_ended(Span(start, now), now, _MOST_LATEST) == _MOST_LATEST
    ):
        start = now - (now - start) * 2 // 3
    pieces = records.overlapping(Span(start, now + 1))
    if meter:
        pieces = (jobs.where(meter.counts(jobs) & (meter.amounts(jobs) > 0)) for jobs in pieces)
    jobs = JobTable.joined(pieces)
    if len(ends := jobs.last[jobs.has("end") & (jobs.last < now)]) > _MOST_LATEST:
        start = int(np.partition(ends, -_MOST_LATEST)[-_MOST_LATEST])
    return jobs.overlapping(Span(start, now + 1)).compact(), Span(start, now)


class RecordsInMemory:
    """Keeps the latest sighting of each record, as a store does."""

    def __init__(
        self,
        cluster: str,
        sightings: Iterable[Job],
        tree: AccountTree | None = None,
        patience: int | None = None,
    ) -> None:
        """With `patience`, jobs that were last seen waiting give up after that long."""
        self.cluster, self._tree = cluster, tree or {}
        rows = JobTable.of(sightings)
        self.jobs = self._as_read = latest(rows)
        self.repeats = len(rows) - len(self.jobs)
        if patience is not None:
            self.jobs = _given_up(self.jobs, patience)

    @cached_property
    def _pieces(self) -> list[JobTable]:
        return list(self.jobs.pieces(_PIECE))

    def overlapping(self, span: Span) -> Iterator[JobTable]:
        return filter(None, (piece.overlapping(span) for piece in self._pieces))

    def reservations(self) -> JobTable:
        return self.jobs.where(self.jobs.among("state", [RESERVATION]))

    def extent(self) -> Span | None:
        return self._as_read.extent()

    def dropped_before(self, *, ever: bool = False) -> None:
        return None

    def activity(self) -> Activity:
        activity = Activity()
        activity.add(self._as_read)
        return activity

    def tree(self) -> AccountTree:
        return self._tree


def _given_up(jobs: JobTable, patience: int) -> JobTable:
    waits = ~jobs.has("start") & ~jobs.has("end") & (jobs.numbers("eligible") > 0)
    gone = jobs.where(waits)
    ends = (gone.numbers("eligible") + patience).astype(np.int64)
    return JobTable.joined([jobs.where(~waits), gone.replaced(end=ends, state=GAVE_UP)])
