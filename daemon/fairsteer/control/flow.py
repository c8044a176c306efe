"""What ran and what waited, by domain, in windows of time. Like tallies, flows add up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.control.runs import Runs
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span

_DROPPED_BITS = 17
"""Of a wait as a 32-bit float. That leaves 64 bins from each length to its double."""
_ONE_SECOND = int(np.float32(1).view(np.int32)) >> _DROPPED_BITS
_BINS = 64 * 26 + 1
"""The first is for no wait, and the last for two years or more."""


class Grid(NamedTuple):
    """Windows of one length from the span's start on. The last is cut at its end."""

    span: Span
    length: int

    @property
    def windows(self) -> int:
        return -(-self.span.seconds // self.length)

    @property
    def edges(self) -> NDArray[np.int64]:
        return np.minimum(self.span.start + self.length * np.arange(self.windows + 1), self.span.end)


@dataclass(frozen=True)
class Flow:
    """Every array has a row for each domain, `unassigned` last."""

    grid: Grid
    hours: Vector
    waiting_hours: Vector
    """Size times time, for jobs that were ready and waited."""
    waits: Vector
    """How many of the jobs that started had waited how long, in bins."""
    waited: Vector
    """The seconds that those jobs waited in all."""
    withdrawn: Vector

    @classmethod
    def empty(cls, grid: Grid, domains: int) -> "Flow":
        by_window = np.zeros((2, domains, grid.windows))
        return cls(grid, by_window[0], by_window[1], np.zeros((domains, _BINS)), *np.zeros((2, domains)))

    def add_flow(self, other: "Flow") -> None:
        for name in ("hours", "waiting_hours", "waits", "waited", "withdrawn"):
            getattr(self, name)[:] += getattr(other, name)

    def add(self, runs: Runs, domain: Indices) -> None:
        start, end = self.grid.span
        counts = runs.amount > 0
        ran = runs.started & counts
        length = np.maximum(runs.stop[ran] - runs.start[ran], 1e-9)
        rate = runs.amount[ran] * runs.seconds[ran] / length
        self.add_running(domain[ran], rate, runs.start[ran], np.minimum(runs.stop[ran], runs.as_of.moment))
        waited = runs.asking & counts
        left = np.minimum(runs.start, runs.gone)[waited]
        self.add_waiting(domain[waited], runs.width[waited], runs.eligible[waited], left)
        began = ran & runs.is_job & (runs.start >= start) & (runs.start < end)
        self.add_waits(domain[began], runs.start[began] - runs.eligible[began])
        gone = waited & ~runs.started & (runs.gone >= start) & (runs.gone < end)
        self.withdrawn[:] += np.bincount(domain[gone], minlength=len(self.withdrawn))

    def add_running(self, domain: Indices, rate: Vector, start: Vector, stop: Vector) -> None:
        self._spread(self.hours, domain, rate, start, stop)

    def add_waiting(self, domain: Indices, width: Vector, since: Vector, until: Vector) -> None:
        self._spread(self.waiting_hours, domain, width, since, until)

    def add_waits(self, domain: Indices, seconds: Vector) -> None:
        bins = (seconds.astype(np.float32).view(np.int32) >> _DROPPED_BITS) - (_ONE_SECOND - 1)
        cells = domain * _BINS + np.clip(bins, 0, _BINS - 1)
        self.waits[:] += np.bincount(cells, minlength=self.waits.size).reshape(self.waits.shape)
        self.waited[:] += np.bincount(domain, seconds, len(self.waited))

    def _spread(self, total: Vector, domain: Indices, rate: Vector, since: Vector, until: Vector) -> None:
        """Each stretch is put whole into its first window, and what lies beyond that is then moved on."""
        (start, end), length = self.grid
        windows = self.grid.windows + 1
        since = np.clip(since, start, end) - start
        until = np.maximum(np.minimum(until, end) - start, since)
        first = (since / length).astype(np.intp)
        edge, cell, size = (first + 1.0) * length, domain * windows + first, len(total) * windows
        seconds = np.bincount(cell, rate * (np.minimum(until, edge) - since), size)
        longer = np.flatnonzero(until > edge)
        rate, until, cell, first = rate[longer], until[longer], cell[longer], first[longer]
        last = (until / length).astype(np.intp)
        last_cell = cell + last - first
        seconds = seconds + np.bincount(last_cell, rate * (until - last * length), size)

        def throughout(weights: Vector | None) -> Vector:
            steps = np.bincount(cell + 1, weights, size) - np.bincount(last_cell, weights, size)
            return vector(steps.reshape(-1, windows).cumsum(axis=1))

        # Counted too, so that rounding leaves no dust in a window through which nothing lasts.
        whole = np.where(throughout(None) > 0, throughout(rate) * length, 0.0)
        total += (seconds.reshape(-1, windows) + whole)[:, :-1] / HOUR


def quantile(waits: Vector, part: float) -> float | None:
    """The wait that `part` of the jobs did not exceed, from one row of bins. It is within 1% of the truth."""
    if not waits.any():
        return None
    found = int(np.searchsorted(waits.cumsum(), part * waits.sum() - 1e-9))
    if not found:
        return 0.0
    middle = ((found + _ONE_SECOND - 1) << _DROPPED_BITS) + (1 << (_DROPPED_BITS - 1))
    return float(int(np.int32(middle).view(np.float32)))
