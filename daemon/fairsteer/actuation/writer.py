"""Makes changes, so that whatever happens the store can tell what was there before.

A batch is what one command can set. For each, the intent is journalled and then it is written. The knobs
are read before a round of batches and read back after it, and then the outcomes are journalled. A lever's
first batch is a round by itself, so that a lever which does not work is stopped at once. Not so for
advice to jobs, where one job that the scheduler refuses to change says nothing of the others.
"""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from fairsteer.actuation.mirror import Mirror, MirrorError
from fairsteer.actuation.recovery import adopt, excuse, hand_in
from fairsteer.control.reconcile import Reconciled, reconcile
from fairsteer.errors import SchedulerError
from fairsteer.model.actions import Action
from fairsteer.model.cluster import Snapshot, Standing
from fairsteer.model.knobs import ADVISED_FIELDS, TEXT_FIELDS, Field, Kind, Knob, Value, show_value
from fairsteer.model.plan import Change, Entry, Holding, Status
from fairsteer.model.text import listed
from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.guard import guarded
from fairsteer.store.store import Store

Clock = Callable[[], float]
_ROUND = 2
"""Seconds after which the knobs are read again, so that a change made by hand is not written over."""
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
    mirror: Mirror | None = None
    """Only a simulated cluster goes without."""

    def entry(self, action: Action, status: Status, change: Change | None = None, detail: str = "") -> Entry:
        return Entry(0, int(self.clock()), None, action, self.actor, status, change, detail)

    def last_check(self) -> Callable[[], None]:
        """Makes sure of the lock, and returns what guards a command. Ask after journalling the intent."""
        if (turn := self.store.turn) is None:
            raise AssertionError("a write outside Store.exclusive")
        turn.ping()
        return turn.check

    def recover(self) -> None:
        """Takes in what this host knows and the store does not."""
        if self.mirror:
            said = f"what is set was taken from {self.mirror.folder}, which was newer than the store"
            adopt(self.store, self.mirror, self.entry(Action.RECOVER, Status.NOTED, detail=said))
            hand_in(self.store, self.mirror)

    def copy_out(self, *, needed: bool = False) -> None:
        """A value is taken only once the copy names it. Giving one back is never held up by the copy."""
        with suppress(*([] if needed else [MirrorError])):
            if self.mirror:
                self.mirror.refresh(self.store, int(self.clock()), create=needed)

    def catch_up(self, snapshot: Snapshot, *, record: bool = True) -> Reconciled:
        """Settles what a crash left open, and notes what others have changed.

        Everything starts here, so this is where a partial view is refused: in one, all that is hidden
        would seem to be gone.
        """
        if snapshot.hidden or (snapshot.traits.lists_accounts and not snapshot.accounts):
            what = (
                f"hides {listed(snapshot.hidden)} from this user" if snapshot.hidden else "lists no accounts"
            )
            raise SchedulerError(f"the scheduler {what}, so nothing was done; see `fairsteer doctor`")
        if record:
            self.recover()
        journal, now = self.store.journal, int(self.clock())
        held, open_entries = journal.holdings(), journal.pending(now)
        if unread := [knob for knob in held if knob.kind in snapshot.unread]:
            raise SchedulerError(
                f"this user cannot read {listed(unread)}, so nothing was done; use the daemon's"
            )
        unrecorded = [] if record or not self.mirror else self.mirror.receipts().values()
        result = reconcile(held, open_entries + [e for r in unrecorded for e in r.entries], snapshot)
        excuse(self.store, self.mirror.place if self.mirror else None, result, now)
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
            self.copy_out()
        return result

    def write(
        self,
        changes: Sequence[Change],
        snapshot: Snapshot | None,
        action: Action,
        cycle: int | None = None,
        objection: Callable[[], str] = lambda: "",
    ) -> Written:
        """`objection` is asked before each batch. In a cycle, a failed round stops its lever."""
        loaded = snapshot.loaded if snapshot else None
        writing = _Writing(self, self.store.journal.holdings(), loaded, action, cycle, objection)
        writing.running = {
            job.handle for job in (snapshot.queue if snapshot else ()) if job.standing is Standing.RUNNING
        }
        broken = set()
        for (lever, _), batches in groupby(batches_of(changes), key=lambda b: (b[0].lever, b[0].knob.kind)):
            if lever not in broken and not writing.written.stopped and not writing.work_off(deque(batches)):
                broken.add(lever)
        self.copy_out()
        return writing.written


