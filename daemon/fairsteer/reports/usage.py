"""Hours by account, domain or user."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs
from fairsteer.model.jobs import RESERVATION, JobKey, Resource
from fairsteer.model.text import hours_of, show_hours
from fairsteer.model.times import Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.books import Records
from fairsteer.reports.quality import data_warnings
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


def measure_usage(
    records: Records, meter: Meter, span: Span, as_of: AsOf, by: Grouping, matcher: Matcher | None = None
) -> Usage:
    """`matcher` is needed to group by domain, and then every domain has a row."""
    return _added_up(records, [(span, meter, matcher)], as_of, by)


def usage_under(timeline: Timeline, records: Records, span: Span, as_of: AsOf, by: Grouping) -> Usage:
    """Each stretch of time follows the policy that held then. The last one says what is counted."""
    extent = records.extent()
    # Policies that had been replaced before the first job have no say, and their domains no row.
    start = max(span.start, min(extent.start, span.end - 1)) if extent else span.start
    policies = timeline.stretches(Span(start, span.end))
    resource, tree = policies[-1][1].resource, records.tree()
    parts = [(part, replace(Meter.of(p), resource=resource), Matcher(p, tree)) for part, p in policies]
    return _added_up(records, parts, as_of, by)


def _added_up(
    records: Records, parts: Sequence[tuple[Span, Meter, Matcher | None]], as_of: AsOf, by: Grouping
) -> Usage:
    hours: dict[str, float] = defaultdict(float)
    counted: set[tuple[str, JobKey]] = set()
    warnings: list[str] = []
    for span, meter, matcher in parts:
        runs = Runs.of(records.overlapping(span), meter, as_of)
        present = np.flatnonzero(runs.present(span))
        domains = matcher if by == "domain" else None
        for name in domains.domains if domains else ():
            hours[name] += 0.0
        for index, used in zip(present.tolist(), runs.hours(span)[present].tolist(), strict=True):
            job = runs.jobs[index]
            name = domains.name(job.account) if domains else job.user if by == "user" else job.account
            hours[name] += used
            if job.state != RESERVATION:
                counted.add((name, job.key))
        warnings += data_warnings(runs, meter, span)
    jobs = Counter(name for name, _ in counted)
    rows = [UsageRow(name, jobs[name], round(used, 9)) for name, used in hours.items()]
    rows.sort(key=lambda row: (-row.hours, row.name))
    return Usage(parts[-1][1].resource, rows, len({key for _, key in counted}), list(dict.fromkeys(warnings)))


def usage_text(usage: Usage, by: Grouping) -> str:
    total = usage.hours
    cells = [
        (row.name or "(none)", f"{row.jobs:,}", show_hours(row.hours), percent(row.hours / (total or 1)))
        for row in [*usage.rows, UsageRow("Total", usage.jobs, total)]
    ]
    return text_table([by.capitalize(), "Jobs", hours_of(usage.resource), "Share"], cells)
