"""Works out what may be dropped: what is past its age, and that nothing needs any more."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fairsteer.control.runs import AsOf
from fairsteer.control.windows import HISTORY
from fairsteer.model.times import DAY, Span, iso
from fairsteer.policy.load import load_policy
from fairsteer.policy.targets import needs_past_usage
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.shelf import Shelf
from fairsteer.service.polling import earliest_needed
from fairsteer.settings.config import Config
from fairsteer.store import pruning
from fairsteer.store.database import Database
from fairsteer.store.pool import Pool
from fairsteer.store.pruning import Surplus
from fairsteer.store.reports import ReportStore
from fairsteer.store.store import Store

REST = 0.15
"""The least between two batches. A writer that waits for SQLite tries again every 0.1 seconds."""


class Limit(NamedTuple):
    before: int
    why: str = ""
    """What holds it back, if more stays than the age asks for."""


class Cut(NamedTuple):
    what: str
    cluster: str
    """Empty for what belongs to no one cluster."""
    limit: Limit
    surplus: Surplus

    def told(self, count: int) -> str:
        where = f" of {self.cluster}" if self.cluster else ""
        return f"{self.what}{where}: {count:,} dropped, from before {iso(self.limit.before)}"


def _sleep(seconds: float) -> bool:
    time.sleep(seconds)
    return True


def carry_out(cut: Cut, goes_on: Callable[[float], bool] = _sleep) -> int:
    """`goes_on` rests for so many seconds after each batch, in which any writer that waits has its turn."""
    count, began = 0, time.monotonic()
    for dropped in cut.surplus.drop():
        count += dropped
        if not goes_on(max(REST, time.monotonic() - began)):
            break
        began = time.monotonic()
    return count


@dataclass
class Pruner:
    config: Config
    database: Database
    clock: int

    @cached_property
    def _pool(self) -> Pool:
        return Pool([Store(self.database, name) for name in self.config.cluster_names])

    @cached_property
    def _shelf(self) -> ReportStore:
        return ReportStore(self.database, self.config.cluster_names)

    @cached_property
    def now(self) -> int:
        """No later than the newest job's end, so that a clock that leaps ahead takes no history with it."""
        ends = [end for store in self._pool.stores if (end := pruning.newest_end(store))]
        return min(self.clock, max(ends, default=self.clock))

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self._pool.decisions() or [(0, load_policy(self.config.policy))])

    @cached_property
    def _open(self) -> list[Limit]:
        """The periods whose report is yet to be made."""
        limits = [Limit(self._timeline.term_at(self.now).span.start, "the open period")]
        if marks := self._shelf.marks():
            limits.append(Limit(self._timeline.term_at(marks.closed_to).span.start, "a report that is due"))
        return limits

    def _needed_for_targets(self) -> Iterator[Limit]:
        """The next period counts too, since a policy may change on a date."""
        term = self._timeline.term_at(self.now)
        for each in (term, self._timeline.term_at(term.span.end)):
            yield Limit(earliest_needed(self._timeline, each), "what the policy looks back on")

    @cached_property
    def _needed_by_controller(self) -> Limit:
        return Limit(self.now - (HISTORY + 1) * self.config.controller.window, "the controller's outlook")

    def _needed_by_polls(self) -> Iterator[Limit]:
        """A poll would only fetch these again."""
        for store in self._pool.stores:
            polling, polled_to = self.config.on(store.cluster).cluster.polling, store.jobs.marks().polled_to
            yield Limit(self.now - polling.backfill, "polling.backfill")
            yield Limit(self.now - polling.rescan, "polling.rescan")
            yield Limit((polled_to or self.now) - polling.overlap, f"the next poll of {store.cluster}")

    def _limit(self, age: int, *needs: Limit) -> Limit:
        return min([Limit(max(self.now - age, 0) // DAY * DAY), *needs])

    def cuts(self) -> Iterator[Cut]:
        """Each is worked out when it is asked for, so after the one before has been carried out."""
        ages, targets = self.config.retention, [*self._needed_for_targets()]
        for what, age, needs, find in (
            ("cycles", ages.cycles, self._open, pruning.cycles),
            ("cycle_detail", ages.cycle_detail, self._open[:1], pruning.cycle_detail),
            ("journal", ages.journal, self._open, pruning.journal),
            ("usage_windows", ages.usage_windows, [self._needed_by_controller], pruning.usage_windows),
            ("tallies", ages.cycle_detail, targets, pruning.tallies),
            ("job_requests", ages.job_requests, [], pruning.job_requests),
        ):
            if age:
                yield from self._on_each(what, self._limit(age, *needs), find)
        for what, age, among in (
            ("reports", ages.reports, pruning.reports),
            ("deliveries", ages.deliveries, pruning.deliveries),
        ):
            if age:
                limit = self._limit(age)
                yield Cut(what, "", limit, among(self._shelf, limit.before))
        if ages.jobs:
            needs = [*self._open, *targets, self._needed_by_controller, *self._needed_by_polls()]
            before, why = self._limit(ages.jobs, *needs)
            limit = Limit(self._timeline.term_at(max(before, DAY)).span.start, why)
            yield from self._on_each("jobs", limit, self._jobs)
            limit = self._limit(ages.jobs)
            yield Cut("rejected_rows", "", limit, pruning.rejected_rows(self.database, limit.before))

    def _on_each(self, what: str, limit: Limit, find: Callable[[Store, int], Surplus]) -> Iterator[Cut]:
        return (Cut(what, store.cluster, limit, find(store, limit.before)) for store in self._pool.stores)

    def _jobs(self, store: Store, before: int) -> Surplus:
        surplus = pruning.jobs(store, before)

        def drop() -> Iterator[int]:
            if surplus.count():
                self._fix_targets(store, before)
                yield from surplus.drop()

        return Surplus(surplus.count, drop)

    def _fix_targets(self, store: Store, before: int) -> None:
        """A period that stays may owe its targets to jobs that go, unless the daemon has fixed them."""
        clerks = [Clerk(each.jobs, shelf=Shelf(each.jobs)) for each in self._pool.stores]
        books = Books(clerks, self._timeline, AsOf(self.now), self._pool.fixed_targets)
        for term in self._timeline.terms(Span(before, self.now)):
            looks_back = needs_past_usage(term.policy) or term.policy.carry_over.fraction
            if looks_back and earliest_needed(self._timeline, term) < before:
                store.policies.fix_targets(term, books.targets(term))
