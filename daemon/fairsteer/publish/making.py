"""From a request to a whole report. The command, the daemon and the dashboard all come here."""

import shlex
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fairsteer.model.times import Span, iso, parse_duration, show_duration
from fairsteer.publish.metering import configured_energy
from fairsteer.publish.proposal import Wishes, advised
from fairsteer.publish.revisions import told_revisions, with_revisions
from fairsteer.reports.books import Books
from fairsteer.reports.classes import with_classes
from fairsteer.reports.energy import EnergySources, energy_of
from fairsteer.reports.foresight import OUTLOOK, Foresight, foresee
from fairsteer.reports.model import Energy, Origin, Report
from fairsteer.reports.privacy import find_domain, narrowed, without_users
from fairsteer.reports.report import report_span, within_what_is_kept
from fairsteer.reports.watch import Watch
from fairsteer.reports.whole import whole_report
from fairsteer.service.sources import Sources, time_range


@dataclass(frozen=True)
class Request:
    """A moment without an offset is by the policy's clock."""

    start: datetime | None = None
    end: datetime | None = None
    as_of: datetime | None = None
    capacity: float | None = None
    domain: str | None = None
    hide_users: bool = False
    replay: bool | None = None
    """Whether a proposal's effect is found by a replay. By default it is, where that is quick."""
    forecast: bool | None = None
    """Whether the outlook goes by forecasts. By default it does, where the daemon has fresh ones stored."""
    nodes_file: Path | None = None
    """For energy, with a `power` meter and the grid's `carbon`. By default, those of the configuration."""
    power: Path | None = None
    carbon: Path | None = None


def make_report(sources: Sources, request: Request) -> Report:
    with sources.one_view():
        timeline = sources.timeline
        first, last = time_range(request.start, request.end, timeline.zone)
        books = sources.books(sources.as_of(request.as_of, timeline.zone))
        span, dropped = within_what_is_kept(books, report_span(books, first, last), first)
        policies = [
            term.policy for term in (timeline.terms(span) if span else [timeline.term_at(books.as_of.moment)])
        ]
        names = [name for policy in policies for name in policy.leaves()]
        domain = None if request.domain is None else find_domain(request.domain, names)
        watch = None if sources.files or not span else Watch(sources.pool, _watched(span, books))
        capacity = request.capacity or (None if sources.resource else policies[-1].capacity)
        foresight = partial(_foresight, sources, books, request.forecast)
        report = whole_report(books, span, watch, capacity, load=not sources.resource, foresee=foresight)
        report = with_classes(report, books, span, sources.classify.labels)
        report = replace(report, timezone=sources.zone.key, origin=_origin(sources, request, books, report))
        report = report if sources.files else with_revisions(report, sources.pool, books, span)
        report = advised(report, sources, books, Wishes(request.replay, request.hide_users, domain is None))
        notes = [*sources.notes.warnings, *dropped, *(watch.gaps(timeline.zone) if watch else ())]
        if span:
            energy, doubts = _energy(sources, request, books, span)
            report, notes = replace(report, energy=energy), notes + doubts
        if request.hide_users:
            quoting_rows = set(map(str, sources.notes.rejected))
            notes = [note for note in notes if note not in quoting_rows]
            report = without_users(report, books.users())
    report = told_revisions(replace(report, warnings=notes + report.warnings))
    return narrowed(report, domain) if domain else report


def _energy(sources: Sources, request: Request, books: Books, span: Span) -> tuple[Energy | None, list[str]]:
    if not request.nodes_file:
        return configured_energy(sources, span, books.as_of)
    files = EnergySources.read(request.nodes_file, request.power, request.carbon, sources.zone)
    return energy_of(sources.records, sources.timeline, span, books.as_of, files)


def _foresight(sources: Sources, books: Books, wanted: bool | None, capacity: float) -> Foresight | None:
    stores = [] if sources.files or wanted is False else sources.pool.stores
    found = next(filter(None, (Foresight.stored(store.advice.get(OUTLOOK), books) for store in stores)), None)
    if (
        wanted
        and not (found and found.could_use and found.crowding)
        and not (found := foresee(books, capacity))
    ):
        sources.notes.warnings.append(
            "a forecast takes a day of records, so the outlook goes by the recent pace"
        )
    return found


def _watched(span: Span, books: Books) -> Span:
    """Only a stated moment cuts it: cycles that failed come after the last that the data bears witness to."""
    end = min(span.end, books.as_of.moment + 1) if books.as_of.stated else span.end
    return Span(span.start, max(span.start, end))


def _origin(sources: Sources, request: Request, books: Books, report: Report) -> Origin:
    zone, extent = sources.timeline.zone, books.extent
    return Origin(
        program=f"fairsteer {version('fairsteer')}",
        sources=[*map(str, sources.files)] or [sources.store_name],
        clusters=[records.cluster for records in sources.records if records.cluster],
        data_from=iso(extent.start, zone) if extent else None,
        data_to=iso(extent.end, zone) if extent else None,
        policies=list(dict.fromkeys(period.policy for period in report.periods)),
        command=_command(sources, request, report),
    )


def _command(sources: Sources, request: Request, report: Report) -> str:
    """A store grows, so its range is spelt out. So is the moment of the cut, while a daemon moves it on."""
    start, end, as_of = (
        moment.isoformat() if moment else None for moment in (request.start, request.end, request.as_of)
    )
    if report.periods and not sources.files:
        start, end = start or report.periods[0].start, end or report.periods[-1].end
        if sources.pool.polled_to() and not report.periods[-1].complete:
            as_of = as_of or report.as_of
    options = {
        "--config": sources.config_file,
        "--store": sources.store_url and sources.store_name,
        "--policy": sources.policy_file,
        "--cluster": sources.cluster_name,
        "--from": _brief(start, request.start is None),
        "--to": _brief(end, request.end is None),
        "--as-of": _brief(as_of, False),
        "--timezone": None if sources.zone.key == "UTC" else sources.zone.key,
        "--resource": sources.resource,
        "--patience": None if sources.patience is None else _exactly(sources.patience),
        "--capacity": request.capacity and f"{request.capacity:.10g}",
        "--nodes-file": request.nodes_file,
        "--power": request.power,
        "--carbon": request.carbon,
        "--columns": sources.columns,
        "--delimiter": sources.delimiter,
    }
    flags = {
        "--hide-users": request.hide_users,
        "--replay": request.replay,
        "--no-replay": request.replay is False,
        "--forecast": request.forecast or (report.outlook and report.outlook.basis == "forecast"),
        "--no-forecast": request.forecast is False,
    }
    words = [word for option, value in options.items() if value for word in (option, str(value))]
    return shlex.join(["fairsteer", "report", *map(str, sources.files), *words, *filter(flags.get, flags)])


def _brief(moment: str | None, by_policy_clock: bool) -> str | None:
    """A bare date is midnight by the policy's clock."""
    if moment and (by_policy_clock or len(moment) == 19) and moment[10:19] == "T00:00:00":
        return moment[:10]
    return moment


def _exactly(seconds: int) -> str:
    short = show_duration(seconds)
    return short if parse_duration(short) == seconds else f"{seconds}s"