class _Sent(NamedTuple):
    entry: Entry
    change: Change
    holding: Holding
    complaint: str = ""


@dataclass
class _Writing:
    writer: Writer
    holdings: Mapping[Knob, Holding]
    loaded: str | None
    action: Action
    cycle: int | None
    objection: Callable[[], str]
    written: Written = field(default_factory=Written)
    running: set[str] = field(default_factory=set)
    _read_at: float = 0.0

    def work_off(self, batches: deque[list[Change]]) -> bool:
        """Returns whether the lever may go on. What is read back also serves the next round."""
        knobs = [change.knob for batch in batches for change in batch]
        values: Mapping[Knob, Value] | None = None
        tried = False
        while batches and not self.written.stopped:
            try:
                values = self._read(knobs) if values is None else values
            except SchedulerError as error:
                self.written.stopped = str(error)
                break
            sent = self._round(batches, values, alone=not tried and not _is_advice(batches[0]))
            if sent:
                values, statuses = self._read_back(knobs, sent)
                if self.cycle is not None and statuses.isdisjoint((*DONE, Status.SKIPPED)):
                    return False
            tried, values = tried or bool(sent), values if sent else None
        return True

    def _read(self, knobs: list[Knob]) -> Mapping[Knob, Value]:
        values = self.writer.scheduler.read(knobs)
        self._read_at = time.monotonic()
        return values

    def _is_stale(self) -> bool:
        return time.monotonic() >= self._read_at + _ROUND

    def _round(self, batches: deque[list[Change]], before: Mapping[Knob, Value], alone: bool) -> list[_Sent]:
        sent: list[_Sent] = []
        while batches:
            self.written.stopped = self.objection()
            if self.written.stopped:
                break
            batch = batches.popleft()
            intended, stale = self._intend(batch, before), self._is_stale()
            sent += self._send(self._look_again(intended) if stale and intended else intended)
            if alone or stale or self._is_stale() or (sent and sent[-1].complaint and not _is_advice(batch)):
                break
        return sent

    def _intend(self, batch: list[Change], before: Mapping[Knob, Value]) -> list[_Sent]:
        held, entries = {}, []
        for change in batch:
            earlier = self.holdings.get(change.knob)
            original = earlier.original if earlier else change.old
            entry = self.writer.entry(self.action, Status.INTENDED, change)._replace(cycle=self.cycle)
            if why := _obstacle(change, original, before):
                entry = entry._replace(status=Status.SKIPPED, detail=why)
            else:
                loaded = earlier.loaded if earlier and self.loaded is None else self.loaded or ""
                held[change.knob] = Holding(change.knob, change.lever, original, change.old, loaded)
            entries.append(entry)
        entries = self.writer.store.journal.record(entries, holdings=held)
        self.written.entries += [entry for entry in entries if entry.status == Status.SKIPPED]
        pairs = zip(entries, batch, strict=True)
        intended = [_Sent(entry, change, held[change.knob]) for entry, change in pairs if change.knob in held]
        takes = any(item.change.new != item.holding.original for item in intended)
        try:
            self.writer.copy_out(needed=takes and self.cycle is not None)
        except MirrorError:
            self._drop([(item, "no copy could be saved in `state_dir`") for item in intended])
            raise
        return intended

    def _look_again(self, intended: list[_Sent]) -> list[_Sent]:
        """For when the store has kept a write waiting."""
        try:
            now = self._read([item.change.knob for item in intended])
            whys = [_obstacle(item.change, item.holding.original, now) for item in intended]
        except SchedulerError as error:
            self.written.stopped = str(error)
            whys = ["it could not be read again"] * len(intended)
        self._drop([(item, why) for item, why in zip(intended, whys, strict=True) if why])
        return [item for item, why in zip(intended, whys, strict=True) if not why]

    def _drop(self, dropped: list[tuple[_Sent, str]]) -> None:
        entries = [item.entry._replace(status=Status.SKIPPED, detail=why) for item, why in dropped]
        as_before = {item.change.knob: self.holdings.get(item.change.knob) for item, _ in dropped}
        self.writer.store.journal.record(settled=entries, holdings=as_before)
        self.written.entries += entries

    def _send(self, intended: list[_Sent]) -> list[_Sent]:
        try:
            if intended:
                with guarded(self.writer.last_check()):
                    self.writer.scheduler.write(
                        [item.change.knob for item in intended], intended[0].change.new
                    )
        except SchedulerError as error:
            return [item._replace(complaint=str(error)) for item in intended]
        return intended

    def _read_back(
        self, knobs: list[Knob], sent: list[_Sent]
    ) -> tuple[Mapping[Knob, Value] | None, set[Status]]:
        after, trouble = None, ""
        try:
            after = self._read(knobs)
        except SchedulerError as error:
            trouble = str(error)
        entries: list[Entry] = []
        updates: dict[Knob, Holding | None] = {}
        for entry, change, holding, complaint in sent:
            entries.append(outcome_of(entry, change, after, complaint or trouble))
            if entries[-1].status in DONE:
                back = change.new == holding.original
                # An array's running tasks keep their exclusion, which must be known if one is requeued.
                if not (back and change.knob.field is Field.EXCLUDED and change.knob.name in self.running):
                    updates[change.knob] = None if back else holding._replace(written=change.new)
        self.writer.store.journal.record(settled=entries, holdings=updates)
        self.written.entries = sorted([*self.written.entries, *entries], key=lambda entry: entry.id)
        return after, {entry.status for entry in entries}


