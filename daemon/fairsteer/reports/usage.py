"""Hours by account, domain or user."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fairsteer.control.deviation import domains_of
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs, total_by
from fairsteer.control.tally import Seen
from fairsteer.model.grouping import grouped
from fairsteer.model.jobs import Resource
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.text import hours_of, show_hours
from fairsteer.model.times import Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.quality import about_cluster, data_warnings, gap_warnings
from fairsteer.reports.records import Records, extent_of
from fairsteer.reports.tables import percent, text_table

Grouping = Literal["account", "domain", "user"]


@dataclass(frozen=True)
class UsageRow:
    name: str
    jobs: int
    hours: float


@dataclass(frozen=True)
class Usage:
    resource: Resource
    rows: list[UsageRow]
    """Most hours first."""
    jobs: int
    """A job whose account changed domain while it ran is in two rows, and here once."""
    warnings: list[str]

    @property
    def hours(self) -> float:
        return round(float(sum(row.hours for row in self.rows)), 9)


@dataclass
class _Part:
    """A stretch of time on one cluster, under one set of rules."""

    span: Span
    meter: Meter
    matcher: Matcher | None = None
    """Given when rows are domains."""
    seen: Seen = field(default_factory=Seen)


def measure_usage(clusters: Sequence[Records], meter: Meter, span: Span, as_of: AsOf, by: Grouping) -> Usage:
    """By account or by user."""
    return _Sums(meter.resource, as_of, by).over(clusters, span, lambda _: [_Part(span, meter)])


def usage_under(
    timeline: Timeline, clusters: Sequence[Records], span: Span, as_of: AsOf, by: Grouping
) -> Usage:
    """Each stretch of time follows the policy that held then. The last one says what is counted."""
    extent = extent_of(clusters)
    # Policies that had been replaced before the first job have no say, and their domains no row.
    start = max(span.start, min(extent.start, span.end - 1)) if extent else span.start
    policies = timeline.stretches(Span(start, span.end))
    sums = _Sums(policies[-1][1].resource, as_of, by)
    for _, policy in policies if by == "domain" else ():
        sums.number(list(policy.leaves()), shown=True)

    def parts(records: Records) -> list[_Part]:
        tree = records.tree() if by == "domain" else None
        return [
            _Part(
                part, Meter.of(p, records.cluster, sums.resource), None if tree is None else Matcher(p, tree)
            )
            for part, p in policies
        ]

    return sums.over(clusters, span, parts)


class _Sums:
    def __init__(self, resource: Resource, as_of: AsOf, by: Grouping) -> None:
        self.resource, self._as_of, self._by = resource, as_of, by
        self._numbers: dict[str, int] = {}
        self._hours: dict[int, float] = defaultdict(float)
        self._jobs, self._all_jobs = Counter[int](), 0

    def number(self, names: Sequence[str], shown: bool = False) -> NDArray[np.intp]:
        numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        self._hours.update({number: self._hours[number] for number in numbers if shown})
        return np.array(numbers, dtype=np.intp)

    def over(
        self, clusters: Sequence[Records], span: Span, parts_of: Callable[[Records], list[_Part]]
    ) -> Usage:
        warnings = list(gap_warnings(clusters, span))
        for records in clusters:
            parts = parts_of(records)
            reservations = records.reservations() if any(p.meter.reservations for p in parts) else NO_JOBS
            for jobs in records.overlapping(span):
                self._add(jobs, parts, reservations)
            said = (warning for part in parts for warning in data_warnings(part.seen, part.meter))
            warnings += about_cluster(records.cluster if clusters[1:] else "", said)
        names = list(self._numbers)
        rows = [UsageRow(names[n], self._jobs[n], round(used, 9)) for n, used in self._hours.items()]
        rows.sort(key=lambda row: (-row.hours, row.name))
        return Usage(self.resource, rows, self._all_jobs, list(dict.fromkeys(warnings)))

    def _add(self, jobs: JobTable, parts: Sequence[_Part], reservations: JobTable) -> None:
        counted_under: list[NDArray[np.intp]] = []
        for part in parts:
            runs = Runs.of(jobs, part.meter, self._as_of, reservations)
            part.seen += Seen.of(runs, part.span)
            present, rows = runs.present(part.span), self._rows(runs.jobs, part.matcher)
            hours = total_by(rows, runs.hours(part.span), len(self._numbers))
            for number in np.unique(rows[present]).tolist():
                self._hours[number] += float(hours[number])
            under = np.full(len(jobs), -1, dtype=np.intp)
            under[runs.in_scope] = np.where(present & runs.is_job, rows, -1)
            first_time = np.logical_and.reduce([under >= 0, *(under != other for other in counted_under)])
            numbers, counts = np.unique(under[first_time], return_counts=True)
            self._jobs.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
            counted_under.append(under)
        self._all_jobs += int((np.max(counted_under, axis=0) >= 0).sum())

    def _rows(self, jobs: JobTable, matcher: Matcher | None) -> NDArray[np.intp]:
        if matcher:
            return self.number([*matcher.domains, UNASSIGNED])[domains_of(jobs.arrow, matcher)]
        groups = grouped(jobs.arrow, self._by)
        return self.number(groups.keys[self._by].to_pylist())[groups.of_row]


def usage_text(usage: Usage, by: Grouping) -> str:
    total = usage.hours
    cells = [
        (row.name or "(none)", f"{row.jobs:,}", show_hours(row.hours), percent(row.hours / (total or 1)))
        for row in [*usage.rows, UsageRow("Total", usage.jobs, total)]
    ]
    return text_table([by.capitalize(), "Jobs", hours_of(usage.resource), "Share"], cells)
