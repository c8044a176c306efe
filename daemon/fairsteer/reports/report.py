"""Judges each period of a range, and all of them together."""

from collections import Counter
from collections.abc import Callable, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.control.deviation import Book, judge
from fairsteer.control.meter import Meter
from fairsteer.control.tally import Seen
from fairsteer.errors import InputError
from fairsteer.model.shares import Vector, mae, rmse, vector
from fairsteer.model.times import Span, iso
from fairsteer.policy.schema import PARTS, Domain
from fairsteer.policy.targets import Target, needs_past_usage, shares_of
from fairsteer.policy.timeline import Term
from fairsteer.reports.books import Books
from fairsteer.reports.model import Balance, DomainReport, PeriodReport, Report, TargetReport
from fairsteer.reports.quality import (
    about_cluster,
    data_warnings,
    demand_warnings,
    dropped_jobs,
    gap_warnings,
    policy_warnings,
)
from fairsteer.reports.records import dropped_before

Utilisation = Callable[[Span], float | None]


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


def within_what_is_kept(books: Books, span: Span | None, start: int | None) -> tuple[Span | None, list[str]]:
    """Leaves out the time whose jobs retention has dropped, and says so if `start` asked for it."""
    kept_from = dropped_before(clerk.records for clerk in books.clerks)
    if not kept_from or (span and span.start >= kept_from):
        return span, []
    said = dropped_jobs(kept_from, books.timeline.zone)
    if span is None or span.end <= kept_from:
        if span is None and start is not None and start >= kept_from:
            return None, []
        raise InputError(f"{said}; `fairsteer reports list` shows the reports that were kept of that time")
    return Span(kept_from, span.end), [] if start is None else [f"{said}, so the report begins there"]


def _has_hours(books: Books, term: Term) -> bool:
    return any(book.hours.any() for book in books.of(term.policy, term.span))


def build_report(books: Books, span: Span | None, utilisation: Utilisation | None = None) -> Report:
    """The periods and the warnings, without the rest. `span` is None where there is no data."""
    terms = books.timeline.terms(span) if span else []
    latest = (terms[-1] if terms else books.timeline.term_at(books.as_of.moment)).policy
    warnings = [*gap_warnings([clerk.records for clerk in books.clerks], span)] if span else []
    accounts: list[set[str]] = [set() for _ in books.clerks]
    for term in terms:
        for names, book in zip(accounts, books.of(term.policy, clipped(term.span, span)), strict=True):
            names.update(book.tally.owners["account"].unique().to_pylist())
    for policy in {id(term.policy): term.policy for term in terms}.values():
        mine = [books.of(policy, clipped(term.span, span)) for term in terms if term.policy is policy]
        for clerk, *periods_books in zip(books.clerks, *mine, strict=True):
            meter, seen = Meter.of(policy, clerk.records.cluster), [b.tally.seen for b in periods_books]
            said = [*data_warnings(sum(seen, Seen()), meter), *demand_warnings(seen)]
            warnings += about_cluster(clerk.records.cluster if books.clerks[1:] else "", said)
        warnings += policy_warnings(policy, zip((book.matcher for book in mine[0]), accounts, strict=True))
    periods = [judge_period(books, term, clipped(term.span, span), utilisation) for term in terms]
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


def clipped(span: Span, within: Span | None) -> Span:
    return Span(max(span.start, within.start), min(span.end, within.end)) if within else span


def judge_period(books: Books, term: Term, span: Span, utilisation: Utilisation | None) -> PeriodReport:
    targets, policy = books.targets(term), term.policy
    clusters = books.of(policy, span)
    found = judge(clusters, shares_of(targets))
    zone, leaves = ZoneInfo(policy.timezone), policy.leaves()
    shares = (found.target, found.attainable, found.delivered)
    blended = {part for target in targets.values() for part in target.parts}
    return PeriodReport(
        start=iso(term.span.start, zone),
        end=iso(term.span.end, zone),
        complete=span == term.span and books.as_of.moment >= span.end,
        mae=found.mae,
        attainable_mae=found.attainable_mae,
        rmse=found.rmse,
        measured_from=iso(span.start, zone),
        measured_to=iso(max(span.start, min(span.end, books.as_of.moment)), zone),
        policy=term.digest,
        resource=policy.resource,
        delivered_hours=tidy(found.total),
        unassigned_hours=tidy(found.unassigned_hours),
        unassigned_accounts=_unassigned_accounts(clusters),
        utilisation=utilisation(span) if utilisation else None,
        domains=_rows(list(targets), *shares, found.hours, found.demand_hours, found.estimated_hours),
        blend={part: getattr(policy.blend, part) for part in PARTS if part in blended},
        targets=[_making(name, leaves[name], target) for name, target in targets.items()],
    )


