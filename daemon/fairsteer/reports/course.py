"""The range over time: shares, loans, cap hits and waits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.control.caps import fit_caps
from fairsteer.control.flow import Flow, Grid, quantile
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, MINUTE, Span, iso
from fairsteer.policy.targets import Targets, shares_of
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.model import Course, Step, Waits
from fairsteer.reports.report import clipped

_SHORT = (4 * HOUR, HOUR, 15 * MINUTE, 5 * MINUTE, MINUTE, 10, 1)
_LONG = (4 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY)
_LEAST_WINDOWS, _MOST_WINDOWS, _MOST_STEPS = 24, 5000, 200


class _Stretch(NamedTuple):
    """The measured part of one period."""

    place: int
    targets: Targets
    flow: Flow
    rows: list[int]
    """For each of the policy's domains, its place among all the range's."""

    @property
    def amounts(self) -> Vector:
        """Per hour of each window, which turns hours into a mean."""
        return vector(HOUR / np.diff(self.flow.grid.edges))


class Series(NamedTuple):
    """Domains by steps. NaN where there is no share or no target."""

    hours: Vector
    shares: Vector
    targets: Vector


@dataclass(frozen=True)
class Passage:
    """The flows of a range. Its vectors have an entry for each of `names`."""

    names: Sequence[str]
    window: int
    step: int
    stretches: Sequence[_Stretch]

    @classmethod
    def of(
        cls, books: Books, terms: Sequence[tuple[int, Term]], span: Span, names: Sequence[str]
    ) -> "Passage":
        """Each term comes with its place among the report's periods."""
        span = Span(span.start, max(span.start, min(span.end, books.as_of.moment)))
        window = next((short for short in _SHORT if span.seconds >= _LEAST_WINDOWS * short), 1)
        if span.seconds > _MOST_WINDOWS * window:
            window = next(long for long in _LONG if span.seconds <= _MOST_WINDOWS * long)
        steps = sorted(length for length in {*_SHORT, *_LONG} if length >= window)
        step = next((step for step in steps if span.seconds <= _MOST_STEPS * step), steps[-1])
        place, stretches = {name: row for row, name in enumerate(names)}, []
        for index, term in terms:
            part, targets = clipped(term.span, span), books.targets(term)
            if part.seconds > 0:
                # A domain that only empty periods have goes to a last row, which nobody reads.
                rows = [place.get(name, len(names)) for name in targets]
                stretches.append(_Stretch(index, targets, books.flow(term.policy, Grid(part, window)), rows))
        return cls(names, window, step, stretches)

    def _total(self, of: Callable[[_Stretch], Vector]) -> Vector:
        total = np.zeros(len(self.names) + 1)
        for stretch in self.stretches:
            total[stretch.rows] += of(stretch)
        return total[:-1]

    @cached_property
    def peak(self) -> float:
        """The most that was in use on average through one window."""
        return max((float((s.flow.hours.sum(axis=0) * s.amounts).max()) for s in self.stretches), default=0.0)

    def beyond_target(self, side: int) -> Vector:
        """The hours by which each domain was above its target, window by window. With -1, below."""

        def beyond(stretch: _Stretch) -> Vector:
            hours = stretch.flow.hours[:-1]
            gaps = hours - np.outer(shares_of(stretch.targets), hours.sum(axis=0))
            return vector(np.maximum(side * gaps, 0.0).sum(axis=1))

        return self._total(beyond)

    def cap_hits(self, capacity: float) -> tuple[Vector, Vector]:
        """The windows in which each domain asked for more than its cap, and all those in which it had one."""
        hits, windows = np.zeros((2, len(self.names) + 1))
        for (rows, bounds), alike in groupby(self.stretches, _bounds):
            asked = np.hstack([(s.flow.hours + s.flow.waiting_hours)[:-1] * s.amounts for s in alike]).T
            asked = asked[np.logical_or.accumulate(asked.any(axis=1))]
            # Nobody can use more than the whole cluster, so a cap that has opened fully is never hit.
            asked = np.minimum(asked / max(capacity, 1e-9), 1.0)
            hits[rows] += fit_caps(asked, *vector(bounds).T).hits.sum(axis=0)
            windows[rows] += len(asked)
        return hits[:-1], windows[:-1]

    def waits(self) -> Iterator[Waits]:
        bins = np.zeros((len(self.names) + 1, self.stretches[0].flow.waits.shape[1] if self.stretches else 1))
        for stretch in self.stretches:
            bins[stretch.rows] += stretch.flow.waits[:-1]
        waited, withdrawn = (
            self._total(lambda s: s.flow.waited[:-1]),
            self._total(lambda s: s.flow.withdrawn[:-1]),
        )
        for row, seconds, left in zip(bins, waited.tolist(), withdrawn.tolist(), strict=False):
            jobs = int(row.sum())
            mean = round(seconds / jobs, 3) if jobs else None
            yield Waits(jobs, quantile(row, 0.5), quantile(row, 0.95), mean, int(left))

    def course(
        self, zone: ZoneInfo, utilisation: Callable[[Span, float], float | None]
    ) -> tuple[Course, Series]:
        """`utilisation` is given each step, and the mean that was in use."""
        steps: list[Step] = []
        parts = [np.empty((3, len(self.names) + 1, 0))]
        for stretch in self.stretches:
            flow, target = stretch.flow, shares_of(stretch.targets)[:, np.newaxis]
            firsts = np.arange(0, flow.grid.windows, self.step // self.window)
            edges = [*flow.grid.edges[firsts].tolist(), flow.grid.span.end]
            hours, waiting = (
                np.add.reduceat(each, firsts, axis=1) for each in (flow.hours, flow.waiting_hours)
            )
            so_far = hours[:-1].cumsum(axis=1)
            shares = so_far / np.where(so_far.any(axis=0), so_far.sum(axis=0), np.nan)
            parts.append(part := np.full((3, len(self.names) + 1, len(firsts)), np.nan))
            part[0] = 0.0
            part[:, stretch.rows] = np.broadcast_arrays(hours[:-1], shares, target)
            v = known(np.square(shares - target).sum(axis=0), 12)
            means = (known(each.sum(axis=0) * HOUR / np.diff(edges), 6) for each in (hours, waiting))
            for start, end, error, used, asked in zip(edges, edges[1:], v, *means, strict=False):
                busy = utilisation(Span(start, end), used or 0.0)
                steps.append(
                    Step(
                        iso(start, zone),
                        iso(end, zone),
                        stretch.place,
                        error,
                        used or 0.0,
                        asked or 0.0,
                        busy,
                    )
                )
        return Course(self.window, self.step, steps), Series(*np.concatenate(parts, axis=2)[:, :-1])


def _bounds(stretch: _Stretch) -> tuple[list[int], list[tuple[float, float]]]:
    return stretch.rows, [(target.floor, target.ceiling) for target in stretch.targets.values()]


def known(values: Vector, digits: int) -> list[float | None]:
    """NaN becomes None."""
    return [None if value != value else value for value in (values.round(digits) + 0.0).tolist()]
