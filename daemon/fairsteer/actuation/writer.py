"""Makes changes, so that whatever happens the store can tell what was there before.

For each batch: read the knobs again, journal the intent, write, read back, journal the outcome.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from fairsteer.control.reconcile import Reconciled, reconcile
from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Snapshot
from fairsteer.model.knobs import Kind, Knob, Value, show_value
from fairsteer.model.plan import Change, Entry, Holding, Status
from fairsteer.model.text import listed
from fairsteer.model.times import HOUR
from fairsteer.schedulers.base import Scheduler
from fairsteer.store.store import Store

Clock = Callable[[], float]
_MAY_LAND = HOUR
"""How long a write that was not seen is still looked for."""
DONE = (Status.APPLIED, Status.SENT)


@dataclass
class Written:
    entries: list[Entry] = field(default_factory=list)
    stopped: str = ""
    """Why the rest was not tried."""

    def having(self, *statuses: Status) -> list[Entry]:
        return [entry for entry in self.entries if entry.status in statuses]


@dataclass(frozen=True)
class Writer:
    """Use it only while holding `Store.exclusive`."""

    scheduler: Scheduler
    store: Store
    clock: Clock
    actor: str

    def entry(self, action: str, status: Status, change: Change | None = None, detail: str = "") -> Entry:
        return Entry(0, int(self.clock()), None, action, self.actor, status, change, detail)

    def catch_up(self, snapshot: Snapshot, *, record: bool = True) -> Reconciled:
        """Settles what a crash left open, and notes what others have changed.

        Everything starts here, so this is where a partial view is refused: in one, all that is hidden
        would seem to be gone.
        """
        if snapshot.hidden or not snapshot.accounts:
            what = (
                f"hides {listed(snapshot.hidden)} from this user" if snapshot.hidden else "lists no accounts"
            )
            raise SchedulerError(f"the scheduler {what}, so nothing was done; see `fairsteer doctor`")
        journal = self.store.journal
        held = journal.holdings()
        open_entries = journal.open_entries() + journal.failed_lately(int(self.clock()) - _MAY_LAND)
        result = reconcile(held, open_entries, snapshot)
        if record:
            journal.record(
                [self.entry(action, Status.NOTED, change) for action, change in result.notices],
                [e._replace(status=result.settled[e.id]) for e in open_entries if e.id in result.settled],
                {
                    k: result.holdings.get(k)
                    for k in held | result.holdings
                    if result.holdings.get(k) != held.get(k)
                },
            )
        return result

    def write(
        self,
        changes: Sequence[Change],
        snapshot: Snapshot,
        action: str,
        cycle: int | None = None,
        objection: Callable[[], str] = lambda: "",
    ) -> Written:
        """`objection` is asked before each batch. In a cycle, a failed batch stops its lever."""
        written, broken = Written(), set()
        holdings = self.store.journal.holdings()
        for batch in _batches(changes):
            if batch[0].lever in broken:
                continue
            written.stopped = objection()
            if written.stopped:
                break
            intents = [self.entry(action, Status.INTENDED, change)._replace(cycle=cycle) for change in batch]
            try:
                entries = self._write_batch(batch, intents, holdings, snapshot.loaded)
            except SchedulerError as error:
                written.stopped = str(error)
                break
            written.entries += entries
            statuses = {entry.status for entry in entries}
            if cycle is not None and Status.UNCONFIRMED in statuses and statuses.isdisjoint(DONE):
                broken.add(batch[0].lever)
        return written

    def _write_batch(
        self, batch: list[Change], intents: list[Entry], holdings: Mapping[Knob, Holding], loaded: str
    ) -> list[Entry]:
        before = self.scheduler.read([change.knob for change in batch])
        held, entries = {}, []
        for change, intent in zip(batch, intents, strict=True):
            knob, holding = change.knob, holdings.get(change.knob)
            original = holding.original if holding else change.old
            # A job keeps its value while it runs or is held, and would be requeued with it.
            unseen_return = knob not in before and knob.kind == Kind.JOB and change.new == original
            if unseen_return or (knob in before and before[knob] == change.old):
                held[knob] = Holding(knob, change.lever, original, change.old, loaded)
                entries.append(intent)
            else:
                why = (
                    f"it had become {show_value(before[knob])}"
                    if knob in before
                    else "it was gone or had started"
                )
                entries.append(intent._replace(status=Status.SKIPPED, detail=why))
        entries = self.store.journal.record(entries, holdings=held)
        if not held:
            return entries
        after, complaint = self._set(list(held), batch[0].new)
        updates: dict[Knob, Holding | None] = {}
        for index, change in enumerate(batch):
            if (holding := held.get(change.knob)) is None:
                continue
            entries[index] = _outcome(entries[index], change, after, complaint)
            if entries[index].status in DONE:
                back = change.new == holding.original
                updates[change.knob] = None if back else holding._replace(written=change.new)
        self.store.journal.record(settled=entries, holdings=updates)
        return entries

    def _set(self, knobs: list[Knob], value: Value) -> tuple[Mapping[Knob, Value] | None, str]:
        """What was read back, if anything could be, and the scheduler's complaint, if it had one."""
        complaint = ""
        try:
            self.scheduler.write(knobs, value)
        except SchedulerError as error:
            complaint = str(error)
        try:
            return self.scheduler.read(knobs), complaint
        except SchedulerError as error:
            return None, complaint or str(error)


def _outcome(entry: Entry, change: Change, after: Mapping[Knob, Value] | None, complaint: str) -> Entry:
    """A write that timed out may still land, so one that is not seen stays open until the next look."""
    if after is not None and change.knob in after:
        if after[change.knob] == change.new:
            return entry._replace(status=Status.APPLIED)
        complaint = complaint or f"it reads back as {show_value(after[change.knob])}"
    elif not complaint and change.knob.kind == Kind.JOB:
        return entry._replace(
            status=Status.SENT, detail="the job runs, is held or has ended: it cannot be read"
        )
    return entry._replace(status=Status.UNCONFIRMED, detail=complaint or "it was gone when read back")


def _batches(changes: Sequence[Change]) -> list[list[Change]]:
    """Changes that one command can make, in the order in which the plan first names each kind."""
    order: dict[object, int] = {}

    def place(change: Change) -> int:
        return order.setdefault((change.lever, change.knob.kind, change.knob.field, change.new), len(order))

    return [list(batch) for _, batch in groupby(sorted(changes, key=place), key=place)]
