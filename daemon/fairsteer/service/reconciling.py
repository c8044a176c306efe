"""Sets each account's hours from the job records beside sreport's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.control.meter import Meter
from fairsteer.errors import InputError
from fairsteer.model.jobs import Resource
from fairsteer.model.jobtable import JobTable
from fairsteer.model.text import hours_of
from fairsteer.model.times import DAY, HOUR, MINUTE, Span, show_moment
from fairsteer.reports.records import extent_of
from fairsteer.reports.usage import measure_usage
from fairsteer.schedulers.slurm.sreport import Charge
from fairsteer.service.discrepancy import Cause, causes_in
from fairsteer.service.sources import Sources

_ROLLUP_TAKES = 10 * MINUTE
"""slurmdbd sums an hour once it has ended, which takes a while at a large site."""
_USUAL_RANGE = 7 * DAY
_NOISE = 0.5
"""In seconds, which sreport has only whole."""


@dataclass(frozen=True)
class Comparison:
    """One account, in seconds."""

    name: str
    ours: float
    sreport: float
    agrees: bool
    causes: list[Cause]


@dataclass(frozen=True)
class Reconciliation:
    span: Span
    rows: list[Comparison]
    """Those that differ come first, the furthest apart on top."""
    warnings: list[str]


def hour_of(moment: int, zone: ZoneInfo) -> int:
    local = datetime.fromtimestamp(moment, zone)
    return moment - local.minute * MINUTE - local.second


def _next_hour(moment: int, zone: ZoneInfo) -> int:
    return hour_of(moment + HOUR - 1, zone)


def _coverage(sources: Sources) -> tuple[Span | None, int | None]:
    """The time that the records span, and where polling began."""
    polled_from = None if sources.files else sources.one_store().jobs.marks().polled_from
    return extent_of(sources.records), polled_from


def _tables(sources: Sources, span: Span) -> Iterator[JobTable]:
    return (jobs for records in sources.records for jobs in records.overlapping(span))


class Reconciler:
    def __init__(self, sources: Sources, resource: Resource, now: int) -> None:
        self._sources, self._resource, self._zone = sources, resource, sources.zone
        self._as_of = sources.as_of(None, sources.zone)
        extent, polled_from = _coverage(sources)
        self._first = polled_from or (extent.start if extent else None)
        self._whole_from = polled_from
        if sources.files and extent:
            # sacct lists a long job whole, so a dump has records from before the time that it covers.
            ends = JobTable.joined(_tables(sources, extent)).numbers("end")
            self._whole_from = int(np.fmin.reduce(ends, initial=extent.end))
        self._rolled_up = hour_of(min(now - _ROLLUP_TAKES, self._as_of.moment), self._zone)

    def choose_range(self, start: int | None, end: int | None) -> Span:
        """Whole hours, as sreport needs. By default, the last week that both sides should have."""
        last = self._rolled_up if end is None else _next_hour(end, self._zone)
        if start is None and self._first is not None:
            sure = _next_hour(self._whole_from or self._first, self._zone)
            start = max(last - _USUAL_RANGE, sure if sure < last else self._first)
        if start is None or hour_of(start, self._zone) >= last:
            raise InputError(
                "the records hold no whole hour in this range that sreport has summed; try again later, "
                "or give both --from and --to"
            )
        return Span(hour_of(start, self._zone), last)

    def compare(
        self, theirs: dict[str, Charge], span: Span, tolerance: float, *, all_ours: bool
    ) -> Reconciliation:
        """Without `all_ours`, an account that sreport does not list is left out."""
        ours, warnings = self._seconds(span)
        names = [name for name in ours | theirs if all_ours or name in theirs]
        pairs = {name: (ours.get(name, 0.0), theirs.get(name, Charge())) for name in names}
        pairs = {name: (mine, charge) for name, (mine, charge) in pairs.items() if mine or charge.seconds}
        if not pairs:
            when = f"{self._shown(span.start)} to {self._shown(span.end)}"
            raise InputError(
                f"neither side has any {hours_of(self._resource)} from {when}, so nothing can be compared; "
                "check the range, --cluster and --resource"
            )
        apart = {name: pair for name, pair in pairs.items() if not _agree(*pair, tolerance)}
        causes = self._causes(apart, span) if apart else {}
        rows = [
            Comparison(name, mine, charge.seconds, name not in apart, causes.get(name, []))
            for name, (mine, charge) in pairs.items()
        ]
        rows.sort(key=lambda r: (r.agrees, -(r.ours if r.agrees else abs(r.ours - r.sreport)), r.name))
        return Reconciliation(span, rows, warnings)

    def _seconds(self, span: Span) -> tuple[dict[str, float], list[str]]:
        usage = measure_usage(self._sources.records, Meter(self._resource), span, self._as_of, "account")
        return {row.name: round(row.hours * HOUR, 3) for row in usage.rows}, list(usage.warnings)

    def _causes(self, apart: dict[str, tuple[float, Charge]], span: Span) -> dict[str, list[Cause]]:
        jobs = JobTable.joined(
            part.where(part.among("account", apart)) for part in _tables(self._sources, span)
        )
        in_records = causes_in(jobs, self._resource, span)
        fresh = Span(max(span.start, self._rolled_up), span.end)
        unsummed = self._seconds(fresh)[0] if fresh.seconds > 0 else {}
        late = f"sreport may not have summed the time after {self._shown(fresh.start)}"
        userless = "sreport charges time to no user, as it does for an idle reservation"
        result = {}
        for name, (mine, charge) in apart.items():
            found = [
                *in_records.get(name, []),
                Cause("reservation", userless, charge.userless),
                Cause("not-rolled-up", late, sreport_less=unsummed.get(name, 0.0)),
                *self._gaps(span),
            ]
            fitting = [cause for cause in found if cause.fits(charge.seconds - mine)]
            result[name] = [c for n, c in enumerate(fitting) if all(c.kind != d.kind for d in fitting[:n])]
        return result

    def _gaps(self, span: Span) -> list[Cause]:
        if self._first is None:
            return [Cause("not-read", "there are no job records of this cluster", math.inf)]
        gaps = []
        if span.start < hour_of(self._first, self._zone):
            said = f"the job records begin only at {self._shown(self._first)}"
            gaps.append(Cause("before-records", said, math.inf))
        elif self._whole_from and span.start < hour_of(self._whole_from, self._zone):
            said = f"no record ends before {self._shown(self._whole_from)}, so earlier jobs may be missing"
            gaps.append(Cause("before-records", said, math.inf))
        if span.end > self._as_of.moment:
            said = f"the job records reach only to {self._shown(self._as_of.moment)}"
            gaps.append(Cause("not-read", said, math.inf))
        return gaps

    def _shown(self, moment: int) -> str:
        return show_moment(moment, self._zone)


def _agree(ours: float, theirs: Charge, tolerance: float) -> bool:
    return abs(ours - theirs.seconds) <= tolerance * max(ours, theirs.seconds) + theirs.rounding + _NOISE
