"""How the cluster was used: its load, the waits, what was lent and borrowed, and surges of demand."""

from collections.abc import Iterator

from fairsteer.model.times import DAY, HOUR, MINUTE
from fairsteer.reports.model import Capacity, DomainDetail
from fairsteer.reports.pages import cells, svg
from fairsteer.reports.pages.bars import PALE_KEY, SOLID_KEY, Bars
from fairsteer.reports.pages.cells import DOMAIN, Subject, duration, percent, texts
from fairsteer.reports.pages.document import Block, Cell, Column, Figures, Legend, Paragraph, Section
from fairsteer.reports.pages.svg import Scale
from fairsteer.reports.wording import things


def load(subject: Subject) -> Section:
    return Section("How busy the cluster was", "utilisation", [*_load(subject)])


def _load(subject: Subject) -> Iterator[Block]:
    report, timeline = subject.report, subject.timeline
    steps, what = report.course.steps, things(report.resource)
    if not timeline or not any(step.in_use or step.waiting for step in steps):
        yield Paragraph("No job ran or waited in this range.")
        return
    busy = report.summary.utilisation if report.summary else None
    said = "" if busy is None else f"The {what} were {percent(busy)} busy. "
    step = cells.long_duration(report.course.step)
    yield Paragraph(f"{said}{_size(report.capacity, what)} The charts show means over {step}.")
    used, waiting = [step.in_use for step in steps], [step.waiting for step in steps]
    parts = [step.utilisation for step in steps]
    if None in parts:
        title = f"{cells.capital(what)} in use"
        first = timeline.area(used, [], Scale.over(used), f"{title} over time")
    else:
        title = f"Part of the {what} that was busy"
        scale = Scale.over([1.0, *(round(part or 0, 1) for part in parts)], 6)
        first = timeline.area(parts, [], scale, "Utilisation over time", svg.as_percent)
    queue = f"{cells.capital(what)} that waiting jobs asked for"
    yield Figures([(title, first), (queue, timeline.area(waiting, [], Scale.over(waiting), queue))], 2)


def _size(capacity: Capacity | None, what: str) -> str:
    unknown = "The records do not give the cluster's size, so its utilisation is not known"
    if not capacity:
        return f"{unknown}."
    amount = f"{capacity.amount:,.0f} {what}"
    return {
        "watched": f"When last seen, the cluster had {amount} in service.",
        "stated": f"The cluster's size was given as {amount}.",
        "peak": f"{unknown}. In its busiest window, {amount} were in use on average.",
    }[capacity.source]


def waits(subject: Subject) -> Section:
    return Section("How long jobs waited", "waits", [*_waits(subject)])


def _waits(subject: Subject) -> Iterator[Block]:
    details = subject.report.details
    if not any(detail.waits.jobs or detail.waits.withdrawn for detail in details):
        yield Paragraph("No job started in this range.")
        return
    yield Paragraph(
        "From being ready to run until starting. A job gave up if it waited for over an hour and left "
        "the queue without running."
    )
    longest = max(detail.waits.p95 or 0 for detail in details)
    size, unit = (
        (DAY, "Days") if longest > 4 * DAY else (HOUR, "Hours") if longest > HOUR else (MINUTE, "Minutes")
    )
    bars = Bars(Scale.over([longest / size], 5), svg.as_number, width=210)

    def row(detail: DomainDetail) -> list[Cell]:
        found = detail.waits
        figures = [duration(seconds) for seconds in (found.median, found.p95, found.mean)]
        alt = "Half within {}, 95% within {}".format(*figures)
        chart = bars.bullet((found.p95 or 0) / size, (found.median or 0) / size, None, alt)
        return [subject.name(detail.name), chart, *texts(*figures, f"{found.jobs:,}", f"{found.withdrawn:,}")]

    yield Legend([(SOLID_KEY, "Half of the jobs started within"), (PALE_KEY, "95% started within")])
    columns = [
        *(Column(title, group="Wait") for title in ("Half", "95%", "Mean")),
        *(Column(title, group="Jobs") for title in ("Started", "Gave up")),
    ]
    yield cells.charted([DOMAIN, Column(unit, "drawing"), *columns], bars, map(row, details))


def loans(subject: Subject) -> Section:
    return Section("Lending, borrowing and cap hits", "loans", [*_loans(subject)])


def _loans(subject: Subject) -> Iterator[Block]:
    details = subject.report.details
    if not subject.delivered:
        yield Paragraph("Nothing was delivered, so nothing was lent or borrowed.")
        return
    window = cells.long_duration(subject.report.course.window)
    yield Paragraph(
        f"Time is cut into windows of {window}. A domain lends in a window in which it runs below its "
        "target, and borrows in one in which it runs above. A cap hit is a window in which it asked for "
        "much more than it had been asking, or for more than its ceiling."
    )
    scale = Scale.over((hours for d in details for hours in (-d.lent_hours, d.borrowed_hours)), 6)
    bars = Bars(scale, lambda hours: svg.as_number(abs(hours)), width=250)

    def row(detail: DomainDetail) -> list[Cell]:
        figures = [subject.hours(detail.lent_hours), subject.hours(detail.borrowed_hours)]
        chart = bars.opposed(
            detail.lent_hours, detail.borrowed_hours, "Lent {}, borrowed {}".format(*figures)
        )
        hits = percent(detail.cap_hits / detail.windows if detail.windows else None)
        return [subject.name(detail.name), chart, *texts(*figures, f"{detail.cap_hits:,}", hits)]

    yield Legend([(PALE_KEY, "Lent (to the left)"), (SOLID_KEY, "Borrowed (to the right)")])
    columns = [
        *(Column(title, group=subject.unit_title) for title in ("Lent", "Borrowed")),
        *(Column(title, group="Cap hits") for title in ("Windows", "Of all")),
    ]
    yield cells.charted([DOMAIN, Column(subject.unit_title, "drawing"), *columns], bars, map(row, details))
