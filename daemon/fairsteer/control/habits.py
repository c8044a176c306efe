"""How long a job is likely to run, judged from its owner's past jobs. Time limits overstate it."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from fairsteer.control.tally import Tally
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.grouping import Groups, grouped
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR


class Habits:
    """A job's typical run time is the mean of the user's jobs in that account, else of the user's, else of
    everybody's. It is NaN while no job has ended."""

    def __init__(self, tally: Tally) -> None:
        self._ended, self._seconds = tally.column("ended"), tally.column("ended_seconds")
        self._pairs, self._users = grouped(tally.owners, "user", "account"), grouped(tally.owners, "user")
        self._everybody = self._seconds.sum() / self._ended.sum() if self._ended.any() else np.nan
        self._of_user = self._mean(self._users, np.full(len(self._ended), self._everybody))
        self.of_owner = self._mean(self._pairs, self._of_user)
        """For each of the tally's owners."""

    def _mean(self, groups: Groups, otherwise: Vector) -> Vector:
        ended, seconds = (groups.total(values)[groups.of_row] for values in (self._ended, self._seconds))
        return np.divide(seconds, ended, out=otherwise.copy(), where=ended > 0)

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], float]:
        known: dict[tuple[str, ...], float] = {}
        for groups, means in ((self._pairs, self.of_owner), (self._users, self._of_user)):
            of_group = np.zeros(len(groups))
            of_group[groups.of_row] = means
            known |= dict(zip(groups.tuples(), of_group.tolist(), strict=True))
        return known

    def of_jobs(self, jobs: Sequence[QueuedJob]) -> Vector:
        known = self._by_name
        owners = list(map(attrgetter("user", "account"), jobs))
        typical = {o: known.get(o, known.get(o[:1], self._everybody)) for o in set(owners)}
        return vector(list(map(typical.__getitem__, owners)))


def runtime(typical: Vector, limit: Vector) -> Vector:
    """`limit` is infinite where there is none."""
    guess = np.fmin(typical, limit)
    return np.where(np.isfinite(guess), guess, HOUR)


def remainder(typical: Vector, limit: Vector, ran: Vector) -> Vector:
    """Run times have a long tail, so a job that has outlived the mean is given half as long again."""
    left = np.maximum(runtime(typical, limit) - ran, ran / 2)
    return np.maximum(np.minimum(left, limit - ran), 0.0)
