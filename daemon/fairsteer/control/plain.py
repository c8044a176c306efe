"""Counts a volume's plain records without unpacking them.

A plain record that lies wholly within a stretch adds its size times its run time to both hours and demand.
The few that cross an edge are given back, to be counted as any record is.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from fairsteer.control.deviation import domains_of
from fairsteer.control.flow import Flow, Grid
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf
from fairsteer.control.tally import LABELS, LOOKBACK, Seen, Tally, gpu_types_of
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span
from fairsteer.model.volume import Volume
from fairsteer.policy.matching import Matcher

AT_ONCE = 65_536
"""Few enough for the arrays to stay in the processor's cache."""


@dataclass(frozen=True)
class Plain:
    volume: Volume
    meter: Meter
    _domains: dict[Matcher, Indices] = field(default_factory=dict)
    """Of each owner."""

    @cached_property
    def in_scope(self) -> Mask:
        """Of each owner."""
        return self.meter.counts(self.volume.owners)

    @cached_property
    def amounts(self) -> Vector:
        """Of each form."""
        return self.meter.amounts(self.volume.forms)

    def tally(self, span: Span, as_of: AsOf) -> tuple[Tally, JobTable]:
        """Also gives the records that are not in it. It has no shapes of job, which only steering needs."""
        volume, cut = self.volume, min(span.end, as_of.moment)
        first, begins, ends = map(volume.ended_by, (span.start - LOOKBACK - 1, span.start, span.end))
        over = volume.ended_by(cut)
        eligible = volume.eligible
        crossing = eligible[begins:] < span.start
        crossing[max(over - begins, 0) :] |= eligible[max(over, begins) :] < cut
        crossing[ends - begins :] = eligible[ends:] < span.end
        whole = np.concatenate([np.ones(begins - first, np.bool_), ~crossing[: ends - begins]])
        rows, count = slice(first, ends), len(volume.owners)
        owner, form = (volume.column(name, rows).astype(np.intp) for name in ("owner", "form"))
        known = np.bincount(owner, minlength=count)
        if not self.in_scope.all():
            whole &= self.in_scope[owner]
        amount = self.amounts[form] * whole
        counting, elapsed = amount > 0, volume.column("elapsed", rows)
        past, inside = slice(max(over - first, 0)), slice(begins - first, None)
        delivered = slice(begins - first, past.stop)
        hours = np.bincount(owner[delivered], amount[delivered] * elapsed[delivered], count) / HOUR
        ended = np.bincount(owner[past], counting[past], count)
        seconds = np.bincount(owner[past], counting[past] * elapsed[past], count)
        ran = np.bincount(form[inside], whole[inside], len(volume.forms))
        waited = np.count_nonzero(counting[inside] & (volume.column("waited", slice(begins, ends)) > 0))
        kept = (known > 0) & self.in_scope
        owners = volume.owners.arrow.select(["user", *LABELS]).filter(pa.array(kept))
        sums = (vector(column[kept]) for column in (hours, hours, ended, seconds))
        tally = Tally.of_sums(owners, list(sums), self._seen(known, ran, int(waited)))
        return tally, volume.take(begins + np.flatnonzero(crossing))

    def _seen(self, known: Indices, ran: Vector | Indices, waited: int) -> Seen:
        """From the records of each owner, and those of each form that ran wholly within the stretch."""
        forms = self.volume.forms
        counts = {
            "left_out": known[~self.in_scope].sum(),
            "in_scope": known[self.in_scope].sum(),
            "ran": ran.sum(),
            "charged": ran[self.amounts > 0].sum(),
            "counting": ran[self.amounts > 0].sum(),
            "with_gpus": ran[forms.numbers("gpus") > 0].sum(),
            "with_shards": ran[forms.numbers("shards") > 0].sum(),
            "waited": waited,
        }
        return Seen(
            Counter({name: int(n) for name, n in counts.items()}), gpu_types=gpu_types_of(forms, ran > 0)
        )

    def domains(self, matcher: Matcher) -> Indices:
        """Of each owner."""
        if matcher not in self._domains:
            self._domains[matcher] = domains_of(self.volume.owners.arrow, matcher)
        return self._domains[matcher]

    def flow(self, grid: Grid, matcher: Matcher) -> Flow:
        flow = Flow.empty(grid, matcher.unassigned + 1)
        volume, domain, (start, end) = self.volume, self.domains(matcher), grid.span
        first = volume.ended_by(start)
        rows = first + np.flatnonzero(volume.eligible[first:] < end)
        for at in (rows[begin : begin + AT_ONCE] for begin in range(0, len(rows), AT_ONCE)):
            amount = self.amounts.take(volume.column("form", at))
            if not self.in_scope.all():
                amount *= self.in_scope.take(volume.column("owner", at))
            counting = np.flatnonzero(amount)
            at, amount = at[counting], amount[counting]
            whose = domain.take(volume.column("owner", at))
            stop, lasted, waited = (vector(volume.column(name, at)) for name in ("end", "lasted", "waited"))
            began = stop - lasted
            flow.add_running(whose, amount * volume.column("elapsed", at) / lasted, began, stop)
            flow.add_waiting(whose, amount, began - waited, began)
            within = (began >= start) & (began < end)
            flow.add_waits(whose[within], waited[within])
        return flow
