"""Job records as columns, with the time that each one counts for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.control.meter import Meter
from fairsteer.model.jobs import RESERVATION, Job
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


class AsOf(NamedTuple):
    """The moment at which everything is cut."""

    moment: int
    stated: bool = False
    """A person named it, so jobs last seen running are taken to have run until then."""


def is_runaway(job: Job, seconds: float) -> bool:
    """Far past the limit: by a tenth of it and by an hour, which leaves room for Slurm's `OverTimeLimit`."""
    return bool(job.timelimit) and seconds > (job.timelimit or 0) + max(HOUR, (job.timelimit or 0) / 10)


def counted_time(job: Job, as_of: AsOf) -> tuple[float, float, float, bool]:
    """A job's seconds, the start and stop between which they are spread, and whether it is a runaway."""
    if job.start is None:
        return 0.0, math.inf, math.inf, False
    if job.end is not None:
        return job.elapsed, job.start, job.end if job.end > job.start else job.start + job.elapsed, False
    seconds = job.elapsed
    # A source without elapsed times shows 0 for every job that still runs.
    if (as_of.stated or not seconds) and job.state != "SUSPENDED":
        seconds = max(seconds, as_of.moment - job.start - job.suspended)
    runaway = is_runaway(job, seconds)
    if runaway:
        seconds = job.timelimit or 0.0
    return seconds, job.start, job.start + seconds + job.suspended, runaway


@dataclass(frozen=True)
class Runs:
    """The records in scope. `start` and `stop` are infinite for a job that has not started."""

    jobs: list[Job]
    as_of: AsOf
    amount: Vector
    seconds: Vector
    start: Vector
    stop: Vector
    runaway: Mask
    left_out: int
    """How many records lay outside the scope."""

    @classmethod
    def of(cls, records: Sequence[Job], meter: Meter, as_of: AsOf) -> "Runs":
        jobs = [job for job in records if meter.counts(job)]
        sizes = {size: meter.amount(size) for size in {job.size for job in jobs}}
        amount = vector([0.0 if meter.refunded(job) else sizes[job.size] for job in jobs])
        if meter.reservations:
            amount[_inside_reservations(jobs)] = 0.0
        seconds, start, stop, runaway = vector([counted_time(job, as_of) for job in jobs]).reshape(-1, 4).T
        return cls(jobs, as_of, amount, seconds, start, stop, runaway > 0, len(records) - len(jobs))

    @cached_property
    def started(self) -> Mask:
        return np.isfinite(self.start)

    @cached_property
    def eligible(self) -> Vector:
        """Infinite for a job that never became eligible. One that started was eligible by then."""
        stated = vector([math.inf if job.eligible is None else job.eligible for job in self.jobs])
        return np.minimum(stated, self.start)

    @cached_property
    def gone(self) -> Vector:
        """When it ended or left the queue; infinite while it runs or waits."""
        end = vector([math.inf if job.end is None else job.end for job in self.jobs])
        return np.where(self.started & (np.isfinite(end) | self.runaway), self.stop, end)

    def seconds_before(self, moment: float) -> Vector:
        """The time that each job had run by `moment`."""
        start, stop = (np.where(self.started, column, 0.0) for column in (self.start, self.stop))
        done = (min(moment, self.as_of.moment) - start) / np.maximum(stop - start, 1e-9)
        return vector(self.seconds * np.clip(done, 0.0, 1.0))

    def hours(self, span: Span) -> Vector:
        """What each job was delivered within `span`."""
        if span.start >= self.as_of.moment or span.end <= self.start.min(initial=math.inf):
            return np.zeros(len(self.jobs))
        return self.amount * (self.seconds_before(span.end) - self.seconds_before(span.start)) / HOUR

    def present(self, span: Span) -> Mask:
        """The records that ran within `span` or, never having run, waited in it."""
        if span.seconds <= 0:
            return np.zeros(len(self.jobs), dtype=np.bool_)
        ran = (self.start < span.end) & ((self.stop > span.start) | (self.start >= span.start))
        submit = vector([job.submit for job in self.jobs])
        return np.where(self.started, ran, (submit < span.end) & (self.gone >= span.start))


def total_by(groups: Indices, values: Vector | Mask, count: int) -> Vector:
    return vector(np.bincount(groups, weights=values, minlength=count))


def _inside_reservations(jobs: list[Job]) -> list[int]:
    """Jobs that started on reserved nodes which are already charged. Others still count as jobs."""
    reserved = defaultdict(list)
    for job in jobs:
        if job.state == RESERVATION:
            reserved[job.cluster, job.reservation].append((job.submit, job.end or math.inf))
    return [
        index
        for index, job in enumerate(jobs)
        if job.reservation and job.state != RESERVATION
        for start, end in reserved[job.cluster, job.reservation]
        if start <= (job.submit if job.start is None else job.start) < end
    ]
