"""Energy and carbon, from stretches of steady power."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, Span

JOULES_PER_KWH = 3.6e6
_YEAR, _NEARLY_A_YEAR = 365 * DAY, 358 * DAY


@dataclass(frozen=True)
class Readings:
    """A quantity that holds from each edge to the next."""

    source: str
    edges: Vector
    values: Vector
    known: Mask
    """Which values were read, and not filled in."""
    warnings: tuple[str, ...] = ()

    @property
    def span(self) -> Span:
        return Span(int(self.edges[0]), int(self.edges[-1]))

    @cached_property
    def _sums(self) -> Vector:
        return vector(np.append(0.0, (self.values * np.diff(self.edges)).cumsum()))

    def integral(self, start: Vector, end: Vector) -> Vector:
        """Over the part of each stretch that the readings cover."""
        return vector(np.interp(end, self.edges, self._sums) - np.interp(start, self.edges, self._sums))

    def extended(self, start: Vector, end: Vector) -> Vector:
        """As `integral`, over all of each stretch. Outside their own time, readings of a year or more
        repeat every 365 days, and others count with their mean."""
        return self._up_to(end) - self._up_to(start)

    def _up_to(self, moments: Vector) -> Vector:
        (first, last), total = self.span, self._sums[-1]
        inside = np.clip(moments, first, last)
        within = np.interp(inside, self.edges, self._sums)
        if self.span.seconds < _NEARLY_A_YEAR:
            return vector(within + (moments - inside) * total / self.span.seconds)
        if self.span.seconds < _YEAR:
            edges, values = np.append(self.edges, first + _YEAR), np.append(self.values, self.values[-1])
            return replace(self, edges=edges, values=values)._up_to(moments)
        years, rest = np.divmod(moments - inside, _YEAR)
        base = np.where(moments < first, first, last - _YEAR)
        return vector(within + years * self.integral(base, base + _YEAR) + self.integral(base, base + rest))

    def doubts(self, span: Span) -> list[str]:
        """For readings that are `extended` to `span`."""
        if self.span.start <= span.start and span.end <= self.span.end:
            return list(self.warnings)
        first, last = (datetime.fromtimestamp(moment, UTC).date() for moment in self.span)
        used = "their mean" if self.span.seconds < _NEARLY_A_YEAR else "the same time of year"
        return [*self.warnings, f"{self.source} covers only {first} to {last}; at other times, {used} counts"]


class Draws(NamedTuple):
    """Columns with a place for each stretch."""

    start: Vector
    end: Vector
    watts: Vector

    def within(self, span: Span) -> "Draws":
        return Draws(np.clip(self.start, *span), np.clip(self.end, *span), self.watts)

    @property
    def kwh(self) -> Vector:
        return self.watts * (self.end - self.start) / JOULES_PER_KWH

    def kg(self, carbon: Readings) -> Vector:
        """Of CO2, from readings in grams per kWh."""
        return self.watts * carbon.extended(self.start, self.end) / JOULES_PER_KWH / 1000
