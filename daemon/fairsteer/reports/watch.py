"""What the daemon saw and did within a range."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from fairsteer.model.actions import Action
from fairsteer.model.knobs import Field
from fairsteer.model.loans import RECALL
from fairsteer.model.plan import Status
from fairsteer.model.shares import Vector, vector
from fairsteer.model.text import counted
from fairsteer.model.times import Span, iso, show_moment
from fairsteer.reports.model import Event, Steering
from fairsteer.store import approvals, doings
from fairsteer.store.pool import Pool

_MOST_EVENTS = 40
_WRITING = (Action.STEER, RECALL)


@dataclass(frozen=True)
class Watch:
    pool: Pool
    span: Span

    @cached_property
    def _loads(self) -> list[Vector]:
        """For each cluster, the columns of `Load`."""
        return [vector(doings.loads(store, self.span)).reshape(-1, 3).T for store in self.pool.stores]

    def utilisation(self, span: Span) -> float | None:
        """What was busy, as a part of the nodes that were up, over the cycles within `span`."""
        if span.start < self.span.start:
            return Watch(self.pool, span).utilisation(span)
        total = np.zeros(2)
        for columns in self._loads:
            total += columns[1:, slice(*np.searchsorted(columns[0], span))].sum(axis=1)
        return float(total[0] / total[1]) if total[1] else None

    @property
    def capacity(self) -> float:
        """As last seen. 0 if no cycle ran."""
        return sum(float(capacity[capacity > 0][-1:].sum()) for _, _, capacity in self._loads)

    @cached_property
    def _writes(self) -> list[doings.WriteCount]:
        counts = (count for store in self.pool.stores for count in doings.write_counts(store, self.span))
        return [count for count in counts if count.action in _WRITING]

    @cached_property
    def _made(self) -> list[doings.WriteCount]:
        return [count for count in self._writes if count.status in (Status.APPLIED, Status.SENT)]

    def done_to(self, domain: str) -> tuple[int, int, int]:
        """The changes made for it, and of those the limits set and the jobs recalled."""
        mine = [count for count in self._made if count.domain == domain]
        return (
            sum(count.writes for count in mine),
            sum(count.with_value for count in mine if count.field == Field.GPU_CAP),
            sum(count.writes for count in mine if count.action == RECALL),
        )

    def gaps(self, zone: ZoneInfo) -> Iterator[str]:
        """What retention has taken from the range."""
        marks = [store.jobs.marks() for store in self.pool.stores]
        for key, what, before in (
            ("cycles", "cycles", max((each.cycles_from or 0 for each in marks), default=0)),
            ("journal", "changes", max((each.journal_from or 0 for each in marks), default=0)),
        ):
            if self.span.start < before:
                yield (
                    f"{what} from before {show_moment(before, zone)} were dropped under `retention.{key}`, "
                    "so the report does not count them"
                )

    def steering(self, zone: ZoneInfo) -> Steering:
        cycles = [count for store in self.pool.stores for count in doings.cycle_counts(store, self.span)]
        outcomes, changes = Counter[str](), Counter[str]()
        for count in cycles:
            outcomes[count.outcome] += count.cycles
        for made in self._made:
            changes[made.lever] += made.writes
        events = self._events(zone)
        return Steering(
            first_cycle=iso(min(count.first for count in cycles), zone) if cycles else None,
            last_cycle=iso(max(count.last for count in cycles), zone) if cycles else None,
            cycles=outcomes.total(),
            enforcing_cycles=sum(count.cycles for count in cycles if count.mode == "enforce"),
            outcomes=dict(outcomes.most_common()),
            changes=dict(changes.most_common()),
            failed_changes=sum(count.writes for count in self._writes if count.status == Status.FAILED),
            events=events[-_MOST_EVENTS:],
            earlier_events=len(events[:-_MOST_EVENTS]),
        )

    def _approvals(self, zone: ZoneInfo) -> Iterator[tuple[int, Event]]:
        """Each cluster's journal has the same deed. The rules' details, which list people, stay there."""
        deeds = (deed for store in self.pool.stores for deed in doings.approval_deeds(store, self.span))
        for at, action, actor, detail, _ in dict.fromkeys(deeds):
            said = detail.partition(";")[0] if action == approvals.RULES else detail
            yield at, Event(iso(at, zone), "", action, actor, said)

    def _policies(self, zone: ZoneInfo) -> Iterator[tuple[int, Event]]:
        """Names stay in `actor`, which a report without users leaves empty."""
        for since, decision in self.pool.decisions():
            if self.span.start <= since < self.span.end:
                with approvals.reading(self.pool.stores[0].database) as register:
                    staged = register.origin([store.cluster for store in self.pool.stores], decision, since)
                who = f"{staged.staged_by} (staged) and {staged.decided_by} (approved)" if staged else ""
                said = f"version {decision.digest}" + (f", change {staged.id}" if staged else "")
                yield since, Event(iso(since, zone), "", "policy", who, said)

    def _events(self, zone: ZoneInfo) -> list[Event]:
        found = [*self._approvals(zone), *self._policies(zone)]
        for store in self.pool.stores:
            for deed in doings.deeds(store, self.span):
                event = Event(iso(deed.at, zone), store.cluster, deed.action, deed.actor, _detail(deed))
                found.append((deed.at, event))
        return [event for _, event in sorted(found, key=lambda pair: pair[0])]


def _detail(deed: doings.Deed) -> str:
    """A recovery's own names a folder, which is of no use to a committee."""
    values = counted(deed.values, "value")
    if deed.action == Action.FAILSAFE:
        return f"{values} ({deed.detail})"
    return values if deed.action in doings.UNDOING else "" if deed.action == Action.RECOVER else deed.detail
