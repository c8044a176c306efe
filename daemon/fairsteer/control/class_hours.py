"""Each domain's hours by the class that its jobs turned out to be. Only reports need them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairsteer.control.deviation import domains_of
from fairsteer.control.outcomes import UNKNOWN, classes_if_ended, classes_of, has_failed
from fairsteer.control.plain import AT_ONCE, Plain
from fairsteer.control.runs import Runs, total_by
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.settings.advisers.classify import Labels

COLUMNS = UNKNOWN + 2
"""One for each class, one for `UNKNOWN`, and last the hours of failed jobs, which are among the others."""
_KINDS = 2 * (UNKNOWN + 1)
"""Each class, failed or not."""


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
        kind = _kinds(classes_of(runs.jobs, self.labels, runs.seconds), has_failed(runs.jobs, self.labels))
        cell = domains_of(runs.jobs.arrow, self.matcher) * _KINDS + kind
        return _table(total_by(cell, runs.hours(self.span), self._cells))

    def of_plain(self, plain: Plain) -> tuple[Vector, JobTable]:
        """Also gives the records that cross an edge of the span, which are not in the table."""
        volume, (start, end) = plain.volume, self.span
        first, last = volume.ended_by(start), volume.ended_by(end)
        early, late = volume.eligible[first:last] < start, volume.eligible[last:] < end
        shorter, longer = sorted((self.labels.short, self.labels.failed_within))
        kinds, amounts = (
            self._kinds_of_forms(volume.forms, (shorter, longer, longer + 1)),
            plain.amounts / HOUR,
        )
        # Owners out of scope add to cells that are then cut off.
        bases = np.where(plain.in_scope, plain.domains(self.matcher) * _KINDS, self._cells)
        sums = np.zeros(self._cells + _KINDS)
        for begin in range(first, last, AT_ONCE):
            rows = slice(begin, min(begin + AT_ONCE, last))
            form, ran = volume.column("form", rows).astype(np.intp), volume.column("elapsed", rows)
            hours = amounts.take(form) * ran
            hours[early[begin - first :][:AT_ONCE]] = 0
            length = (ran > shorter).view(np.int8) + (ran > longer).view(np.int8)
            cell = bases.take(volume.column("owner", rows)) + kinds.take(3 * form + length)
            sums += total_by(cell, hours, len(sums))
        crossing = np.append(first + np.flatnonzero(early), last + np.flatnonzero(late))
        return _table(sums[: self._cells]), volume.take(crossing)

    def _kinds_of_forms(self, forms: JobTable, lengths: Sequence[int]) -> Indices:
        """For each form in turn, the kind of a job of each length."""
        failed = has_failed(forms, self.labels)
        each = [
            _kinds(classes_if_ended(forms, self.labels, np.full(len(forms), ran)), failed) for ran in lengths
        ]
        return np.stack(each, axis=1).ravel()

    @property
    def _cells(self) -> int:
        return (self.matcher.unassigned + 1) * _KINDS


def _kinds(job_class: Indices, failed: Mask) -> Indices:
    return 2 * job_class + failed


def _table(cells: Vector) -> Vector:
    hours = cells.reshape(-1, UNKNOWN + 1, 2)
    return np.column_stack([hours.sum(axis=2), hours[:, :, 1].sum(axis=1)])
