"""Puts the whole report together: the periods, and all that is said about them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise, takewhile
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from fairsteer.control.deviation import Book
from fairsteer.model.grouping import grouped
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.course import Passage, Series, known
from fairsteer.reports.foresight import Foresight
from fairsteer.reports.heading import outlook_of
from fairsteer.reports.model import (
    Balance,
    Capacity,
    DomainDetail,
    Outlook,
    PeriodReport,
    Report,
    Steering,
    Use,
)
from fairsteer.reports.report import build_report, clipped, judge_period, summed, tidy
from fairsteer.reports.verdict import domain_verdict, outlook_verdict, verdict
from fairsteer.reports.watch import Watch
from fairsteer.reports.wording import show_date, things

EARLIER = 3
"""How many periods before the range it is compared with."""
MOST_USERS = 20
_LATE = 0.1
"""A stretch counts as partly covered if the data or the daemon begins later in it than this."""


@dataclass(frozen=True)
class _Gauge:
    """What is known of the cluster's size."""

    books: Books
    watch: Watch | None
    stated: float | None

    def of_step(self, span: Span, in_use: float) -> float | None:
        watched = self.watch.utilisation(span) if self.watch else None
        return round(in_use / self.stated, 9) if watched is None and self.stated else watched

    def of_period(self, span: Span) -> float | None:
        books = self.books.of(self.books.timeline.term_at(span.start).policy, span)
        return self.of_hours(span, sum(float(book.hours.sum()) for book in books))

    def of_hours(self, span: Span, hours: float) -> float | None:
        """Nothing is known of the time before the first record."""
        extent = self.books.extent
        seconds = min(span.end, self.books.as_of.moment) - max(span.start, extent.start) if extent else 0
        return self.of_step(span, hours * HOUR / seconds) if seconds > 0 else None

    def capacity(self, peak: float) -> Capacity | None:
        if self.watch and self.watch.capacity:
            return Capacity(self.watch.capacity, "watched")
        if self.stated:
            return Capacity(self.stated, "stated")
        return Capacity(round(peak, 3), "peak") if peak else None


def whole_report(
    books: Books,
    span: Span | None,
    watch: Watch | None = None,
    capacity: float | None = None,
    *,
    load: bool = True,
    foresee: Callable[[float], Foresight | None] = lambda _: None,
) -> Report:
    """`capacity` counts where the daemon did not watch. Without `load`, it counted another resource.

    `foresee` is given the cluster's size, if the range has an open period.
    """
    gauge = _Gauge(books, watch if load else None, capacity)
    report = build_report(books, span, gauge.of_period)
    if span is None:
        return replace(report, verdict=["There are no jobs in this range."])
    zone, now = ZoneInfo(report.policy_timezone), books.as_of.moment
    every = list(enumerate(books.timeline.terms(span)))
    terms = [*takewhile(lambda pair: pair[1].policy.resource == report.resource, reversed(every))][::-1]
    periods, span = report.periods[terms[0][0] :], Span(max(span.start, terms[0][1].span.start), span.end)
    ledgers = [book for _, term in terms for book in books.of(term.policy, clipped(term.span, span))]
    hours = sum(period.delivered_hours + period.unassigned_hours for period in periods)
    summary = summed(periods, ledgers, gauge.of_hours(span, hours))
    passage = Passage.of(books, terms, span, [domain.name for domain in summary.domains])
    size = gauge.capacity(passage.peak)
    outlook = None
    if size and span.start <= now < span.end:
        flow = passage.stretches[-1].flow if passage.stretches else None
        outlook = outlook_of(books, size.amount, foresee(size.amount), flow)
    course, series = passage.course(zone, gauge.of_step)
    details = _details(passage, series, ledgers, watch, size, _verdicts(summary, outlook, report.resource))
    steering = watch.steering(zone) if watch else None
    late = _watched_late(steering, books, span) if size and size.source == "watched" else []
    return replace(
        report,
        warnings=[
            *report.warnings,
            *_doubts(len(every) - len(terms), size, passage.peak, report.resource),
            *late,
        ],
        verdict=verdict(summary, report.resource, periods)
        + (outlook_verdict(outlook, report.resource, size) if outlook else []),
        summary=summary,
        outlook=outlook,
        capacity=size,
        course=course,
        details=list(details),
        earlier=[*_earlier(books, every[0][1], gauge)][::-1],
        steering=steering,
    )


