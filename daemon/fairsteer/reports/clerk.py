"""Tallies one cluster's records, reading as few as it can."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from fairsteer.control.class_hours import ClassMeter
from fairsteer.control.deviation import domains_of
from fairsteer.control.flow import Flow
from fairsteer.control.meter import Meter
from fairsteer.control.runs import AsOf, Runs
from fairsteer.control.tally import EDITION, LOOKBACK, Tally, add_up
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.shares import Vector
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.reports.records import Records
from fairsteer.reports.shelf import Shelf
from fairsteer.store.jobs import JobStore
from fairsteer.store.tallies import Edition, TallyKey, TallyStore

SETTLING = HOUR
"""How long after its end a record is left out of stored tallies, as it may yet be corrected."""
WORTH_KEEPING = 5000
"""How many settled records it takes before a new tally is stored."""
_MOST_HELD = 3


@dataclass
class Clerk:
    """With `keeps`, it stores tallies of what has settled. It uses stored ones in any case."""

    records: Records
    keeps: bool = False
    shelf: Shelf | None = None
    """With one, it counts from volumes. That is far quicker, but does not tell shapes of job apart."""
    _held: dict[TallyKey, tuple[Edition, Tally]] = field(default_factory=dict)

    def runs(self, pieces: Iterable[JobTable], meter: Meter, as_of: AsOf) -> Iterator[Runs]:
        return map(self._counter(meter, as_of), pieces)

    def _counter(self, meter: Meter, as_of: AsOf) -> Callable[[JobTable], Runs]:
        reservations = self.records.reservations() if meter.reservations else NO_JOBS
        return partial(Runs.of, meter=meter, as_of=as_of, reservations=reservations)

    def tally(self, meter: Meter, span: Span, as_of: AsOf) -> Tally:
        with self._one_view():
            if self.shelf and (found := self.shelf.overlapping(Span(span.start - LOOKBACK, span.end), meter)):
                return found.tally(span, as_of, self._counter(meter, as_of))
            settled, horizon = self._settled(meter, span, as_of)
            rest = self.runs(self.records.overlapping(Span(horizon, span.end)), meter, as_of)
            return add_up(settled, (Tally.of(runs, span) for runs in rest))

    def add_flow(self, flow: Flow, meter: Meter, matcher: Matcher, as_of: AsOf) -> None:
        with self._one_view():
            if self.shelf and (found := self.shelf.overlapping(flow.grid.span, meter)):
                found.add_to(flow, matcher, self._counter(meter, as_of))
                return
            for runs in self.runs(self.records.overlapping(flow.grid.span), meter, as_of):
                flow.add(runs, domains_of(runs.jobs.arrow, matcher))

    def class_hours(self, classes: ClassMeter, meter: Meter, as_of: AsOf) -> Vector:
        with self._one_view():
            if self.shelf and (found := self.shelf.overlapping(classes.span, meter)):
                return found.class_hours(classes, self._counter(meter, as_of))
            pieces = self.runs(self.records.overlapping(classes.span), meter, as_of)
            return sum(map(classes.of_runs, pieces), classes.nothing())

    def tally_now(self, meter: Meter, span: Span, as_of: AsOf) -> tuple[Tally, Runs, int]:
        """For a period that is open. Also gives every record that has not ended before the moment given."""
        assert isinstance(self.records, JobStore)
        with self._one_view():
            settled, horizon = self._settled(meter, span, as_of)
            recent = self.records.recent(horizon).overlapping(Span(horizon, span.end))
            (runs,) = self.runs([recent], meter, as_of)
        return Tally.added([settled, Tally.of(runs, span)]), runs, horizon

    def _one_view(self) -> AbstractContextManager[None]:
        """A record saved between reading a tally and reading the rest would be in neither."""
        return self.records.database.pinned() if isinstance(self.records, JobStore) else nullcontext()

    def _settled(self, meter: Meter, span: Span, as_of: AsOf) -> tuple[Tally, int]:
        """The tally of the records that had ended before a horizon, and that horizon."""
        reach, jobs = Span(span.start - LOOKBACK, span.end), self.records
        tally, horizon = Tally.of_nothing(), reach.start
        if not isinstance(jobs, JobStore):
            return tally, horizon
        store, revision = TallyStore(jobs.database, jobs.cluster), jobs.marks().revision or 0
        key = TallyKey(hashlib.sha256(repr((EDITION, meter)).encode()).hexdigest()[:16], reach)
        if (edition := store.newest(key, as_of.moment)) and (stored := self._load(store, key, edition)):
            tally, horizon = stored, edition.horizon
        fresh = Span(horizon, as_of.moment - SETTLING)
        if self.keeps and jobs.count_ended(fresh, span.end, WORTH_KEEPING) == WORTH_KEEPING:
            more = self.runs(jobs.ended(fresh, span.end), meter, as_of)
            tally, horizon = add_up(tally, (Tally.of(runs, span) for runs in more)), fresh.end
            if store.keep(key, Edition(horizon, revision), tally.to_bytes()):
                self._hold(key, Edition(horizon, revision), tally)
        return tally, horizon

    def _load(self, store: TallyStore, key: TallyKey, edition: Edition) -> Tally | None:
        if key not in self._held or self._held[key][0] != edition:
            if (content := store.content(key, edition)) is None:
                return None
            self._hold(key, edition, Tally.from_bytes(content))
        return self._held[key][1]

    def _hold(self, key: TallyKey, edition: Edition, tally: Tally) -> None:
        self._held = dict(list(self._held.items())[-_MOST_HELD:]) | {key: (edition, tally)}
