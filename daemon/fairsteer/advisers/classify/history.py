"""What was known, when each job was submitted, of the earlier jobs that are like it in some way.

Sums are of whole numbers, so that no later job can change a figure even by rounding.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, MINUTE

HISTORY = 7 * DAY
"""Nothing older is looked at, so this much of the past gives the same figures as all of it."""
NEVER = 1 << 40
_UNIT = 1000
Whole = NDArray[np.int64]
Columns = Iterator[tuple[str, Vector]]


class Lives(NamedTuple):
    """Of each job, in the order of submission."""

    submit: Whole
    start: Whole
    """`NEVER` for a job that has not run."""
    end: Whole
    """`NEVER` for a job that waits or runs."""
    ran: Mask
    outcomes: dict[str, Vector]
    """To be looked at only after `end`."""
    request: Vector
    """The logarithm of its size."""


class Ended:
    """The jobs of each group that ran, in the order of their ends."""

    def __init__(self, lives: Lives, group: Indices) -> None:
        rows = np.flatnonzero(lives.ran & (lives.end < NEVER) & (group >= 0))
        rows = rows[np.lexsort((lives.end[rows], group[rows]))]
        self._lives, self._group, self._keys = lives, group, group[rows] * NEVER + lives.end[rows]
        self._ends = np.append(0, lives.end[rows])
        values = lives.outcomes | {"request": lives.request}
        whole = {name: np.rint(column[rows] * _UNIT).astype(np.int64) for name, column in values.items()}
        whole |= {f"{name}^2": whole[name] ** 2 for name in ("request", "run_time")}
        self._sums = {name: np.append(0, np.cumsum(column)) for name, column in whole.items()}

    def columns(self, rows: Indices, lasts: tuple[int, ...]) -> Columns:
        """A job that ended in the very second of the submission is not counted."""
        now, base = self._lives.submit[rows], self._group[rows] * NEVER

        def before(seconds: int) -> Indices:
            return np.searchsorted(self._keys, base + np.maximum(now - seconds, 0))

        stop, oldest = before(0), before(HISTORY)
        yield "ended_ago", np.log1p(np.where(stop > oldest, now - self._ends[stop], np.nan))
        for name, first in (("hour", before(HOUR)), ("day", before(DAY)), ("week", oldest)):
            yield f"ended_{name}", np.log1p(stop - first)
        for last in lasts:
            first = np.maximum(stop - last, oldest)
            for name in self._lives.outcomes:
                yield f"{name}_{last}", self._mean(name, first, stop) / _UNIT
        first = np.maximum(stop - 10, oldest)
        for name in ("request", "run_time"):
            variance = self._mean(f"{name}^2", first, stop) - self._mean(name, first, stop) ** 2
            yield f"{name}_variance", np.maximum(variance, 0) / _UNIT**2
        yield "request_change", self._lives.request[rows] - self._mean("request", first, stop) / _UNIT

    def _mean(self, name: str, first: Indices, stop: Indices) -> Vector:
        sums = self._sums[name]
        return vector((sums[stop] - sums[first]) / np.where(stop > first, stop - first, np.nan))


class Submitted:
    """The jobs of each group in the order of their submission. Of one that had not ended, only that tells."""

    def __init__(self, lives: Lives, group: Indices, telling: int) -> None:
        self._lives, self.group, self._telling = lives, group, telling
        self._order = np.argsort(group, kind="stable")
        self._place = np.argsort(self._order)
        self._keys = (group * NEVER + lives.submit)[self._order]

    def _count(self, rows: Indices, within: int) -> Indices:
        group, since = self.group[rows], np.maximum(self._lives.submit[rows] - within, 0)
        return np.where(group >= 0, self._place[rows] - np.searchsorted(self._keys, group * NEVER + since), 0)

    def before(self, rows: Indices, last: int, within: int) -> tuple[Indices, Mask]:
        """For each row the jobs before it, the newest first, and which of them are truly there."""
        back = np.arange(1, last + 1)
        earlier = self._order[np.maximum(self._place[rows, None] - back, 0)]
        return earlier, back <= self._count(rows, within)[:, None]

    def columns(self, rows: Indices, lasts: tuple[int, ...]) -> Columns:
        lives, now = self._lives, self._lives.submit[rows]
        for name, seconds in (("minute", MINUTE), ("hour", HOUR), ("day", DAY)):
            yield f"sent_{name}", np.log1p(self._count(rows, seconds))
        earlier, there = self.before(rows, max(lasts), HISTORY)
        age, over = now[:, None] - lives.submit[earlier], lives.end[earlier] < now[:, None]
        ages = np.log1p(np.where(there, age, np.nan))
        yield from ((f"sent_ago_{nth}", ages[:, nth - 1]) for nth in lasts[:2])
        for nth in (0, 1):
            lasted = np.where(over[:, nth], lives.end[earlier[:, nth]], now) - lives.submit[earlier[:, nth]]
            yield f"sent_lasted_{nth + 1}", np.log1p(np.where(there[:, nth], lasted, np.nan))
        kinds = {"open_old": ~over & (age > self._telling), "open_young": ~over & (age <= self._telling)}
        over &= lives.ran[earlier]
        kinds |= {
            name: over & (lives.outcomes[name][earlier] > 0) for name in ("abnormal", "brief", "cancelled")
        }
        for last in lasts:
            count = there[:, :last].sum(axis=1)
            for name, found in kinds.items():
                share = (found & there)[:, :last].sum(axis=1) / np.where(count, count, np.nan)
                yield f"sent_{name}_{last}", share
