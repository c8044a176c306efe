"""Reports on request, made one at a time, and those that the daemon kept."""

import json
import threading
from dataclasses import asdict, replace
from zoneinfo import ZoneInfo

from fairsteer.model.text import listed
from fairsteer.model.times import DAY, iso
from fairsteer.publish.making import Request, make_report
from fairsteer.publish.metering import configured_energy
from fairsteer.reports.model import Report
from fairsteer.reports.render import ReportFormat, render
from fairsteer.service.sources import Sources, time_range
from fairsteer.store.reports import WHOLE, Kept, ReportStore
from fairsteer.web import schema
from fairsteer.web.centre import Centre
from fairsteer.web.memo import Memo
from fairsteer.web.refusals import Refusal, unavailable

KEPT_FOR = 60
"""Seconds, at most."""
_MARGIN = 366 * DAY
_MOST_WAITING = 4
"""Each holds a thread and a connection, which the other pages need too."""


class Reporting:
    def __init__(self, centre: Centre) -> None:
        self._centre = centre
        self._reports, self._files = Memo[Report](8), Memo[bytes](8)
        self._energy = Memo[schema.Energy]()
        self._places = threading.BoundedSemaphore(_MOST_WAITING)

    def report(self, cluster: str | None, asked: Request) -> Report:
        request = replace(asked, hide_users=self._centre.hide_users, replay=False)
        sources = self._centre.sources(cluster)
        return self._reports.get((cluster, request), self._version(), lambda: make_report(sources, request))

    def file(self, cluster: str | None, asked: Request, format: ReportFormat) -> bytes:
        def make() -> bytes:
            _check_range(self._centre.sources(cluster), asked, self._centre.now())
            return render(self.report(cluster, asked), format).content

        if not self._places.acquire(blocking=False):
            raise unavailable("several reports are being made already")
        try:
            return self._files.get((cluster, asked, format), self._version(), make)
        finally:
            self._places.release()

    def energy(self) -> schema.Energy:
        if not self._centre.has_energy:
            return schema.Energy()
        return self._energy.get(None, self._centre.now() // KEPT_FOR, self._latest_energy)

    def _latest_energy(self) -> schema.Energy:
        sources = self._centre.sources(None)
        with sources.one_view():
            timeline = sources.timeline
            as_of = sources.as_of(None, timeline.zone)
            if not as_of.moment:
                return schema.Energy()
            span = timeline.term_at(as_of.moment - 1).span
            energy, warnings = configured_energy(sources, span, as_of)
        moments = {"at": as_of.moment, "period_start": span.start, "period_end": span.end}
        data = asdict(energy) if energy else {"domains": []}
        data["domains"].sort(key=lambda domain: -domain["kwh"])
        data |= {key: iso(moment, timeline.zone) for key, moment in moments.items()}
        return schema.Energy(**data, timezone=timeline.zone.key, warnings=warnings)

    def _version(self) -> tuple[int | None, ...]:
        revisions = (store.jobs.marks().revision for store in self._centre.stores().values())
        return (self._centre.now() // KEPT_FOR, *revisions)

    def _shelf(self, cluster: str | None) -> ReportStore:
        names = [self._centre.store(cluster).cluster] if cluster else list(self._centre.stores())
        return ReportStore(self._centre.database, names)

    def kept(self, cluster: str | None) -> schema.KeptReports:
        shelf = self._shelf(cluster)
        reports, contents = shelf.kept(), shelf.contents()
        return schema.KeptReports(
            reports=[_listing(kept, contents.get(kept.id, [])) for kept in reports[::-1]]
        )

    def kept_file(self, number: int, domain: str | None, format: ReportFormat) -> tuple[str, bytes]:
        """With its name."""
        shelf = self._shelf(None)
        if (kept := shelf.get(number)) is None:
            raise Refusal(404, f"no report {number} is kept", "take an `id` from the list of reports", "id")
        files = shelf.files(number, domain or WHOLE)
        if not files:
            raise Refusal(404, f"report {number} has no file for {domain!r}", "leave `domain` out", "domain")
        if format not in files:
            problem = f"report {number} was not kept as {format}"
            raise Refusal(404, problem, f"ask for one of {listed(sorted(files), 6)}", "format")
        if self._centre.hide_users and not _hides_users(shelf.files(number) if domain else files):
            fix = "make a new one for the same range, which will hide them"
            raise Refusal(403, f"report {number} may name users, and this dashboard hides them", fix)
        return kept.name, files[format]


def _check_range(sources: Sources, asked: Request, now: int) -> None:
    """Decades of empty periods, from a slip in a year, would hold up everybody's reports for minutes."""
    timeline, extents = sources.timeline, [store.jobs.extent() for store in sources.pool.stores]
    known = [moment for extent in extents if extent for moment in extent] or [now]
    first, last = time_range(asked.start, asked.end, timeline.zone)
    if first is not None and first < timeline.term_at(min(known)).span.start - _MARGIN:
        problem = (
            f"`from` is over a year before the data, which starts on {iso(min(known), timeline.zone)[:10]}"
        )
        raise Refusal(400, problem, "give a later date, or leave it out for the data's start", "from")
    if last is not None and last > timeline.term_at(max(*known, now)).span.end + _MARGIN:
        problem = "`to` is over a year past the end of the current period"
        raise Refusal(400, problem, "give an earlier date, or leave it out for the data's end", "to")


def _hides_users(files: dict[str, bytes]) -> bool:
    return "json" in files and bool(json.loads(files["json"])["origin"]["users_hidden"])


def _listing(kept: Kept, files: list[tuple[str, str]]) -> schema.KeptReport:
    fields = {key: value for key, value in kept._asdict().items() if key in schema.KeptReport.model_fields}
    for key in ("period_start", "period_end", "made_at"):
        fields[key] = iso(fields[key], ZoneInfo(kept.timezone))
    formats = sorted(format for domain, format in files if domain == WHOLE)
    return schema.KeptReport(**fields, formats=formats, domains=sorted({d for d, _ in files} - {WHOLE}))
