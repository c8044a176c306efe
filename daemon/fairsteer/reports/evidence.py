"""The periods of a report that advice may rest on, and each domain's record in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY
from fairsteer.reports.model import PeriodReport, Report
from fairsteer.reports.wording import show_range

MOST_PERIODS = 6
_LONG = 28 * DAY
"""So much of one period is no longer a matter of a few days."""
_NEARLY_ALL = 0.9
_THIN = 0.5
"""A period with less than this part of the usual hours a day lacks records, or saw an outage."""
_UNUSED = {3: 0.8, 2: 0.65}
"""A share is unused if, in so many periods running, demand is at most this part of the target."""


def epoch(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp())


def running(holds: NDArray[np.bool_]) -> int:
    """For how many of the latest periods in a row."""
    return len(list(takewhile(bool, holds[::-1])))


@dataclass(frozen=True)
class Record:
    """Of one domain, or all within one. For each period, as parts of the hours delivered in it."""

    name: str
    target: Vector
    demand: Vector
    delivered: Vector
    scheduling_gap: Vector


@dataclass(frozen=True)
class Evidence:
    periods: list[PeriodReport]
    """Oldest first. There may be none."""
    present: PeriodReport
    """The report's last, whose targets are the ones to decide about."""
    present_seconds: int
    """How much of it the data cover."""

    @property
    def notable(self) -> float:
        """The least gap worth a word: a point, or among many domains a quarter of a mean share."""
        return min(0.01, 0.25 / len(self.present.domains))

    @property
    def present_part(self) -> float:
        return self.present_seconds / _length(self.present)

    @cached_property
    def hours(self) -> Vector:
        return vector([period.delivered_hours for period in self.periods])

    @cached_property
    def other_targets(self) -> list[bool]:
        """For each period, whether the policy gave other targets then."""
        return [_had_other_targets(period, self.present) for period in self.periods]

    @cached_property
    def _table(self) -> dict[str, Vector]:
        table = {domain.name: np.zeros((4, len(self.periods))) for domain in self.present.domains}
        now = {domain.name: domain.target_share for domain in self.present.domains}
        for place, (period, other) in enumerate(zip(self.periods, self.other_targets, strict=True)):
            for d in (domain for domain in period.domains if domain.name in now):
                target, asked = (
                    now[d.name] if other else d.target_share,
                    d.demand_hours / period.delivered_hours,
                )
                table[d.name][:, place] = (target, asked, d.delivered_share, d.scheduling_gap)
        return table

    def record(self, name: str) -> Record:
        """Where a period had other targets, the present one stands in, as that is the one in question."""
        if name in self._table:
            return Record(name, *self._table[name])
        return Record(name, *np.sum([v for n, v in self._table.items() if n.startswith(f"{name}/")], axis=0))

    def lately(self, name: str) -> float:
        """Its demand so far in an open period, once a quarter of that is over. Before then, 0."""
        if self.present_part < 0.25 or not self.present.delivered_hours:
            return 0.0
        mine = (d.demand_hours for d in self.present.domains if f"{d.name}/".startswith(f"{name}/"))
        return sum(mine) / self.present.delivered_hours

    def unused_for(self, record: Record) -> int:
        """For how many periods running it has left its share unused. 0 if that is no pattern, or is over."""
        for least, part in _UNUSED.items():
            count = running(record.demand <= part * record.target)
            if count >= least and self.mean(record.target - record.demand, count) >= self.notable:
                return count if self.lately(record.name) < record.target[-1] else 0
        return 0

    def mean(self, shares: Vector, count: int = MOST_PERIODS) -> float:
        """Over the latest periods, each by its hours."""
        return float(np.average(shares[-count:], weights=self.hours[-count:]))

    def in_hours(self, shares: Vector, count: int = MOST_PERIODS) -> float:
        return float(shares[-count:] @ self.hours[-count:])

    def dates(self, count: int = MOST_PERIODS) -> str:
        periods = self.periods[-count:]
        return show_range(periods[0].start, periods[-1].end)


def evidence_of(report: Report) -> Evidence | None:
    """None for a report without a period that has begun."""
    begun = [period for period in report.periods if _covered(period, report) > 0]
    if not begun:
        return None
    present, names = begun[-1], {domain.name for domain in begun[-1].domains}
    alike = takewhile(
        lambda period: period.resource == present.resource and names <= {d.name for d in period.domains},
        reversed([*report.earlier, *begun]),
    )
    whole = [period for period in alike if period.delivered_hours and _is_enough(period, report)]
    return Evidence(_without_thin(whole, report)[:MOST_PERIODS][::-1], present, _covered(present, report))


def _length(period: PeriodReport) -> int:
    return epoch(period.end) - epoch(period.start)


def _covered(period: PeriodReport, report: Report) -> int:
    starts = filter(None, (period.measured_from, report.origin.data_from))
    ends = filter(None, (period.measured_to, report.origin.data_to))
    return min(map(epoch, ends)) - max(map(epoch, starts))


def _is_enough(period: PeriodReport, report: Report) -> bool:
    seconds, length = _covered(period, report), _length(period)
    return seconds >= min(_NEARLY_ALL * length, max(_LONG, length / 2))


def _without_thin(periods: Sequence[PeriodReport], report: Report) -> list[PeriodReport]:
    """A dump holds long jobs from well before its start, so dates alone do not show what it covers."""
    rates = [(p.delivered_hours + p.unassigned_hours) / _covered(p, report) for p in periods]
    usual = median_high(rates[: 2 * MOST_PERIODS] or [0.0])
    return [period for period, rate in zip(periods, rates, strict=True) if rate >= _THIN * usual]


def _had_other_targets(period: PeriodReport, present: PeriodReport) -> bool:
    """Past usage, carry-over and a month's length move targets too, but by the same decision."""

    def decided(of: PeriodReport) -> object:
        return [(t.name, t.given, t.parts.get("investment"), t.parts.get("priority")) for t in of.targets]

    then = {target.name: target for target in period.targets}
    moved = any(abs(then[t.name].share - t.share) > 1e-6 for t in present.targets)
    automatic = any(t.carried or t.basis != "share" for t in (*period.targets, *present.targets))
    return moved and not (
        automatic and period.policy == present.policy and decided(period) == decided(present)
    )
