"""Each domain's hours by the class that its jobs turned out to be. Only reports need them."""

from dataclasses import dataclass

import numpy as np

from fairsteer.control.deviation import domains_of
from fairsteer.control.outcomes import UNKNOWN, classes_if_ended, classes_of, has_failed
from fairsteer.control.plain import Plain
from fairsteer.control.runs import Runs, total_by
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.settings.advisers.classify import Labels

COLUMNS = UNKNOWN + 2
"""One for each class, one for `UNKNOWN`, and last the hours of failed jobs, which are among the others."""


@dataclass(frozen=True)
class ClassMeter:
    """Its tables have a row for each domain and for `unassigned`, and add up."""

    labels: Labels
    matcher: Matcher
    span: Span
    """It ends no later than the moment at which everything is cut."""

    def nothing(self) -> Vector:
        return np.zeros((self.matcher.unassigned + 1, COLUMNS))

    def of_runs(self, runs: Runs) -> Vector:
        jobs, labels = runs.jobs, self.labels
        kinds = (classes_of(jobs, labels, runs.seconds), has_failed(jobs, labels))
        return self._table(domains_of(jobs.arrow, self.matcher), *kinds, runs.hours(self.span))

    def of_plain(self, plain: Plain) -> tuple[Vector, JobTable]:
        """Also gives the records that cross an edge of the span, which are not in the table."""
        volume, (start, end) = plain.volume, self.span
        first, last = volume.ended_by(start), volume.ended_by(end)
        began = volume.column("end", slice(first, None)).astype(np.int64)
        began -= volume.column("lasted", slice(first, None))
        crossing = np.append(began[: last - first] < start, began[last - first :] < end)
        owner, form, ran = (volume.column(name, slice(first, last)) for name in ("owner", "form", "elapsed"))
        owner, form = owner.astype(np.intp), form.astype(np.intp)
        hours = plain.amounts[form] * ran * (plain.in_scope[owner] & ~crossing[: last - first]) / HOUR
        kinds = (
            classes_if_ended(volume.forms, self.labels, form, ran),
            has_failed(volume.forms, self.labels)[form],
        )
        table = self._table(plain.domains(self.matcher)[owner], *kinds, hours)
        return table, volume.take(first + np.flatnonzero(crossing))

    def _table(self, domain: Indices, job_class: Indices, failed: Mask, hours: Vector) -> Vector:
        count = self.matcher.unassigned + 1
        table = total_by(domain * COLUMNS + job_class, hours, count * COLUMNS).reshape(count, COLUMNS)
        table[:, -1] = total_by(domain[failed], hours[failed], count)
        return table
