"""Finds the closed periods whose hours are no longer those of their kept report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from zoneinfo import ZoneInfo

from fairsteer.model.text import hours_of
from fairsteer.model.times import Span, iso
from fairsteer.policy.schema import UNASSIGNED
from fairsteer.reports.books import Books
from fairsteer.reports.model import Balance, DomainDetail, Report, Revision
from fairsteer.reports.records import dropped_before
from fairsteer.reports.report import judge_period
from fairsteer.reports.wording import joined, rounded, show_date, show_range
from fairsteer.store.pool import Pool
from fairsteer.store.reports import Kept, ReportStore

RECENT = 4
"""How many of the newest kept periods are checked, beside those in the report's range."""
_LEAST_HOURS, _LEAST_PART = 0.05, 1e-6
"""A smaller change is not worth a word."""


def delivered(balance: Balance) -> dict[str, float]:
    """Only these are compared. Demand is in part an estimate, which moves with every job that ends."""
    return {d.name: d.delivered_hours for d in balance.domains} | {UNASSIGNED: balance.unassigned_hours}


def newest_editions(pool: Pool) -> dict[Span, Kept]:
    """Of the closed periods that were kept for exactly these clusters, oldest first."""
    clusters = sorted(store.cluster for store in pool.stores)
    kept = ReportStore(pool.stores[0].database, clusters).kept("closed") if clusters else []
    return dict(sorted({each.span: each for each in kept if each.clusters == clusters}.items()))


def with_revisions(report: Report, pool: Pool, books: Books, span: Span | None) -> Report:
    """Not of time whose jobs were once dropped: what has come back of them may be only a part."""
    kept_from = dropped_before((store.jobs for store in pool.stores), ever=True)
    editions = [kept for kept in newest_editions(pool).values() if kept.period_start >= kept_from]
    within = [kept for kept in editions[:-RECENT] if span and span.start < kept.period_end <= span.end]
    return replace(report, revisions=list(_revisions(books, [*within, *editions[-RECENT:]])))


def _revisions(books: Books, editions: Iterable[Kept]) -> Iterator[Revision]:
    for kept in editions:
        term = books.timeline.term_at(kept.period_start)
        alike = (term.span, term.digest, term.policy.resource) == (kept.span, kept.digest, kept.resource)
        # A report that is cut before the kept one knows less, and nothing newer.
        if not alike or books.as_of.moment < (kept.as_of if books.as_of.stated else kept.period_end):
            continue
        now = delivered(judge_period(books, term, term.span, None))
        pairs = {name: (kept.hours.get(name, 0.0), hours) for name, hours in now.items()}
        changed = {
            n: (a, b) for n, (a, b) in pairs.items() if abs(b - a) >= max(_LEAST_HOURS, _LEAST_PART * a)
        }
        if changed:
            zone = ZoneInfo(kept.timezone)
            start, end, made = (iso(moment, zone) for moment in (*kept.span, kept.made_at))
            note = (
                f"Late or corrected records have changed the {hours_of(kept.resource)} of "
                f"{show_range(start, end)} since that period's report was kept on {show_date(made[:10])}."
            )
            yield Revision(start, end, made, changed, note)


def told_revisions(report: Report) -> Report:
    """Puts them into the verdict, and each domain's own into its verdict."""

    def detail(found: DomainDetail) -> DomainDetail:
        return replace(found, verdict=found.verdict + _sentences(report.revisions, found.name))

    verdict = report.verdict + _sentences(report.revisions)
    return replace(report, verdict=verdict, details=[*map(detail, report.details)])


def _sentences(revisions: Iterable[Revision], only: str | None = None) -> list[str]:
    said = []
    for revision in revisions:
        changes = {name: now - then for name, (then, now) in revision.hours.items() if only in (None, name)}
        parts = [
            f"{name} has {rounded(abs(change))} {'more' if change > 0 else 'fewer'}"
            for name, change in sorted(changes.items(), key=lambda item: -abs(item[1]))
        ]
        if parts:
            said.append(f"{revision.note.removesuffix('.')}: {joined(parts)}.")
    return said
