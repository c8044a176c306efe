"""Shares over time, and one period against another."""

from collections.abc import Iterator
from dataclasses import replace

from fairsteer.model.text import hours_of
from fairsteer.reports.model import DomainDetail, PeriodReport
from fairsteer.reports.pages import cells, svg
from fairsteer.reports.pages.bars import PALE_KEY, SOLID_KEY, Bars
from fairsteer.reports.pages.cells import DOMAIN, NOTHING, Subject, percent, texts
from fairsteer.reports.pages.document import (
    Block,
    Cell,
    Column,
    Drawing,
    Figures,
    Heading,
    Legend,
    Paragraph,
    Section,
    Table,
    Text,
)
from fairsteer.reports.pages.lines import DASHED_KEY, LINE_KEY, Series, Timeline, settled_scale
from fairsteer.reports.wording import rounded

COURSE_KEY = Legend([(LINE_KEY, "Share delivered since the period began"), (DASHED_KEY, "Target")])
PERIOD = Column("Period from", "text")
_SIDE_BY_SIDE = 6
"""How many periods get a column each."""


def share_chart(timeline: Timeline, detail: DomainDetail, most: int = 4) -> Drawing:
    scale = settled_scale(detail.step_shares, detail.step_targets, timeline.periods, most)
    return timeline.line(detail.step_shares, detail.step_targets, scale, "Share and target over time")


def over_time(subject: Subject) -> Section:
    return Section("Shares over time", "over-time", [*_over_time(subject)])


def _over_time(subject: Subject) -> Iterator[Block]:
    timeline, details = subject.timeline, subject.report.details
    if not timeline or not subject.delivered:
        yield Paragraph("Nothing was delivered, so there are no shares to follow.")
        return
    yield Paragraph(
        "Shares are counted afresh in each period, so they swing at its start, at times off the chart. "
        "What matters is where they end. Each chart has its own scale."
    )
    across = 2 if len(details) in (1, 2, 4) else 3
    small = timeline if across == 2 else replace(timeline, width=216, height=104)
    yield COURSE_KEY
    yield Figures([(detail.name, share_chart(small, detail)) for detail in details], across)
    yield Heading("All domains in one figure")
    yield Paragraph(
        "V adds up the squares of the gaps between share and target. It is 0 when every domain is on target, "
        "and 0.02 when one is 10 points above and another 10 below. It should fall as a period goes on."
    )
    v = [step.v for step in subject.report.course.steps]
    charts = [("V since the period began (lower is better)", _v_chart(timeline, v))]
    first = timeline.periods.index(timeline.periods[-1])
    if first and sum(value is not None for value in v[first:]) > 2:
        last = Timeline(timeline.steps[first:], timeline.periods[first:])
        charts.append(("The same, in the last period alone", _v_chart(last, v[first:])))
    yield Figures(charts, 2)


def _v_chart(timeline: Timeline, v: Series) -> Drawing:
    return timeline.line(v, [], settled_scale(v, [], timeline.periods), "V over time", svg.as_number)


def comparison(subject: Subject) -> Section:
    return Section("Period by period", "periods", [*_comparison(subject)])


def _comparison(subject: Subject) -> Iterator[Block]:
    periods = subject.periods
    if len(periods) < 2:
        yield Paragraph("The records hold no earlier period to compare this one with.")
        return
    earlier = " Periods marked “earlier” lie before this report's range." if subject.report.earlier else ""
    yield Paragraph(
        f"How far the average domain was from where it should be. Shorter bars are better.{earlier}"
    )
    yield Legend([(PALE_KEY, "From its target"), (SOLID_KEY, "From attainable: the scheduler's doing")])
    errors = [100 * (error or 0) for period in periods for error in (period.mae, period.attainable_mae)]
    bars = Bars(svg.Scale.over(errors, 5), svg.as_number, width=300)
    busy = any(period.utilisation is not None for period in periods)
    columns = [
        PERIOD,
        Column("Points", "drawing"),
        *(Column(title, group="Points from") for title in ("Target", "Attainable")),
        Column(subject.unit_title),
        *([Column("Busy")] if busy else []),
    ]
    yield cells.charted(columns, bars, (_period_row(subject, bars, p)[: len(columns)] for p in periods))
    yield from _by_domain(subject)


def _period_row(subject: Subject, bars: Bars, period: PeriodReport) -> list[Cell]:
    figures = [cells.distance(period.mae), cells.distance(period.attainable_mae)]
    alt = "{} points from target, {} from attainable".format(*figures)
    chart = bars.bullet(100 * (period.mae or 0), 100 * (period.attainable_mae or 0), None, alt)
    unit = "" if period.resource == subject.report.resource else f" {hours_of(period.resource)}"
    hours = rounded(period.delivered_hours) + unit
    return [cells.period_name(subject, period), chart, *texts(*figures, hours, percent(period.utilisation))]


def _by_domain(subject: Subject) -> Iterator[Block]:
    latest = list(zip(subject.periods, subject.by_period, strict=True))[-_SIDE_BY_SIDE:]
    which = f", in the last {len(latest)} periods" if len(latest) < len(subject.periods) else ""
    yield Heading(f"Points above (+) or below ({cells.MINUS}) target{which}")
    year = latest[0][0].start[:4] != latest[-1][0].start[:4]
    columns = [Column(cells.short_date(period.start, year), group=PERIOD.title) for period, _ in latest]
    rows: list[list[Cell]] = []
    for name in (domain.name for domain in subject.domains):
        row: list[Cell] = [subject.name(name)]
        rows.append(row)
        for period, domains in latest:
            found = domains.get(name) if period.mae is not None else None
            gap = found.delivered_share - found.target_share if found else None
            row.append(Text(NOTHING) if gap is None else cells.gap_cell(gap))
    yield Table([DOMAIN, *columns], rows, dense=True)
