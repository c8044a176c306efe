"""Job records as they were known at any moment. All that a prediction rests on is read through here."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.control.runs import limits_of
from fairsteer.model.grouping import numbered
from fairsteer.model.jobs import NODE_FAILURES, RESERVATION
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector, vector

_STOPPED = (*NODE_FAILURES, "PREEMPTED", "REQUEUED", "RESIZED")
_KIND = ("user", "account", "partition", "gpus", "cpus", "nodes", "timelimit")
_TIMES = 1 << 38


class Asks(NamedTuple):
    """Rows of a history, each with the moment at which its run time is asked for."""

    job: Indices
    moment: Vector

    @classmethod
    def joined(cls, parts: Sequence["Asks"]) -> "Asks":
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def only(self, chosen: Mask | Indices | slice) -> "Asks":
        return Asks(self.job[chosen], self.moment[chosen])


class Order:
    """Jobs in the order of some event, such as their end, within groups."""

    def __init__(self, group: Indices, at: Vector) -> None:
        """`at` is infinite for a job to which it has not happened."""
        self._group, jobs = group, np.flatnonzero(np.isfinite(at))
        keys = self._key(jobs, at[jobs])
        order = np.argsort(keys, kind="stable")
        self._keys, self._jobs = keys[order], np.append(jobs[order], 0)

    def _key(self, job: Indices, at: Vector) -> NDArray[np.int64]:
        return self._group[job].astype(np.int64) * _TIMES + np.clip(at, 0, _TIMES - 1).astype(np.int64)

    def before(self, job: Indices, moment: Vector) -> Indices:
        """The place in the order up to which it has happened before the second of `moment`."""
        return np.searchsorted(self._keys, self._key(job, moment))

    def latest(self, asks: Asks, most: int) -> tuple[Indices, Mask]:
        """For each ask, the last jobs of its group, newest first, and which entries are filled."""
        places = self.before(*asks)[:, None] - 1 - np.arange(most)
        filled = places >= self.before(asks.job, np.zeros(len(asks.job)))[:, None]
        return self._jobs[np.where(filled, places, -1)], filled


class History:
    """One row for each record. A time is infinite while it has not come."""

    def __init__(self, records: JobTable) -> None:
        self.jobs = jobs = records.where(~records.among("state", [RESERVATION]))
        self.submit, self.start = vector(jobs.first), jobs.numbers("start", np.inf)
        self.stop = np.where(jobs.has("start") & jobs.has("end"), jobs.last, np.inf)
        self.limit, self._seconds = limits_of(jobs), jobs.numbers("elapsed")
        # Without a known limit, nothing else would tell that the next job too will be stopped there.
        timed_out = np.isfinite(self.limit) & (
            jobs.among("state", ["TIMEOUT"]) | (self._seconds >= self.limit)
        )
        self.whole = ~(timed_out | jobs.among("state", _STOPPED))
        """It ended of itself, or by its owner's hand."""
        self.completed = jobs.among("state", ["COMPLETED"])
        self.user = numbered(
            jobs.arrow, ("user", "account") if jobs.among("user", [""]).all() else ("user",)
        )[0]
        self.kind = numbered(jobs.arrow, _KIND)[0]
        self._orders: dict[tuple[str, str, float], Order] = {}

    def __len__(self) -> int:
        return len(self.jobs)

    def seen(self, job: Indices, moment: Vector | float) -> tuple[Vector, Mask]:
        """How long each job had run before `moment`, and whether it had ended by then."""
        ended = self.stop[job] < moment
        so_far = np.clip(moment - self.start[job], 0.0, self.limit[job])
        return vector(np.where(ended, self._seconds[job], so_far)), ended

    def alive(self, now: int) -> Asks:
        """The jobs that wait or run."""
        job = np.flatnonzero((self.submit <= now) & (self.jobs.numbers("end", np.inf) > now))
        return Asks(job, np.full(len(job), now + 1.0))

    def order(self, group: str, event: str, after: float = 0.0) -> Order:
        """By `user` or `kind`, and by `submit`, `start` or `stop`, or by having run for `after`."""
        if (group, event, after) not in self._orders:
            at = getattr(self, event) + after
            at = np.where(self.stop >= at, at, np.inf) if after else at
            self._orders[group, event, after] = Order(getattr(self, group), at)
        return self._orders[group, event, after]

    @cached_property
    def requests(self) -> Vector:
        return np.stack([self.jobs.numbers(name) for name in ("gpus", "cpus", "nodes")], axis=1)
