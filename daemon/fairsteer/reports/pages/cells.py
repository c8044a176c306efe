"""Figures as the pages print them, and the tables that several sections share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property

from fairsteer.model.text import counted, hours_of
from fairsteer.model.times import DAY, HOUR, MINUTE
from fairsteer.reports import tables
from fairsteer.reports.model import DomainReport, PeriodReport, Report
from fairsteer.reports.pages.bars import MARK_KEY, PALE_KEY, SOLID_KEY, Bars
from fairsteer.reports.pages.document import Cell, Column, Legend, Table, Text
from fairsteer.reports.pages.lines import Timeline, short_month
from fairsteer.reports.pages.svg import Scale
from fairsteer.reports.wording import rounded

MINUS = "\N{MINUS SIGN}"
NOTHING = "\N{EN DASH}"
_LESS, _MORE = f"\N{NO-BREAK SPACE}({MINUS})", "\N{NO-BREAK SPACE}(+)"
DOMAIN = Column("Domain", "text")
CHART = Column("", "drawing")
SHARES = [Column("Target"), Column("Attainable"), Column("Delivered")]
SHARES_KEY = Legend(
    [
        (MARK_KEY, "Target: what was promised"),
        (PALE_KEY, "Attainable: what it could have had, given what each asked for"),
        (SOLID_KEY, "Delivered"),
    ]
)


@dataclass(frozen=True)
class Subject:
    """The report, with what every section looks up in it."""

    report: Report

    @cached_property
    def unit(self) -> str:
        return hours_of(self.report.resource)

    @cached_property
    def unit_title(self) -> str:
        return capital(self.unit)

    @cached_property
    def domains(self) -> list[DomainReport]:
        return self.report.summary.domains if self.report.summary else []

    @cached_property
    def delivered(self) -> bool:
        """Without hours there are no shares."""
        return bool(self.report.summary and self.report.summary.mae is not None)

    @cached_property
    def periods(self) -> list[PeriodReport]:
        return [*self.report.earlier, *self.report.periods]

    @cached_property
    def by_period(self) -> list[dict[str, DomainReport]]:
        return [{domain.name: domain for domain in period.domains} for period in self.periods]

    @cached_property
    def anchors(self) -> dict[str, str]:
        return {detail.name: f"domain-{number}" for number, detail in enumerate(self.report.details, 1)}

    @cached_property
    def timeline(self) -> Timeline | None:
        steps = self.report.course.steps
        edges = [(datetime.fromisoformat(step.start), datetime.fromisoformat(step.end)) for step in steps]
        return Timeline(edges, [step.period for step in steps]) if steps else None

    @cached_property
    def step_hours(self) -> list[float]:
        """The length of each step."""
        steps = self.timeline.steps if self.timeline else []
        return [max((end - start).total_seconds(), 1) / HOUR for start, end in steps]

    def hours(self, hours: float) -> str:
        """Whole hours where there are many, so that a column has one precision."""
        many = self.report.summary and self.report.summary.delivered_hours >= 1000
        return f"{hours:,.0f}" if many else rounded(hours)

    def name(self, domain: str) -> Text:
        """Leads to the domain's page, if it has one."""
        return Text(domain, link=self.anchors.get(domain, ""))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def percent(share: float | None) -> str:
    return NOTHING if share is None else tables.percent(share)


def points(gap: float) -> str:
    return tables.points(gap).replace("-", MINUS)


def distance(error: float | None) -> str:
    return NOTHING if error is None else f"{100 * error:.1f}"


def signed_hours(hours: float, show: Callable[[float], str] = rounded) -> str:
    size = show(round(abs(hours), 3))
    return size if size == "0" else f"{MINUS if hours < 0 else '+'}{size}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    for least, size, unit in ((2 * DAY, DAY, "days"), (HOUR, HOUR, "h")):
        if seconds >= least - MINUTE / 2:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds / MINUTE:.0f} min" if seconds >= MINUTE - 0.5 else f"{seconds:.0f} s"


