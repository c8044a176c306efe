"""Accounting data under the policies that judge it: the one path from records to targets and deviations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fairsteer.control.deviation import Book, judge
from fairsteer.control.flow import Flow, Grid
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs
from fairsteer.control.windows import measure_windows
from fairsteer.model.times import Span
from fairsteer.model.windows import Window
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy
from fairsteer.policy.targets import Targets, compute_targets, needs_past_usage, shares_of
from fairsteer.policy.timeline import MAX_PERIODS, Term, Timeline
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.records import extent_of


@dataclass
class Books:
    """Shares are judged over all the clusters together, each with its own account tree and GPU weights."""

    clerks: Sequence[Clerk]
    """One for each cluster."""
    timeline: Timeline
    as_of: AsOf
    fixed: Callable[[Term], Targets | None] = lambda term: None
    """The targets that the daemon fixed when a period began."""
    _books: dict[tuple[int, Span], list[Book]] = field(default_factory=dict)
    _matchers: dict[tuple[int, str], Matcher] = field(default_factory=dict)
    _targets: dict[Span, Targets] = field(default_factory=dict)

    @cached_property
    def extent(self) -> Span | None:
        return extent_of(clerk.records for clerk in self.clerks)

    def of(self, policy: Policy, span: Span) -> list[Book]:
        """A book for each cluster."""
        if (id(policy), span) not in self._books:
            self._books[id(policy), span] = [self._book(clerk, policy, span) for clerk in self.clerks]
        return self._books[id(policy), span]

    def _book(self, clerk: Clerk, policy: Policy, span: Span) -> Book:
        tally = clerk.tally(Meter.of(policy, clerk.records.cluster), span, self.as_of)
        return Book(tally, self.matcher(clerk, policy), span, self.as_of)

    def users(self) -> set[str]:
        """Of every book that has been opened."""
        tallies = (book.tally for books in self._books.values() for book in books)
        return {user for tally in tallies for user in tally.owners["user"].unique().to_pylist()}

    def matcher(self, clerk: Clerk, policy: Policy) -> Matcher:
        key = (id(policy), clerk.records.cluster)
        if key not in self._matchers:
            self._matchers[key] = Matcher(policy, clerk.records.tree())
        return self._matchers[key]

    def flow(self, policy: Policy, grid: Grid) -> Flow:
        """Over all the clusters. The grid must not reach past `as_of`."""
        flow = Flow.empty(grid, len(policy.leaves()) + 1)
        for clerk in self.clerks:
            meter = Meter.of(policy, clerk.records.cluster)
            clerk.add_flow(flow, meter, self.matcher(clerk, policy), self.as_of)
        return flow

    def windows(self, policy: Policy, span: Span, length: int, only: Clerk | None = None) -> list[Window]:
        def pieces() -> Iterator[tuple[Runs, Matcher]]:
            for clerk in [only] if only else self.clerks:
                meter, matcher = Meter.of(policy, clerk.records.cluster), self.matcher(clerk, policy)
                for runs in clerk.runs(clerk.records.overlapping(span), meter, self.as_of):
                    yield runs, matcher

        return measure_windows(pieces(), list(policy.leaves()), span, length)

    def targets(self, term: Term) -> Targets:
        """Carry-over ties each period to the one before, back to one that is fixed or has no data."""
        chain = [term]
        extent = self.extent if term.policy.carry_over.fraction and not self._known(term) else None
        while extent and len(chain) < MAX_PERIODS and not self._known(oldest := chain[-1]):
            if not oldest.policy.carry_over.fraction or oldest.span.start <= extent.start:
                break
            chain.append(self.timeline.term_at(oldest.span.start - 1))
        before = None
        for link in reversed(chain):
            if not self._known(link):
                owed = self._owed(before) if before else None
                self._targets[link.span] = compute_targets(
                    link.policy, link.span, self.past_usage(link), owed
                )
            before = link
        return self._targets[term.span]

    def _known(self, term: Term) -> bool:
        if term.span not in self._targets and (fixed := self.fixed(term)):
            self._targets[term.span] = fixed
        return term.span in self._targets

    def past_usage(self, term: Term) -> dict[str, float] | None:
        if not needs_past_usage(term.policy):
            return None
        past = Span(term.span.start - term.policy.blend.lookback, term.span.start)
        domains = list(term.policy.leaves())
        hours = sum((book.hours for book in self.of(term.policy, past)), np.zeros(len(domains) + 1))
        return dict(zip(domains, hours.tolist(), strict=False))

    def _owed(self, term: Term) -> dict[str, float]:
        targets = self._targets[term.span]
        deviation = judge(self.of(term.policy, term.span), shares_of(targets))
        return dict(zip(targets, (deviation.attainable - deviation.delivered).tolist(), strict=True))