def _details(
    passage: Passage,
    series: Series,
    books: Sequence[Book],
    watch: Watch | None,
    size: Capacity | None,
    verdicts: Iterator[list[str]],
) -> Iterator[DomainDetail]:
    names, waits = passage.names, passage.waits()
    lent, borrowed = (passage.beyond_target(side).round(6).tolist() for side in (-1, 1))
    hits, windows = passage.cap_hits(size.amount if size else 0.0)
    accounts, users = _uses(books, names, "account"), _uses(books, names, "user", MOST_USERS)
    for row, name in enumerate(names):
        heaviest, other_users, other_hours = next(users)
        changes, limits_set, recalls = watch.done_to(name) if watch else (0, 0, 0)
        yield DomainDetail(
            name=name,
            verdict=next(verdicts),
            lent_hours=lent[row],
            borrowed_hours=borrowed[row],
            cap_hits=int(hits[row]),
            windows=int(windows[row]),
            waits=next(waits),
            accounts=next(accounts)[0],
            users=heaviest,
            other_users=other_users,
            other_users_hours=other_hours,
            changes=changes,
            limits_set=limits_set,
            recalls=recalls,
            step_hours=series.hours[row].round(6).tolist(),
            step_shares=known(series.shares[row], 6),
            step_targets=known(series.targets[row], 6),
        )


def _doubts(left_out: int, size: Capacity | None, peak: float, resource: str) -> Iterator[str]:
    if left_out:
        yield f"the first {left_out} of the periods count another resource, so the summary leaves them out"
    if size and size.source == "stated" and peak > 1.02 * size.amount:
        used = f"{peak:,.0f} {things(resource)} were in use at once"
        yield f"{used}, but the stated capacity is {size.amount:,g}; check it"


def _watched_late(steering: Steering | None, books: Books, span: Span) -> list[str]:
    if not steering or not steering.first_cycle or not books.extent:
        return []
    start, end = max(span.start, books.extent.start), min(span.end, books.as_of.moment)
    late = datetime.fromisoformat(steering.first_cycle).timestamp() - start > _LATE * (end - start)
    return [
        f"the daemon watched only from {show_date(steering.first_cycle)}, so utilisation is of the time since"
    ] * late


def _verdicts(summary: Balance, outlook: Outlook | None, resource: str) -> Iterator[list[str]]:
    headings = {heading.name: heading for heading in outlook.domains} if outlook else {}
    basis = outlook.basis if outlook else "pace"
    for domain in summary.domains:
        yield domain_verdict(domain, headings.get(domain.name), resource, summary.mae is not None, basis)


def _earlier(books: Books, first: Term, gauge: _Gauge) -> Iterator[PeriodReport]:
    """The newest first."""
    term = first
    for _ in range(EARLIER):
        if not books.extent or term.span.start <= books.extent.start:
            return
        term = books.timeline.term_at(term.span.start - 1)
        late = books.extent.start - term.span.start > term.span.seconds * _LATE
        covered = Span(books.extent.start, term.span.end) if late else term.span
        if (period := judge_period(books, term, covered, gauge.of_period)).delivered_hours:
            yield period


def _uses(
    books: Sequence[Book], names: Sequence[str], by: str, most: int | None = None
) -> Iterator[tuple[list[Use], int, float]]:
    """For each domain: those with the most hours, and the number and the hours of the others."""
    place = {name: row for row, name in enumerate(names)}
    parts = [
        pa.table({"domain": pa.array([], pa.int64()), by: pa.array([], pa.string()), "hours": np.zeros(0)})
    ]
    for book in books:
        rows = np.array([*(place.get(name, -1) for name in book.matcher.domains), -1], dtype=np.int64)
        hours = book.tally.column("hours")
        part = pa.table({"domain": rows[book.domain], by: book.tally.owners[by], "hours": hours})
        parts.append(part.filter(pa.array(hours > 0)))
    table = pa.concat_tables(parts)
    groups = grouped(table, "domain", by)
    totals = groups.keys.append_column("hours", pa.array(groups.total(table["hours"].to_numpy()).round(9)))
    totals = totals.sort_by([("domain", "ascending"), ("hours", "descending"), (by, "ascending")])
    starts = np.searchsorted(totals["domain"].to_numpy(), np.arange(len(names) + 1))
    for start, end in pairwise(starts):
        hours = totals["hours"][start:end].to_numpy()
        shown, whole = hours[:most].tolist(), float(hours.sum()) or 1.0
        named = zip(totals[by].slice(start, len(shown)).to_pylist(), shown, strict=True)
        rest = hours[len(shown) :]
        yield [Use(name, used, tidy(used / whole)) for name, used in named], len(rest), tidy(rest.sum())
