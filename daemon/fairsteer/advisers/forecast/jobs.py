"""Series for each domain or account, from job records as they stood at one moment."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from fairsteer.control.deviation import domains_of
from fairsteer.control.flow import Flow, Grid
from fairsteer.control.meter import Meter
from fairsteer.control.runs import LEFT, AsOf, Runs, total_by
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import Indices, JobTable
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED

Quantity = Literal["demand", "running", "submitted"]
MOST_ACCOUNTS = 100
"""Beyond it, the smallest share one stream."""
_AGES = (2 * HOUR, DAY)
_LENGTHS = np.concatenate([[0.0], np.geomspace(30, 400 * DAY, 100)])
"""The lower edges of the bins in which run times are counted."""


class Source(NamedTuple):
    """One cluster's records. Without a matcher, each account is a stream."""

    pieces: Iterable[JobTable]
    meter: Meter
    matcher: Matcher | None = None


@dataclass(frozen=True)
class History:
    """Every array is streams by steps, and its last step ends at the moment of the cut."""

    names: tuple[str, ...]
    start: int
    step: int
    running: Vector
    waiting: Vector
    """Both are amounts of the resource, as means over the step."""
    submitted: Vector
    """Hours of the resource. For a job that was not over at the cut, its run time is an estimate."""
    details: Vector
    """With a middle axis: the amount that arrived, and the amount that has run for each of `_AGES`."""
    closing: Vector
    """The amount running or waiting as the step ended."""

    def series(self, quantity: Quantity = "demand", capacity: float | None = None) -> Series:
        """`submitted` is no channel, since its values are revised as jobs end. Arrivals stand for it."""
        values = {"demand": self.running + self.waiting, "running": self.running, "submitted": self.submitted}
        channels = np.concatenate([self.running[:, None], self.waiting[:, None], self.details], axis=1)
        bound = np.full_like(self.running, capacity) if capacity and quantity == "running" else None
        closing = self.closing if quantity == "demand" else None
        return Series(self.names, self.start, self.step, values[quantity], channels, bound, closing, quantity)


def history_of(sources: Iterable[Source], span: Span, step: int, gaps: Sequence[Span] = ()) -> History:
    """As many whole steps as fit in `span`, counted back from its end. `gaps` have no accounting."""
    grid = Grid(Span(span.end - max(span.seconds // step, 1) * step, span.end), step)
    sums = _Sums(grid)
    for pieces, meter, matcher in sources:
        if matcher:
            sums.number(matcher.domains)
        for jobs in pieces:
            sums.add(Runs.of(jobs, replace(meter, refunds=False), AsOf(span.end, stated=True)), matcher)
    names, table = sums.finish()
    for gap in gaps:
        table[..., (grid.edges[1:] > gap.start) & (grid.edges[:-1] < gap.end)] = np.nan
    return History(
        names, grid.span.start, step, table[:, 0], table[:, 1], table[:, 2], table[:, 3:-1], table[:, -1]
    )


class _Sums:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._numbers: dict[str, int] = {}
        self._wanted: set[str] = set()
        self._table = np.zeros((0, 5 + len(_AGES), grid.windows))
        self._ended = np.zeros((2, len(_LENGTHS)))
        """The amounts of the jobs that are over, and their work, by run time."""
        self._open: list[tuple[Indices, Indices, Vector, Vector, Vector]] = []

    def number(self, names: Sequence[str], *, wanted: bool = True) -> Indices:
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        self._wanted.update(names if wanted else ())
        self._table = np.pad(self._table, ((0, len(self._numbers) - len(self._table)), (0, 0), (0, 0)))
        return np.array(numbers, dtype=np.intp)

    def add(self, runs: Runs, matcher: Matcher | None) -> None:
        jobs, (first, cut), step = runs.jobs, *self._grid
        # Unlike `runs.asking`, this does not look at how a wait ended.
        lost = jobs.flags("blocked") | (jobs.among("state", LEFT) & ~jobs.has("end"))
        counts = runs.is_job & (runs.width > 0) & (runs.eligible < cut) & (runs.started | ~lost)
        if not counts.any():
            return
        whose, width = self._streams(jobs.where(counts), matcher), runs.width[counts]
        since, start, gone = (
            np.minimum(at[counts], cut + 1) for at in (runs.eligible, runs.start, runs.gone)
        )
        self._table[:, 0] += self._mean(whose, width, start, gone)
        self._table[:, 1] += self._mean(whose, width, since, np.minimum(start, gone))
        for row, age in enumerate(_AGES, 4):
            self._table[:, row] += self._mean(whose, width, start + age, gone)
        edges = (np.floor((since - first) / step), np.ceil((gone - first) / step) - 1)
        self._table[:, -1] += self._mean(whose, width, *(first + step * edge for edge in edges))
        new, column = since >= first, np.maximum(edges[0], 0).astype(np.intp)
        over = (start <= cut) & (gone <= cut)
        ran = np.where(over, runs.seconds[counts], np.maximum(cut - start, 0.0))
        np.add.at(self._table[:, 3], (whose[new], column[new]), width[new])
        np.add.at(self._table[:, 2], (whose, column), width * ran * (new & over) / HOUR)
        bins = np.searchsorted(_LENGTHS, ran[over], side="right") - 1
        self._ended += [total_by(bins, amount[over], len(_LENGTHS)) for amount in (width, width * ran)]
        rest = new & ~over & ((gone > cut) | (gone - since > HOUR))
        self._open.append((whose[rest], column[rest], width[rest], ran[rest], runs.limit[counts][rest]))

    def finish(self) -> tuple[tuple[str, ...], Vector]:
        """A job that is not over is taken to run as long as those did that got as far, within its limit."""
        amount, work = np.cumsum(self._ended[:, ::-1], axis=1)[:, ::-1]
        usual = work / np.where(amount > 0, amount, math.inf)
        for whose, column, width, ran, limit in self._open:
            guess = np.minimum(usual[np.searchsorted(_LENGTHS, ran, side="right") - 1], limit)
            np.add.at(self._table[:, 2], (whose, column), width * np.maximum(guess, ran) / HOUR)
        names = [name for name, n in self._numbers.items() if name in self._wanted or self._table[n].any()]
        names = names if self._wanted else sorted(names)
        table = np.maximum(self._table[[self._numbers[name] for name in names]].round(9), 0.0)
        if self._wanted or len(names) <= MOST_ACCOUNTS:
            return tuple(names), table
        order = np.argsort(-table[:, :2].sum(axis=(1, 2)), kind="stable")
        large, small = np.sort(order[: MOST_ACCOUNTS - 1]), order[MOST_ACCOUNTS - 1 :]
        return (*(names[n] for n in large), "(others)"), np.vstack(
            [table[large], table[None, small].sum(axis=1)]
        )

    def _streams(self, jobs: JobTable, matcher: Matcher | None) -> Indices:
        if matcher:
            return self.number([*matcher.domains, UNASSIGNED], wanted=False)[domains_of(jobs.arrow, matcher)]
        groups = grouped(jobs.arrow, "account")
        return self.number([name or "(none)" for (name,) in groups.tuples()], wanted=False)[groups.of_row]

    def _mean(self, whose: Indices, width: Vector, since: Vector, until: Vector) -> Vector:
        flow = Flow.empty(self._grid, len(self._table))
        flow.add_running(whose, width, since, until)
        return vector(flow.hours * HOUR / self._grid.length)
