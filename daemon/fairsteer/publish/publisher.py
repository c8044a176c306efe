"""One round of reporting: keeps each report that is due, and then works through the outbox."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fairsteer.errors import FairsteerError, StoreError
from fairsteer.model.times import show_duration, show_moment
from fairsteer.policy.timeline import Timeline
from fairsteer.publish.agenda import Order, Step, is_current, next_step
from fairsteer.publish.courier import Courier, pause_after
from fairsteer.publish.site import Draft, Site
from fairsteer.store.database import Database
from fairsteer.store.outbox import Delivery
from fairsteer.store.pool import Pool
from fairsteer.store.reports import Kept, Marks, ReportStore
from fairsteer.store.store import Store

Maker = Callable[[Site, Order, int], Draft]


class Busy(StoreError):
    """Another fairsteer is reporting from the same store."""


class Trouble(NamedTuple):
    message: str
    failure: bool = False


News = Kept | Delivery | Trouble


@dataclass
class Publisher:
    site: Site
    database: Database
    maker: Maker
    clock: Callable[[], float] = time.time
    stopping: Callable[[], bool] = lambda: False
    _failures: int = field(default=0, init=False)
    _not_before: float = field(default=0, init=False)

    def __post_init__(self) -> None:
        clusters = self.site.config.cluster_names
        self.store = ReportStore(self.database, clusters)
        self.courier = Courier(self.site.config.reports, self.store, self.clock)
        self._pool = Pool([Store(self.database, name) for name in clusters])

    def round(self, *, at_once: bool = False, again: int | None = None) -> Iterator[News]:
        """`at_once` waits out no pause, and takes up failed deliveries too: report `again`'s, if given."""
        with self._alone():
            if self.clock() >= self._not_before:
                yield from self._catch_up()
            if at_once:
                self.courier.revive(again)
            yield from self.courier.deliver(self.stopping, at_once=at_once)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(self.database.exclusive("reports", wait=0))
            except StoreError as error:
                if error.__cause__:
                    raise
                raise Busy("another fairsteer is making or sending reports just now; try again") from None
            yield

    def _catch_up(self) -> Iterator[News]:
        now, marks = int(self.clock()), self.store.marks()
        if marks is None:
            # What closed before the first start is history, which nobody is waiting for.
            self.store.keep([], Marks(now, now))
            return
        read = {store.cluster: store.jobs.marks().polled_to or 0 for store in self._pool.stores}
        if not (decisions := self._pool.decisions()):
            return
        config, timeline, read_to = self.site.config, Timeline(decisions), min(read.values())
        while not self.stopping() and (step := next_step(config, timeline, marks, read_to, now)):
            try:
                yield from self._take(step, now)
            except FairsteerError as error:
                yield self._postpone(step, timeline, error)
                return
            marks, self._failures = step.marks, 0
        if not is_current(config, read_to, now) and next_step(config, timeline, marks, now, now):
            behind = min(read, key=read.__getitem__)
            yield Trouble(f"a report is due, and waits until cluster {behind}'s accounting has been read")

    def _take(self, step: Step, now: int) -> Iterator[News]:
        parcels, warnings = self.maker(self.site, step.order, now) if step.order else Draft([], [])
        kept = self.store.keep(parcels, step.marks)
        if kept:
            self.courier.supersede(kept[-1])
            self.store.prune(self.site.config.reports.keep_scheduled)
        yield from kept
        yield from map(Trouble, warnings)

    def _postpone(self, step: Step, timeline: Timeline, error: FairsteerError) -> Trouble:
        self._failures += 1
        pause = pause_after(self._failures)
        self._not_before = self.clock() + pause
        period = (
            f" of the period from {show_moment(step.order.span.start, timeline.zone)}" if step.order else ""
        )
        said = f"the report{period} could not be made, and is put off for {show_duration(pause)}: {error}"
        return Trouble(said, failure=True)