def long_duration(seconds: int) -> str:
    """In words, for a length that is a whole number of some unit."""
    for size, unit in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if seconds and seconds % size == 0:
            return counted(seconds // size, unit)
    return counted(seconds, "second")


def short_date(moment: str, year: bool = True) -> str:
    at = datetime.fromisoformat(moment)
    clock = f" {at:%H:%M}" if at.hour or at.minute else ""
    return f"{at.day} {short_month(at)}{f' {at.year}' if year else ''}{clock}"


def period_name(subject: Subject, period: PeriodReport) -> Text:
    outlook = subject.report.outlook
    state = (
        "" if period.complete else " (open)" if outlook and outlook.start == period.start else " (in part)"
    )
    before = any(period is earlier for earlier in subject.report.earlier)
    return Text(
        short_date(period.start) + (" (earlier)" if before else state), "muted" if before else "plain"
    )


def texts(*values: str) -> list[Cell]:
    return [*map(Text, values)]


def together(name: str, domains: Sequence[DomainReport]) -> DomainReport:
    """Every figure of a domain can be summed."""
    keys = [field.name for field in fields(DomainReport) if field.name != "name"]
    return DomainReport(name, **{key: sum(getattr(domain, key) for domain in domains) for key in keys})


def charted(columns: list[Column], bars: Bars, rows: Iterable[list[Cell]]) -> Table:
    """With the axis at the head of the drawings' column."""
    axis: list[Cell] = [bars.axis() if column.kind == "drawing" else Text("") for column in columns]
    return Table(columns, [axis, *rows], dense=True, head_rows=1)


def share_bars(domains: Iterable[DomainReport], width: float = 270) -> Bars:
    most = [max(d.target_share, d.attainable_share, d.delivered_share) for d in domains]
    return Bars(Scale.over(most, 5), width=width)


def share_cells(bars: Bars, domain: DomainReport, delivered: bool = True) -> list[Cell]:
    """The drawing, and its three figures."""
    target = domain.target_share
    attainable, got = (domain.attainable_share, domain.delivered_share) if delivered else (None, None)
    figures = [percent(share) for share in (target, attainable, got)]
    alt = "Target {}, attainable {}, delivered {}".format(*figures)
    chart = bars.bullet(attainable, got, target, alt)
    return [chart, *texts(*figures[:2]), Text(figures[2], "strong")]


def shares_table(subject: Subject, rows: Sequence[tuple[Text, DomainReport]]) -> Table:
    """A sum without a name gets no bar, as it would dwarf the others."""
    short = all(len(name.text) <= 22 for name, _ in rows)
    bars = share_bars((domain for _, domain in rows if domain.name), 340 if short else 250)
    cells = [[name, *share_cells(bars, domain, subject.delivered)] for name, domain in rows]
    for row, (_, domain) in zip(cells, rows, strict=True):
        row[1] = row[1] if domain.name else Text("")
    chart = Column(f"Share of all {subject.unit}", "drawing")
    return charted([DOMAIN, chart, *SHARES], bars, cells)


def gaps_table(subject: Subject, rows: Sequence[tuple[Text, DomainReport]]) -> Table:
    """Each row is a sum: the target and the two gaps make what was delivered."""
    unit = subject.unit_title
    groups = [
        f"Did not ask{_LESS} or had room for more{_MORE}",
        f"Asked, not served{_LESS} or got extra{_MORE}",
    ]
    columns = [
        DOMAIN,
        Column(unit, group="Target"),
        *(Column(title, group=group) for group in groups for title in (unit, "Points")),
        Column(unit, group="Delivered"),
    ]
    cells = [
        [
            name,
            Text(subject.hours(d.target_hours)),
            *_gap_cells(subject, d.demand_gap_hours, d.demand_gap),
            *_gap_cells(subject, d.scheduling_gap_hours, d.scheduling_gap),
            Text(subject.hours(d.delivered_hours)),
        ]
        for name, d in rows
    ]
    return Table(columns, cells, dense=True)


def _gap_cells(subject: Subject, hours: float, gap: float) -> list[Cell]:
    return [replace(gap_cell(gap), text=signed_hours(hours, subject.hours)), gap_cell(gap)]


def gap_cell(gap: float) -> Text:
    """A shortfall of a point or more is bold."""
    return Text(points(gap), "strong" if gap <= -0.01 else "plain")
