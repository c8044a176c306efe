"""Target, attainable and delivered shares, and whose doing the difference is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairsteer.control.habits import Habits
from fairsteer.control.runs import Indices, Mask, Runs, total_by
from fairsteer.model.shares import Vector, mae, rmse, vector, water_fill
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher

GAVE_UP = "GAVE_UP"
"""The state of a job whose end is only assumed: it ran out of patience, and nobody cancelled it."""
LEFT = ("CANCELLED", "DEADLINE", "FAILED", "TIMEOUT")


@dataclass(frozen=True)
class Book:
    """Runs, each with its domain. Totals have one entry more than there are domains: `unassigned` is last."""

    runs: Runs
    matcher: Matcher

    @cached_property
    def domain(self) -> Indices:
        return np.array([self.matcher.index(job.account) for job in self.runs.jobs], dtype=np.intp)

    def total(self, values: Vector | Mask) -> Vector:
        return total_by(self.domain, values, self.matcher.unassigned + 1)

    @cached_property
    def asking(self) -> Mask:
        """Which records are demand at all."""
        runs = self.runs
        blocked = np.array([job.blocked for job in runs.jobs], dtype=np.bool_)
        return runs.started | (np.isfinite(runs.eligible) & ~blocked & ~self.left_soon)

    @cached_property
    def left_soon(self) -> Mask:
        """Jobs that were withdrawn within an hour of becoming eligible."""
        runs = self.runs
        soon: Mask = ~runs.started & np.isfinite(runs.eligible) & (runs.gone <= runs.eligible + HOUR)
        soon[soon] = [runs.jobs[index].state != GAVE_UP for index in np.flatnonzero(soon).tolist()]
        return soon

    @cached_property
    def width(self) -> Vector:
        """A waiting array row asks once for each task that its throttle lets run."""
        tasks = vector([job.tasks for job in self.runs.jobs])
        return self.runs.amount * np.where(self.runs.started, 1.0, tasks)


@dataclass(frozen=True)
class Deviation:
    """One stretch of time. Vectors cover the policy's domains; shares are of the hours delivered to them."""

    target: Vector
    hours: Vector
    demand_hours: Vector
    estimated_hours: Vector
    """The part of `demand_hours` that rests on an estimated run time."""
    unassigned_hours: float

    @cached_property
    def total(self) -> float:
        return float(self.hours.sum())

    @cached_property
    def delivered(self) -> Vector:
        return self.hours / (self.total or 1.0)

    @cached_property
    def attainable(self) -> Vector:
        return water_fill(self.total, self.target, self.demand_hours) / (self.total or 1.0)

    @property
    def mae(self) -> float | None:
        """None when nothing was delivered, as there are no shares then."""
        return mae(self.delivered, self.target) if self.total else None

    @property
    def attainable_mae(self) -> float | None:
        return mae(self.delivered, self.attainable) if self.total else None

    @property
    def rmse(self) -> float | None:
        return rmse(self.delivered, self.target) if self.total else None


def judge(book: Book, span: Span, target: Vector, habits: Habits | None = None) -> Deviation:
    hours = book.runs.hours(span)
    known, expected = _demand(book, span, habits or Habits(book.runs, span))
    known, expected = np.maximum(known, hours), np.maximum(expected, hours)
    delivered = book.total(hours)
    demand, estimated = book.total(expected)[:-1], book.total(expected - known)[:-1]
    return Deviation(target, delivered[:-1], demand, estimated, float(delivered[-1]))


def _demand(book: Book, span: Span, habits: Habits) -> tuple[Vector, Vector]:
    """The hours that each job could have used had it not waited: by known run time, and with estimates."""
    runs = book.runs
    alive = book.asking & (runs.eligible < span.end) & (runs.gone > span.start)
    if not alive.any():
        return np.zeros(len(alive)), np.zeros(len(alive))
    known, expected = runs.seconds.copy(), runs.seconds.copy()
    end = np.full(len(known), float(min(span.end, runs.as_of.moment)))
    for index in np.flatnonzero(alive & ~(runs.started & np.isfinite(runs.gone))).tolist():
        job = runs.jobs[index]
        if job.start is not None:
            expected[index] += habits.remainder(job.user, job.account, job.timelimit, known[index])
        elif job.end is None and job.state in LEFT and runs.eligible[index] < span.start:
            continue  # It left the queue at a time unknown, so it counts only where it arrived.
        elif job.runtime is None:
            expected[index] = habits.runtime(job.user, job.account, job.timelimit)
        else:
            known[index] = expected[index] = job.runtime
            # A trace knows what comes after its last record, so only a stated moment cuts it.
            end[index] = end[index] if runs.as_of.stated else span.end
    room = np.where(alive, np.maximum(end - np.maximum(span.start, runs.eligible), 0.0), 0.0)
    before = runs.seconds_before(span.start)
    least, likely = (book.width * np.minimum(time - before, room) / HOUR for time in (known, expected))
    return least, likely
