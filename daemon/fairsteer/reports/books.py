"""Accounting data under the policies that judge it: the one path from records to targets and deviations."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from fairsteer.control.deviation import GAVE_UP, Book, judge
from fairsteer.control.habits import LOOKBACK
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs
from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobs import Job, JobKey, first_moment, last_moment
from fairsteer.model.times import Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy
from fairsteer.policy.targets import Targets, compute_targets, needs_past_usage, shares_of
from fairsteer.policy.timeline import MAX_PERIODS, Term, Timeline


class Records(Protocol):
    def overlapping(self, span: Span) -> list[Job]:
        """At least every record that waited or ran within `span`."""

    def extent(self) -> Span | None: ...

    def tree(self) -> AccountTree: ...


class RecordsInMemory:
    """Keeps the latest sighting of each record, as a store does."""

    def __init__(
        self, sightings: Iterable[Job], tree: AccountTree | None = None, patience: int | None = None
    ) -> None:
        """With `patience`, jobs that were last seen waiting give up after that long."""
        latest: dict[JobKey, Job] = {}
        for job in sightings:
            known = latest.get(job.key)
            if known is None or job.supersedes(known):
                latest[job.key] = job
        self.jobs = list(latest.values())
        self._tree = tree or {}
        dated = [job for job in self.jobs if first_moment(job)]
        self._extent = Span(min(map(first_moment, dated)), max(map(last_moment, dated))) if dated else None
        if patience is not None:
            self.jobs = [
                job._replace(end=job.eligible + patience, state=GAVE_UP)
                if job.start is None and job.end is None and job.eligible
                else job
                for job in self.jobs
            ]

    def overlapping(self, span: Span) -> list[Job]:
        return self.jobs

    def extent(self) -> Span | None:
        return self._extent

    def tree(self) -> AccountTree:
        return self._tree


@dataclass
class Books:
    records: Records
    timeline: Timeline
    as_of: AsOf
    fixed: Callable[[Term], Targets | None] = lambda term: None
    """The targets that the daemon fixed when a period began."""
    _books: dict[int, tuple[Span, Book]] = field(default_factory=dict)
    _targets: dict[Span, Targets] = field(default_factory=dict)

    def book(self, policy: Policy, span: Span) -> Book:
        """Reads the records once for each policy, unless a later call needs more."""
        span = Span(span.start - LOOKBACK, span.end)
        loaded, book = self._books.get(id(policy), (span, None))
        if book is None or span.start < loaded.start or span.end > loaded.end:
            span = Span(min(span.start, loaded.start), max(span.end, loaded.end))
            runs = Runs.of(self.records.overlapping(span), Meter.of(policy), self.as_of)
            book = Book(runs, Matcher(policy, self.records.tree()))
            self._books[id(policy)] = (span, book)
        return book

    def targets(self, term: Term) -> Targets:
        """Carry-over ties each period to the one before, back to one that is fixed or has no data."""
        chain = [term]
        extent = self.records.extent() if term.policy.carry_over.fraction and not self._known(term) else None
        while extent and len(chain) < MAX_PERIODS and not self._known(oldest := chain[-1]):
            if not oldest.policy.carry_over.fraction or oldest.span.start <= extent.start:
                break
            chain.append(self.timeline.term_at(oldest.span.start - 1))
        for link in chain[1:2] + chain[2:][-1:]:
            self.book(link.policy, link.span)  # Both ends first, so that each link does not read again.
        before = None
        for link in reversed(chain):
            if not self._known(link):
                owed = self._owed(before) if before else None
                self._targets[link.span] = compute_targets(
                    link.policy, link.span, self._past_usage(link), owed
                )
            before = link
        return self._targets[term.span]

    def _known(self, term: Term) -> bool:
        if term.span not in self._targets and (fixed := self.fixed(term)):
            self._targets[term.span] = fixed
        return term.span in self._targets

    def _past_usage(self, term: Term) -> dict[str, float] | None:
        if not needs_past_usage(term.policy):
            return None
        past = Span(term.span.start - term.policy.blend.lookback, term.span.start)
        book = self.book(term.policy, past)
        return dict(zip(book.matcher.domains, book.total(book.runs.hours(past)).tolist(), strict=False))

    def _owed(self, term: Term) -> dict[str, float]:
        targets = self._targets[term.span]
        deviation = judge(self.book(term.policy, term.span), term.span, shares_of(targets))
        return dict(zip(targets, (deviation.attainable - deviation.delivered).tolist(), strict=True))
