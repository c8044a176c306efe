"""The deviation report's figures. Every format is made from these records."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from fairsteer.control.deviation import Book, judge
from fairsteer.control.meter import Meter
from fairsteer.control.tally import Seen
from fairsteer.model.times import Span, iso
from fairsteer.policy.targets import needs_past_usage, shares_of
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.quality import (
    about_cluster,
    data_warnings,
    demand_warnings,
    gap_warnings,
    policy_warnings,
)

Utilisation = Callable[[Span], float | None]


@dataclass(frozen=True)
class DomainReport:
    name: str
    delivered_hours: float
    target_share: float
    attainable_share: float
    delivered_share: float
    demand_gap: float
    """Attainable less target: it did not ask, or took up what others left."""
    scheduling_gap: float
    """Delivered less attainable: it asked, and was served too little or too much."""
    demand_hours: float
    estimated_demand_hours: float


@dataclass(frozen=True)
class PeriodReport:
    start: str
    end: str
    complete: bool
    mae: float | None
    attainable_mae: float | None
    rmse: float | None
    measured_from: str
    measured_to: str
    policy: str
    resource: str
    delivered_hours: float
    unassigned_hours: float
    unassigned_accounts: list[str]
    """Most hours first."""
    utilisation: float | None
    """Known only where the daemon watched."""
    domains: list[DomainReport]


@dataclass(frozen=True)
class Report:
    title: str
    resource: str
    policy_timezone: str
    as_of: str | None
    """None where there is no data."""
    periods: list[PeriodReport]
    warnings: list[str]


def report_span(books: Books, start: int | None, end: int | None) -> Span | None:
    """An end that is not given is that of the first or last period with data. None if it is empty."""
    extent, cut, term_at = books.extent, books.as_of.moment, books.timeline.term_at
    if extent is None:
        return None if start is None or end is None else Span(start, end)
    first = term_at(extent.start).span.start if start is None else start
    last = term_at(max(cut - 1, min(extent.start, cut))).span.end if end is None else end
    if first >= last:
        return None
    terms = books.timeline.terms(Span(first, last))
    if start is None:
        # Before the first job ran, jobs were only waiting.
        first = next((term.span.start for term in terms if _has_hours(books, term)), first)
    if end is None and books.as_of.stated:
        while len(terms) > 1 and terms[-1].span.start >= extent.end and not _has_hours(books, terms[-1]):
            last = terms.pop().span.start
    return Span(first, last)


def _has_hours(books: Books, term: Term) -> bool:
    return any(book.hours.any() for book in books.of(term.policy, term.span))


def build_report(books: Books, span: Span | None, utilisation: Utilisation | None = None) -> Report:
    """`span` is None where there is no data."""
    terms = books.timeline.terms(span) if span else []
    latest = (terms[-1] if terms else books.timeline.term_at(books.as_of.moment)).policy
    warnings = [*gap_warnings([clerk.records for clerk in books.clerks], span)] if span else []
    accounts: list[set[str]] = [set() for _ in books.clerks]
    for term in terms:
        for names, book in zip(accounts, books.of(term.policy, _clipped(term.span, span)), strict=True):
            names.update(book.tally.owners["account"].unique().to_pylist())
    for policy in {id(term.policy): term.policy for term in terms}.values():
        mine = [books.of(policy, _clipped(term.span, span)) for term in terms if term.policy is policy]
        for clerk, *periods_books in zip(books.clerks, *mine, strict=True):
            meter, seen = Meter.of(policy, clerk.records.cluster), [b.tally.seen for b in periods_books]
            said = [*data_warnings(sum(seen, Seen()), meter), *demand_warnings(seen)]
            warnings += about_cluster(clerk.records.cluster if books.clerks[1:] else "", said)
        warnings += policy_warnings(policy, zip((book.matcher for book in mine[0]), accounts, strict=True))
    periods = [_period(books, term, _clipped(term.span, span), utilisation) for term in terms]
    for term, period in zip(terms, periods, strict=True):
        if needs_past_usage(term.policy) and not any(
            "usage" in t.parts for t in books.targets(term).values()
        ):
            warnings.append(
                f"no usage is known before {period.start[:10]}, so that period's blend leaves it out"
            )
    as_of = iso(books.as_of.moment, ZoneInfo(latest.timezone)) if books.as_of.moment else None
    return Report(
        latest.name, latest.resource, latest.timezone, as_of, periods, list(dict.fromkeys(warnings))
    )


def _clipped(span: Span, within: Span | None) -> Span:
    return Span(max(span.start, within.start), min(span.end, within.end)) if within else span


def _period(books: Books, term: Term, span: Span, utilisation: Utilisation | None) -> PeriodReport:
    targets = books.targets(term)
    clusters = books.of(term.policy, span)
    deviation = judge(clusters, shares_of(targets))
    zone = ZoneInfo(term.policy.timezone)
    domains = [
        DomainReport(
            name=name,
            delivered_hours=_tidy(deviation.hours[i]),
            target_share=_tidy(deviation.target[i]),
            attainable_share=_tidy(deviation.attainable[i]),
            delivered_share=_tidy(deviation.delivered[i]),
            demand_gap=_tidy(deviation.attainable[i] - deviation.target[i]),
            scheduling_gap=_tidy(deviation.delivered[i] - deviation.attainable[i]),
            demand_hours=_tidy(deviation.demand_hours[i]),
            estimated_demand_hours=_tidy(deviation.estimated_hours[i]),
        )
        for i, name in enumerate(targets)
    ]
    return PeriodReport(
        start=iso(term.span.start, zone),
        end=iso(term.span.end, zone),
        complete=span == term.span and books.as_of.moment >= span.end,
        mae=deviation.mae,
        attainable_mae=deviation.attainable_mae,
        rmse=deviation.rmse,
        measured_from=iso(span.start, zone),
        measured_to=iso(max(span.start, min(span.end, books.as_of.moment)), zone),
        policy=term.digest,
        resource=term.policy.resource,
        delivered_hours=_tidy(deviation.total),
        unassigned_hours=_tidy(deviation.unassigned_hours),
        unassigned_accounts=_unassigned_accounts(clusters),
        utilisation=utilisation(span) if utilisation else None,
        domains=domains,
    )


def _tidy(value: float) -> float:
    """Drops floating-point dust, and the sign of a zero."""
    return round(float(value), 12 if abs(value) <= 1 else 9) + 0.0


def _unassigned_accounts(books: list[Book]) -> list[str]:
    totals = Counter[str]()
    for book in books:
        totals.update(book.unassigned())
    return sorted(totals, key=lambda account: (-totals[account], account))