def _is_advice(batch: Sequence[Change]) -> bool:
    return batch[0].knob.field in ADVISED_FIELDS


def _obstacle(change: Change, original: Value, values: Mapping[Knob, Value]) -> str:
    if change.knob in values:
        return "" if values[change.knob] == change.old else f"it had become {show_value(values[change.knob])}"
    # A job keeps its value while it runs or is held, and would be requeued with it.
    settable = change.knob.kind == Kind.JOB and change.knob.field not in TEXT_FIELDS
    return "" if settable and change.new == original else "it was gone or had started"


def outcome_of(entry: Entry, change: Change, after: Mapping[Knob, Value] | None, complaint: str) -> Entry:
    """A write that timed out may still land, so one that is not seen stays open until the next look."""
    if after is not None and change.knob in after:
        if after[change.knob] == change.new:
            return entry._replace(status=Status.APPLIED)
        if not complaint and change.knob.field in TEXT_FIELDS and after[change.knob] == change.old:
            return entry._replace(status=Status.SKIPPED, detail="the job had started")
        complaint = complaint or f"it reads back as {show_value(after[change.knob])}"
    elif not complaint and change.knob.kind == Kind.JOB:
        return entry._replace(
            status=Status.SENT, detail="the job runs, is held or has ended: it cannot be read"
        )
    return entry._replace(status=Status.UNCONFIRMED, detail=complaint or "it was gone when read back")


def batches_of(changes: Sequence[Change]) -> list[list[Change]]:
    """Changes that one command can make, in the order in which the plan first names each kind."""
    order: dict[object, int] = {}

    def place(change: Change) -> int:
        return order.setdefault((change.lever, change.knob.kind, change.knob.field, change.new), len(order))

    return [list(batch) for _, batch in groupby(sorted(changes, key=place), key=place)]
