"""Where one cluster's job records come from: a store, or files that were read into memory."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from fairsteer.control.runs import GAVE_UP
from fairsteer.model.activity import Activity
from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobs import RESERVATION, Job
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import latest
from fairsteer.model.times import Span, covering

_PIECE = 250_000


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
