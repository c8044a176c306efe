"""Target, attainable and delivered shares, and whose doing the difference is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fairsteer.control.habits import BY_OWNER, BY_SHAPE, Habits, Likeness, remainder, runtime
from fairsteer.control.pressure import TAIL
from fairsteer.control.runs import AsOf, total_by
from fairsteer.control.tally import LABELS, Tally
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, mae, rmse, water_fill
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher


def domains_of(table: pa.Table, matcher: Matcher) -> Indices:
    """The index of each row's domain. `table` has the columns in `LABELS`."""
    if not table.num_rows:
        return np.zeros(0, np.intp)
    labels = LABELS if matcher.fields - {"account"} else LABELS[:1]
    return grouped(table, *labels).each(matcher.index, np.intp)


@dataclass(frozen=True)
class Book:
    """One cluster over one stretch of time, by domain. Totals have `unassigned` as an extra, last entry."""

    tally: Tally
    matcher: Matcher
    span: Span
    as_of: AsOf

    @cached_property
    def domain(self) -> Indices:
        """Of each of the tally's owners."""
        return domains_of(self.tally.owners, self.matcher)

    @cached_property
    def hours(self) -> Vector:
        return self._total(self.domain, self.tally.column("hours"))

    @cached_property
    def demand(self) -> tuple[Vector, Vector]:
        """The hours that jobs could have used had none waited: by known run times, and with estimates."""
        if not self.tally.owners.num_rows:
            return self.hours, self.hours
        jobs, span = self.tally.unfinished, self.span
        cut = min(span.end, self.as_of.moment)
        # A trace knows what comes after its last record, so only a stated moment cuts it.
        traced = np.isnan(jobs.ran) & ~np.isnan(jobs.runtime)
        room = np.maximum(np.where(traced, cut if self.as_of.stated else span.end, cut) - jobs.since, 0.0)
        ran, over = np.nan_to_num(jobs.ran), self._total(self.domain, self.tally.column("demand"))

        def with_runtime(seconds: Vector) -> Vector:
            could = jobs.width * np.minimum(np.where(traced, jobs.runtime, seconds) - jobs.ran_before, room)
            return over + self._total(self.domain[self.tally.owner], np.maximum(could / HOUR, jobs.hours))

        return with_runtime(ran), with_runtime(ran + self._to_run)

    def queued(self, seconds: float) -> Vector:
        """The hours that each domain's waiting jobs are expected to use within `seconds`."""
        return self._ahead(np.minimum(self._to_run, seconds), waiting=True)

    def ahead(self, seconds: float) -> tuple[Vector, Vector]:
        """As in `Pressure`: the hours of running jobs, and at most of waiting ones, within `seconds`."""
        jobs = self.tally.unfinished
        to_run = remainder(self._typical(BY_SHAPE), jobs.limit, np.nan_to_num(jobs.ran), TAIL)
        running = self._ahead(np.minimum(to_run, seconds), waiting=False)
        return running, self._ahead(np.minimum(jobs.limit, seconds), waiting=True)

    def _ahead(self, seconds: Vector, waiting: bool) -> Vector:
        jobs = self.tally.unfinished
        hours = jobs.queued * jobs.width * seconds / HOUR * (np.isnan(jobs.ran) == waiting)
        return self._total(self.domain[self.tally.owner], hours)[:-1]

    def _typical(self, likeness: Likeness) -> Vector:
        """Of each unfinished job."""
        tally = self.tally
        sums = tally.column("ended"), tally.column("ended_seconds")
        return Habits(tally.owners, likeness).typical(*sums)[tally.owner]

    @cached_property
    def _to_run(self) -> Vector:
        jobs, typical = self.tally.unfinished, self._typical(BY_OWNER)
        waiting = np.isnan(jobs.ran)
        return np.where(waiting, runtime(typical, jobs.limit), remainder(typical, jobs.limit, jobs.ran))

    def unassigned(self) -> dict[str, float]:
        """The hours of each account that has some and belongs to no domain."""
        if not self.hours[-1]:
            return {}
        hours = self.tally.column("hours")
        loose = (self.domain == self.matcher.unassigned) & (hours > 0)
        accounts = grouped(self.tally.owners.filter(pa.array(loose)), "account")
        return dict(zip(accounts.keys["account"].to_pylist(), accounts.total(hours[loose]), strict=True))

    def _total(self, domain: Indices, values: Vector) -> Vector:
        return total_by(domain, values, self.matcher.unassigned + 1)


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


def judge(books: Sequence[Book], target: Vector) -> Deviation:
    """Over all the clusters together."""
    totals = np.zeros((3, len(target) + 1))
    for book in books:
        totals += (book.hours, *book.demand)
    hours, known, expected = totals
    return Deviation(target, hours[:-1], expected[:-1], (expected - known)[:-1], float(hours[-1]))
