"""Job records with the time that each one counts for."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairsteer.control.meter import Meter
from fairsteer.model.jobs import NUMBERED, RESERVATION
from fairsteer.model.jobtable import NO_JOBS, Indices, JobTable, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span

GAVE_UP = "GAVE_UP"
"""The state of a job whose end is only assumed: it ran out of patience, and nobody cancelled it."""
LEFT = ("CANCELLED", "DEADLINE", "FAILED", "TIMEOUT")


class AsOf(NamedTuple):
    """The moment at which everything is cut."""

    moment: int
    stated: bool = False
    """A person named it, so jobs last seen running are taken to have run until then."""


@dataclass(frozen=True)
class Runs:
    """One cluster's records in scope. `start` and `stop` are infinite for a job that has not started."""

    jobs: JobTable
    in_scope: Mask
    """Which of the records given they are."""
    as_of: AsOf
    amount: Vector
    seconds: Vector
    """The time that counts, spread evenly from `start` to `stop`."""
    start: Vector
    stop: Vector
    runaway: Mask

    @classmethod
    def of(cls, records: JobTable, meter: Meter, as_of: AsOf, reservations: JobTable = NO_JOBS) -> "Runs":
        """`reservations` are all of the cluster's. They matter only to a meter that counts them."""
        in_scope = meter.counts(records)
        jobs = records.where(in_scope)
        amount = meter.amounts(jobs)
        if meter.reservations and reservations:
            amount = np.where(_inside(jobs, reservations.where(meter.counts(reservations))), 0.0, amount)
        return cls(jobs, in_scope, as_of, amount, *_counted_time(jobs, as_of))

    @cached_property
    def started(self) -> Mask:
        return np.isfinite(self.start)

    @cached_property
    def is_job(self) -> Mask:
        return ~self.jobs.among("state", [RESERVATION])

    @cached_property
    def limit(self) -> Vector:
        return limits_of(self.jobs)

    @cached_property
    def eligible(self) -> Vector:
        """Infinite for a job that never became eligible. One that started was eligible by then."""
        return np.minimum(self.jobs.numbers("eligible", math.inf), self.start)

    @cached_property
    def gone(self) -> Vector:
        """When it ended or left the queue; infinite while it runs or waits."""
        end = self.jobs.numbers("end", math.inf)
        return np.where(self.started & (np.isfinite(end) | self.runaway), self.stop, end)

    @cached_property
    def left_soon(self) -> Mask:
        """Jobs that were withdrawn within an hour of becoming eligible."""
        soon = ~self.started & np.isfinite(self.eligible) & (self.gone <= self.eligible + HOUR)
        return soon & ~self.jobs.among("state", [GAVE_UP])

    @cached_property
    def asking(self) -> Mask:
        """Which records are demand at all."""
        return self.started | (np.isfinite(self.eligible) & ~self.jobs.flags("blocked") & ~self.left_soon)

    @cached_property
    def width(self) -> Vector:
        """A waiting array row asks once for each task that its throttle lets run."""
        return self.amount * np.where(self.started, 1.0, self.jobs.numbers("tasks"))

    @cached_property
    def _spread(self) -> tuple[Vector, Vector]:
        start, stop = (np.where(self.started, column, 0.0) for column in (self.start, self.stop))
        return start, np.maximum(stop - start, 1e-9)

    def seconds_before(self, moment: float) -> Vector:
        """The time that each job had run by `moment`."""
        start, length = self._spread
        return vector(self.seconds * np.clip((min(moment, self.as_of.moment) - start) / length, 0.0, 1.0))

    def hours(self, span: Span) -> Vector:
        """What each job was delivered within `span`."""
        return self.amount * (self.seconds_before(span.end) - self.seconds_before(span.start)) / HOUR

    def present(self, span: Span) -> Mask:
        """The records that ran within `span` or, never having run, waited in it."""
        ran = (self.start < span.end) & ((self.stop > span.start) | (self.start >= span.start))
        waited = (self.jobs.numbers("submit") < span.end) & (self.gone >= span.start)
        return np.where(self.started, ran, waited) & (span.seconds > 0)


def total_by(groups: Indices, values: Vector | Mask, count: int) -> Vector:
    return vector(np.bincount(groups, weights=values, minlength=count))


def limits_of(jobs: JobTable) -> Vector:
    limit = jobs.numbers("timelimit")
    return np.where(limit > 0, limit, math.inf)


def _counted_time(jobs: JobTable, as_of: AsOf) -> tuple[Vector, Vector, Vector, Mask]:
    start, end, suspended = (jobs.numbers(name) for name in ("start", "end", "suspended"))
    started = jobs.has("start")
    running, seconds, limit = started & ~jobs.has("end"), jobs.numbers("elapsed"), limits_of(jobs)
    # A source without elapsed times shows 0 for every job that still runs.
    goes_on = running & (as_of.stated | (seconds == 0)) & ~jobs.among("state", ["SUSPENDED"])
    seconds = np.where(goes_on, np.fmax(seconds, as_of.moment - start - suspended), seconds)
    # Far past the limit: by a tenth of it and by an hour, which leaves room for Slurm's OverTimeLimit.
    runaway = running & (seconds > limit + np.maximum(HOUR, limit / 10))
    seconds = np.where(runaway, limit, seconds) * started
    stop = np.where(end > start, end, start + seconds + suspended * running)
    return seconds, np.where(started, start, math.inf), np.where(started, stop, math.inf), runaway


def _inside(jobs: JobTable, reservations: JobTable) -> Mask:
    """Jobs that started on reserved nodes which are already charged. Others still count as jobs."""
    inside = np.zeros(len(jobs), dtype=np.bool_)
    began = np.where(jobs.has("start"), jobs.numbers("start"), jobs.numbers("submit"))
    named = set(jobs.distinct("reservation")) - {""}
    for held in reservations.where(reservations.among("reservation", named)):
        during = (held.submit <= began) & (began < (held.end or math.inf))
        inside |= jobs.among("reservation", [held.reservation]) & during
    if (unnamed := jobs.among("reservation", [name for name in named if name.startswith(NUMBERED)])).any():
        for held in reservations.where(np.isin(reservations.numbers("submit"), began[unnamed])):
            inside |= unnamed & (began == held.submit) & jobs.among("account", [held.account])
    return inside & ~jobs.among("state", [RESERVATION])