def summed(periods: Sequence[PeriodReport], books: Sequence[Book], utilisation: float | None) -> Balance:
    """Each period's target weighs as much as its hours. `books` are those of all the periods."""
    counted = [period for period in periods if period.delivered_hours] or periods[-1:]
    names = list(dict.fromkeys(domain.name for period in reversed(counted) for domain in period.domains))
    total, place = sum(period.delivered_hours for period in counted), {n: i for i, n in enumerate(names)}
    sums = np.zeros((len(names), 6))
    for period in periods:
        weight = period.delivered_hours / total if total else float(period is periods[-1])
        for d in (domain for domain in period.domains if domain.name in place):
            shares = weight * vector([d.target_share, d.attainable_share, d.delivered_share])
            sums[place[d.name]] += [*shares, d.delivered_hours, d.demand_hours, d.estimated_demand_hours]
    target, attainable, delivered = sums.T[:3]
    begun = [period for period in periods if period.measured_to != period.measured_from] or periods[:1]
    return Balance(
        measured_from=periods[0].measured_from,
        measured_to=begun[-1].measured_to,
        mae=mae(delivered, target) if total else None,
        attainable_mae=mae(delivered, attainable) if total else None,
        rmse=rmse(delivered, target) if total else None,
        delivered_hours=tidy(total),
        unassigned_hours=tidy(sum(period.unassigned_hours for period in periods)),
        unassigned_accounts=_unassigned_accounts(books),
        utilisation=utilisation,
        domains=_rows(names, *sums.T),
    )


def _rows(names: Sequence[str], *columns: Vector) -> list[DomainReport]:
    """From the three shares, and then the hours delivered, asked for and estimated."""
    total = float(columns[3].sum())
    return [
        DomainReport(
            name=name,
            delivered_hours=tidy(hours),
            target_share=tidy(target),
            attainable_share=tidy(attainable),
            delivered_share=tidy(delivered),
            demand_gap=tidy(attainable - target),
            scheduling_gap=tidy(delivered - attainable),
            demand_hours=tidy(demand),
            estimated_demand_hours=tidy(estimated),
            target_hours=round(target * total, 6),
            demand_gap_hours=round((attainable - target) * total, 6) + 0.0,
            scheduling_gap_hours=round((delivered - attainable) * total, 6) + 0.0,
        )
        for name, target, attainable, delivered, hours, demand, estimated in zip(
            names, *(column.tolist() for column in columns), strict=True
        )
    ]


def _making(name: str, domain: Domain, target: Target) -> TargetReport:
    return TargetReport(
        name=name,
        basis="blend" if domain.parts else "share" if domain.hours is None else "hours",
        given=domain.share if domain.hours is None else domain.hours,
        parts={part: tidy(value) for part, value in target.parts.items()},
        base=tidy(target.base),
        carried=tidy(target.carried),
        floor=tidy(target.floor),
        ceiling=tidy(target.ceiling),
        hard_ceiling=domain.hard_ceiling,
        share=tidy(target.share),
    )


def tidy(value: float) -> float:
    """Drops floating-point dust, and the sign of a zero."""
    return round(float(value), 12 if abs(value) <= 1 else 9) + 0.0


def _unassigned_accounts(books: Sequence[Book]) -> list[str]:
    totals = Counter[str]()
    for book in books:
        totals.update(book.unassigned())
    return sorted(totals, key=lambda account: (-round(totals[account], 6), account))
