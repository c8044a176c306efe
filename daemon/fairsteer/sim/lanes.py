"""The waiting jobs, kept so that a scheduling pass need not look at each of them."""

from bisect import insort
from collections import deque
from collections.abc import Sequence

import numpy as np

from fairsteer.model.jobtable import Indices
from fairsteer.sim.priority import Multifactor
from fairsteer.sim.trace import NEVER, Integers, Trace

_TICKETS = 2**30
_FIRST_SIZE = 32


class Lanes:
    """A lane is a line of jobs that differ in nothing but age, so that only its head can be next to start.

    The arrays have a place for each lane. An empty place has rank 0 and a width that never fits.
    """

    def __init__(self, trace: Trace, shape: Indices, multifactor: Multifactor) -> None:
        columns = (trace.association, trace.gpus, trace.limit, shape)
        kinds: dict[tuple[int, ...], tuple[int, ...]] = {}
        self._kind = [kinds.setdefault(k, k) for k in zip(*(c.tolist() for c in columns), strict=True)]
        self._multifactor = multifactor
        self._places: dict[tuple[tuple[int, ...], int], int] = {}
        self._lines: list[deque[int]] = []
        self._unused: list[int] = []
        self._place, self._since, self._ticket = ([0] * len(trace) for _ in range(3))
        self._tickets_left = _TICKETS
        self.site_factor = [0] * len(trace)
        self.narrowest = NEVER
        self._whole, self._real = np.zeros((7, 0), dtype=np.int64), np.zeros((2, 0))
        self._grow()

    def head(self, place: int) -> int:
        return self._lines[place][0]

    def line(self, place: int) -> Sequence[int]:
        return self._lines[place]

    def rank(self, job: int) -> int:
        priority = self._multifactor.of_job(self._kind[job][0], self.site_factor[job], self._since[job])
        return priority * _TICKETS + self._ticket[job]

    def ranks(self) -> Integers:
        """Of the heads: by priority, and among equals the first to have come. Not to be written to."""
        if self._multifactor.changed:
            self._multifactor.changed = False
            priorities = self._multifactor.of_jobs(self.association, self._factor, self._eligible)
            np.add(priorities * self._scale, self._tie, self._rank)
        return self._rank

    def add(self, job: int, eligible: int) -> None:
        self._tickets_left -= 1
        self._since[job], self._ticket[job] = eligible, self._tickets_left
        self._enter(job)

    def remove(self, job: int) -> None:
        place = self._place[job]
        line = self._lines[place]
        if line[0] != job:
            line.remove(job)
            return
        line.popleft()
        if line:
            self._lead(place, line[0])
            return
        del self._places[self._kind[job], self.site_factor[job]]
        self._unused.append(place)
        width, self._gpus_at[place] = self._gpus_at[place], NEVER
        self._rank_at[place] = self._scale_at[place] = self._tie_at[place] = 0
        if width == self.narrowest:
            self.narrowest = self._gpus_at[int(self.gpus.argmin())]

    def set_site_factor(self, job: int, value: int) -> None:
        """For a job that is in a lane."""
        self.remove(job)
        self.site_factor[job] = value
        self._enter(job)

    def _enter(self, job: int) -> None:
        key = (self._kind[job], self.site_factor[job])
        place = self._places.get(key)
        if place is None:
            place = self._places[key] = self._open(*key)
        self._place[job] = place
        line, ticket = self._lines[place], self._ticket
        if line and ticket[line[-1]] < ticket[job]:
            insort(line, job, key=lambda other: -ticket[other])
        else:
            line.append(job)
        if line[0] == job:
            self._lead(place, job)

    def _open(self, kind: tuple[int, ...], site_factor: int) -> int:
        if not self._unused:
            self._grow()
        place = self._unused.pop()
        self._association_at[place], self._gpus_at[place], self._limit_at[place], self._shape_at[place] = kind
        self._factor_at[place], self._scale_at[place] = site_factor, _TICKETS
        if kind[1] < self.narrowest:
            self.narrowest = kind[1]
        return place

    def _lead(self, place: int, job: int) -> None:
        self._eligible_at[place] = self._since[job]
        self._tie_at[place] = self._ticket[job]
        if not self._multifactor.changed:
            self._rank_at[place] = self.rank(job)

    def _grow(self) -> None:
        """Each array has a memory view too, through which single values are quicker to reach."""
        size = len(self._lines)
        more = max(size // 2, _FIRST_SIZE)
        self._whole = np.pad(self._whole, ((0, 0), (0, more)))
        self._real = np.pad(self._real, ((0, 0), (0, more)))
        self.association, self.gpus, self.limit, self.shape, self._rank, self._scale, self._tie = self._whole
        self._factor, self._eligible = self._real
        self.gpus[size:] = NEVER
        views = [row.data for row in self._whole]
        self._association_at, self._gpus_at, self._limit_at, self._shape_at = views[:4]
        self._rank_at, self._scale_at, self._tie_at = views[4:]
        self._factor_at, self._eligible_at = (row.data for row in self._real)
        self._lines += [deque() for _ in range(more)]
        self._unused += range(size + more - 1, size - 1, -1)
