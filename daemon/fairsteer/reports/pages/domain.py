"""A page for each domain's lead."""

from collections.abc import Iterator, Sequence

from fairsteer.model.text import counted
from fairsteer.reports.model import DomainDetail, DomainReport, Use
from fairsteer.reports.pages import cells, trends
from fairsteer.reports.pages.cells import CHART, NOTHING, SHARES, Subject, duration, percent, texts
from fairsteer.reports.pages.document import (
    Block,
    Cell,
    Column,
    Facts,
    Figures,
    Heading,
    Paragraph,
    Section,
    Table,
    Text,
)
from fairsteer.reports.pages.svg import Scale
from fairsteer.reports.wording import rounded, things

_PERIODS, _USES = 6, 6
"""What fits a page. A suggestion takes the room of half the periods."""
_USES_ALONE = 50
"""A domain's own report has room for more, and for every period."""


def domain_pages(subject: Subject) -> Iterator[Section]:
    alone = subject.report.domain is not None
    domains = {domain.name: domain for domain in subject.domains}
    for place, detail in enumerate(subject.report.details):
        blocks = [*_page(subject, domains[detail.name], detail, alone)]
        first = alone and not place and detail.name == subject.report.domain
        apart = subject.delivered and not first
        title = "" if first else detail.name
        yield Section(title, subject.anchors[detail.name], blocks, new_page=apart, listed=False)


def _page(subject: Subject, domain: DomainReport, detail: DomainDetail, alone: bool) -> Iterator[Block]:
    if detail.verdict:
        yield Paragraph(detail.verdict[0], "lead")
    if detail.verdict[1:]:
        yield Paragraph(" ".join(detail.verdict[1:]))
    mine = [suggestion for suggestion in subject.report.suggestions if suggestion.domain == detail.name]
    for suggestion in mine:
        yield from (Paragraph(suggestion.finding), Paragraph(suggestion.advice, "advice"))
    if subject.delivered:
        yield from (_facts(subject, detail), _gaps(subject, domain), *_course(subject, detail))
    yield from _periods(
        subject, detail.name, len(subject.periods) if alone else _PERIODS // 2 if mine else _PERIODS
    )
    if not detail.accounts:
        yield Paragraph(
            " ".join(["None of its accounts ran a job in this range.", *_doings(subject, detail)])
        )
        return
    most = _USES_ALONE if alone else _USES
    yield Heading("Who used its hours")
    yield _uses(subject, "account", detail.accounts, most, domain)
    yield _uses(subject, "user", detail.users, most, domain, detail.other_users, detail.other_users_hours)
    yield Paragraph(" ".join(_doings(subject, detail)), "note")


def _facts(subject: Subject, detail: DomainDetail) -> Facts:
    return Facts(
        [
            (duration(detail.waits.median), "typical wait (median)"),
            (duration(detail.waits.p95), "95% of jobs waited less"),
            (rounded(detail.lent_hours), f"{subject.unit} lent"),
            (rounded(detail.borrowed_hours), f"{subject.unit} borrowed"),
        ]
    )


def _gaps(subject: Subject, d: DomainReport) -> Table:
    """From the target down to what was delivered, in two steps."""
    bars = cells.share_bars([d], 340)

    def level(name: str, share: float, hours: float, place: int) -> list[Cell]:
        pale, solid, mark = (share if place == each else None for each in range(3))
        chart = bars.bullet(pale, solid, mark, f"{name} {percent(share)}")
        return [
            Text(name, "strong"),
            chart,
            Text(percent(share), "strong"),
            Text(subject.hours(hours), "strong"),
        ]

    def gap(less: str, more: str, start: float, size: float, hours: float) -> list[Cell]:
        name, points = more if hours >= 0.001 else less, f"{cells.points(size)} points"
        chart = bars.shift(start, start + size, points)
        return [Text(name, indent=1), chart, *texts(points, cells.signed_hours(hours, subject.hours))]

    rows = [
        level("Target", d.target_share, d.target_hours, 2),
        gap("Did not ask", "Had room for more", d.target_share, d.demand_gap, d.demand_gap_hours),
        level("Attainable", d.attainable_share, d.target_hours + d.demand_gap_hours, 0),
        gap(
            "Asked and was not served",
            "Got extra",
            d.attainable_share,
            d.scheduling_gap,
            d.scheduling_gap_hours,
        ),
        level("Delivered", d.delivered_share, d.delivered_hours, 1),
    ]
    columns = [Column("From target to delivered", "text"), CHART, Column("Share"), Column(subject.unit_title)]
    return cells.charted(columns, bars, rows)


def _course(subject: Subject, detail: DomainDetail) -> Iterator[Block]:
    if not (timeline := subject.timeline):
        return
    used = [hours / span for hours, span in zip(detail.step_hours, subject.step_hours, strict=True)]
    title = f"{cells.capital(things(subject.report.resource))} in use"
    share = ("Share since the period began; target dashed", trends.share_chart(timeline, detail))
    yield Figures([share, (title, timeline.area(used, [], Scale.over(used), f"{title} over time"))], 2)


def _periods(subject: Subject, name: str, most: int) -> Iterator[Block]:
    pairs = zip(subject.periods, subject.by_period, strict=True)
    found = [(period, domains[name]) for period, domains in pairs if name in domains]
    if len(found) < 2:
        return
    shown = found[-most:]
    yield Heading(
        "Period by period" if len(shown) == len(found) else f"The last {most} of {len(found)} periods"
    )
    bars = cells.share_bars((domain for _, domain in shown), width=280)
    rows = (
        [
            cells.period_name(subject, period),
            *cells.share_cells(bars, domain, period.mae is not None),
            Text(rounded(domain.delivered_hours) if period.resource == subject.report.resource else NOTHING),
        ]
        for period, domain in shown
    )
    yield cells.charted([trends.PERIOD, CHART, *SHARES, Column(subject.unit_title)], bars, rows)


def _uses(
    subject: Subject,
    kind: str,
    uses: Sequence[Use],
    most: int,
    domain: DomainReport,
    others: int = 0,
    other_hours: float = 0.0,
) -> Table:
    """The heaviest, and the rest in one row."""
    shown = uses if len(uses) <= most and not others else uses[: most - 1]
    rows = [texts(use.name or f"(no {kind})", rounded(use.hours), percent(use.share)) for use in shown]
    if count := len(uses) - len(shown) + others:
        hours = sum(use.hours for use in uses[len(shown) :]) + other_hours
        part = percent(hours / domain.delivered_hours if domain.delivered_hours else None)
        rows.append([Text(counted(count, f"other {kind}"), "muted"), *texts(rounded(hours), part)])
    columns = [Column(cells.capital(kind), "text"), Column(subject.unit_title), Column("Part")]
    return Table(columns, rows, dense=True, half=True)


def _doings(subject: Subject, detail: DomainDetail) -> Iterator[str]:
    waits = detail.waits
    if waits.jobs:
        yield f"{counted(waits.jobs, 'job')} started."
    if waits.withdrawn:
        yield f"{counted(waits.withdrawn, 'job')} gave up waiting."
    if detail.cap_hits:
        yield f"It hit its cap in {detail.cap_hits:,} of {counted(detail.windows, 'window')}."
    if subject.report.steering:
        parts = ((detail.limits_set, "limit", "set"), (detail.recalls, "job", "sent back to the queue"))
        some = " and ".join(f"{counted(count, noun)} {done}" for count, noun, done in parts if count)
        yield f"fairsteer made {counted(detail.changes, 'change')} for it{f', with {some}' if some else ''}."
    if subject.report.origin.users_hidden:
        yield "Users' names are hidden."
