"""Hours by account, domain or user."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs, total_by
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.times import Span
from fairsteer.policy.matching import Matcher
from fairsteer.reports.books import Records
from fairsteer.reports.quality import data_warnings

Grouping = Literal["account", "domain", "user"]


@dataclass(frozen=True)
class UsageRow:
    name: str
    jobs: int
    hours: float


@dataclass(frozen=True)
class Usage:
    rows: list[UsageRow]
    """Most hours first."""
    warnings: list[str]

    @property
    def jobs(self) -> int:
        return sum(row.jobs for row in self.rows)

    @property
    def hours(self) -> float:
        return sum(row.hours for row in self.rows)


def measure_usage(
    records: Records, meter: Meter, span: Span, as_of: AsOf, by: Grouping, matcher: Matcher | None = None
) -> Usage:
    """`matcher` is needed to group by domain, and then every domain has a row."""
    runs = Runs.of(records.overlapping(span), meter, as_of)
    present = np.flatnonzero(runs.present(span))
    jobs = [runs.jobs[index] for index in present.tolist()]
    if by == "domain" and matcher:
        names, listed = [matcher.name(job.account) for job in jobs], matcher.domains
    else:
        names, listed = [job.user if by == "user" else job.account for job in jobs], []
    codes = {name: code for code, name in enumerate(dict.fromkeys([*listed, *names]))}
    groups = np.array([codes[name] for name in names], dtype=np.intp)
    hours = total_by(groups, runs.hours(span)[present], len(codes))
    counts = total_by(
        groups, np.array([job.state != RESERVATION for job in jobs], dtype=np.bool_), len(codes)
    )
    rows = [UsageRow(name, int(counts[code]), round(float(hours[code]), 9)) for name, code in codes.items()]
    return Usage(sorted(rows, key=lambda row: (-row.hours, row.name)), list(data_warnings(runs, meter, span)))
