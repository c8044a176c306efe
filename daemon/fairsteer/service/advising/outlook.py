"""Forecasts put to use in the daemon: a chore that looks to the period's end, and what a cycle reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairsteer.advisers.runtime.answers import RUN_TIMES, Answers
from fairsteer.control.foresight import Ahead
from fairsteer.control.meter import Meter
from fairsteer.control.outlook import Outlook
from fairsteer.control.queue import Queue
from fairsteer.control.runs import AsOf
from fairsteer.model.advice import Advice
from fairsteer.model.findings import Finding, Level
from fairsteer.model.forecast import DEMAND, DemandForecast
from fairsteer.model.shares import Vector
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.policy.targets import Targets
from fairsteer.policy.timeline import Timeline
from fairsteer.reports.books import Books
from fairsteer.reports.clerk import Clerk
from fairsteer.reports.foresight import OUTLOOK, Foresight, basis_of, foresee
from fairsteer.reports.heading import outlook_of
from fairsteer.reports.model import Heading
from fairsteer.reports.shelf import Shelf
from fairsteer.reports.tables import percent
from fairsteer.reports.verdict import crowding_verdict
from fairsteer.reports.wording import likely
from fairsteer.service.advising.chore import Chore, Work
from fairsteer.settings.advisers.uses import Uses
from fairsteer.settings.config import Config
from fairsteer.store.pool import Pool
from fairsteer.store.store import Store

_NO_USES = Uses.model_validate(dict.fromkeys(Uses.model_fields, False))
_MOST_NAMED = 3
_REPORT = "`fairsteer report` has the figures"
_MISSES = {
    "out_of_reach": ("it can no longer reach it", "the committee should know"),
    "needs_demand": ("it asks for too little", "its lead should know"),
}
_UNSERVED = ("it asks for enough, but is served too little", "see `fairsteer explain` for this domain")


def _uses(config: Config) -> Uses:
    return config.advisers.forecast.uses if config.advisers.forecast else _NO_USES


def chores(config: Config) -> list[Chore]:
    uses = _uses(config)
    return [Chore(OUTLOOK, look_ahead, HOUR, "recent pace")] * (
        uses.projection or uses.warnings or uses.capacity
    )


def look_ahead(work: Work) -> Advice | None:
    """Over all the clusters, as the report does it."""
    uses, term, store = _uses(work.config), work.term, work.store
    stores = {name: Store(store.database, name) for name in work.config.cluster_names}
    pool, meter = Pool(list(stores.values())), Meter.of(term.policy, store.cluster)
    others = (each.cycles.last(measured=True) for name, each in stores.items() if name != store.cluster)
    capacity = Queue(work.snapshot, meter, Matcher(term.policy, {})).capacity
    capacity += sum(cycle.capacity or 0.0 for cycle in others if cycle)
    if not (capacity and (decisions := pool.decisions())):
        return None
    clerks = [Clerk(each.jobs, shelf=Shelf(each.jobs)) for each in pool.stores]
    books = Books(clerks, Timeline(decisions), AsOf(work.now), pool.fixed_targets)
    made = (uses.projection or uses.capacity) and foresee(
        books, capacity, lambda c, name: stores[c].advice.get(name)
    )
    found = made or Foresight(work.now, basis_of(books), {}, None)
    could_use, crowding = (
        found.could_use if uses.projection else {},
        found.crowding if uses.capacity else None,
    )
    found = replace(found, could_use=could_use, crowding=crowding)
    outlook = outlook_of(books, capacity, found)
    misses = (
        [heading for heading in outlook.domains if heading.likely_miss] if outlook and uses.warnings else []
    )
    said = [*map(_miss, misses[:_MOST_NAMED])]
    said += [f"{len(misses)} domains in all are heading for a miss."] * (len(misses) > _MOST_NAMED)
    said += ["No domain is heading for a miss."] * bool(outlook and uses.warnings and not misses)
    said += [crowding_verdict(crowding, term.policy.resource)] if crowding else []
    content = replace(found, misses={heading.name: heading.prospect for heading in misses}).to_bytes()
    return Advice(
        OUTLOOK, work.now, "forecast" if could_use else "recent pace", " ".join(said), content=content
    )


def _miss(heading: Heading) -> str:
    ends = f"{percent(heading.heading_share)} (likely {likely(heading)})"
    return f"{heading.name} is heading for {ends}, short of its target of {percent(heading.target_share)}."


@dataclass(frozen=True)
class Advised:
    """What one cycle takes from stored advice. What is switched off or unsound is None, or is left out."""

    config: Config
    store: Store
    queue: Queue

    @property
    def _now(self) -> int:
        return self.queue.snapshot.taken

    @cached_property
    def _forecast(self) -> DemandForecast | None:
        advice = self.store.advice.get(DEMAND)
        found = DemandForecast.from_bytes(advice.content) if advice else None
        return found if found and found.resource == self.queue.meter.resource else None

    def run_times(self) -> Vector | None:
        """Of the jobs of `queue.held`."""
        if not (self.config.advisers.run_times and self.config.advisers.run_times.booked_hours):
            return None
        answers = Answers.of(self.store.advice.get(RUN_TIMES), self._now)
        return answers.of_jobs([job.job_id for job in self.queue.held.jobs]) if answers else None

    def work(self, domains: Sequence[str]) -> Ahead | None:
        if not _uses(self.config).expected_work:
            return None
        return Ahead.of(self._forecast, "submitted_total", domains, self.queue.capacity, self._now)

    def capped(self, outlook: Outlook, targets: Targets) -> Outlook:
        if not _uses(self.config).caps:
            return outlook
        length, capacity = self.config.controller.window, self.queue.capacity
        demand, start = (
            Ahead.of(self._forecast, "demand", list(targets), capacity, self._now),
            self._now // length * length,
        )
        return outlook.foreseeing(demand, targets, capacity, Span(start, start + length))

    def findings(self, books: Books, targets: Targets) -> Iterator[Finding]:
        """They hold no figure that moves, so the log tells of each only once."""
        found = (
            Foresight.stored(self.store.advice.get(OUTLOOK), books) if _uses(self.config).warnings else None
        )
        for name, target in targets.items():
            if found and name in found.misses:
                why, fix = _MISSES.get(found.misses[name], _UNSERVED)
                said = f"{name} is heading for a miss of its target of {percent(target.share)}: {why}"
                yield Finding(Level.WARNING, "heading-for-a-miss", said, f"{fix}; {_REPORT}")
