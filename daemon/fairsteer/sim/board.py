"""Places for waiting jobs, whose ranks are all worked out in one step."""

import numpy as np

from fairsteer.sim.priority import Multifactor
from fairsteer.sim.trace import NEVER, Integers

TICKETS = 2**30
"""A rank is the priority times this, plus a ticket that is higher for a job that came earlier."""
_FIRST_SIZE = 32


class Board:
    """The arrays have an entry for each place. An empty place has rank 0 and a width that never fits."""

    def __init__(self, multifactor: Multifactor) -> None:
        self._multifactor, self._version = multifactor, -1
        self._unused: list[int] = []
        self._whole, self._real = np.zeros((7, 0), dtype=np.int64), np.zeros((2, 0))
        self._grow()

    @property
    def taken(self) -> int:
        return len(self._rank) - len(self._unused)

    def ranks(self) -> Integers:
        """Not to be written to."""
        if self._version != self._multifactor.version:
            self._version = self._multifactor.version
            priorities = self._multifactor.of_jobs(self.association, self._factor, self._eligible)
            np.add(priorities * self._scale, self._tie, self._rank)
        return self._rank

    def open(self, kind: tuple[int, ...], site_factor: float) -> int:
        """`kind` is the association, the GPUs, the time limit and the shape."""
        if not self._unused:
            self._grow()
        place = self._unused.pop()
        self._association_at[place], self._gpus_at[place], self._limit_at[place], self._shape_at[place] = kind
        self._factor_at[place], self._scale_at[place] = site_factor, TICKETS
        return place

    def seat(self, place: int, eligible: int, ticket: int) -> None:
        self._eligible_at[place], self._tie_at[place] = eligible, ticket
        if self._version == self._multifactor.version:
            priority = self._multifactor.of_job(self._association_at[place], self._factor_at[place], eligible)
            self._rank_at[place] = priority * TICKETS + ticket

    def close(self, place: int) -> None:
        self._unused.append(place)
        self._gpus_at[place] = NEVER
        self._rank_at[place] = self._scale_at[place] = self._tie_at[place] = 0

    def _grow(self) -> None:
        """Each array has a memory view too, through which single values are quicker to reach."""
        size = self._whole.shape[1]
        more = max(size // 4, _FIRST_SIZE)
        self._whole = np.pad(self._whole, ((0, 0), (0, more)))
        self._real = np.pad(self._real, ((0, 0), (0, more)))
        self.association, self.gpus, self.limit, self.shape, self._rank, self._scale, self._tie = self._whole
        self._factor, self._eligible = self._real
        self.gpus[size:] = NEVER
        views = [row.data for row in self._whole]
        self._association_at, self._gpus_at, self._limit_at, self._shape_at = views[:4]
        self._rank_at, self._scale_at, self._tie_at = views[4:]
        self._factor_at, self._eligible_at = (row.data.cast("B").cast("d") for row in self._real)
        self._unused += range(size + more - 1, size - 1, -1)
