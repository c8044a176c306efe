"""Lifts caps and gives priorities back, with the store or without it, as far as the scheduler answers.

Unlike `release` it takes no snapshot, which needs every part of Slurm, and it does not pause.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

from fairsteer.actuation.mirror import Copy, Mirror, MirrorError, Receipt
from fairsteer.actuation.restore import Restored
from fairsteer.actuation.writer import DONE, Clock, Writer, batches_of, outcome_of
from fairsteer.control.reconcile import settle_entries
from fairsteer.errors import SchedulerError, Superseded
from fairsteer.model.knobs import HOLDING_BACK, Field, Kind, Knob, Value, show_value
from fairsteer.model.leases import uptime
from fairsteer.model.plan import FAILSAFE, SEEN, Change, Entry, Holding, Status
from fairsteer.schedulers.base import Scheduler
from fairsteer.schedulers.guard import guarded

_FRESH = 30
"""Seconds for which a reading may be written on. Without the store, nothing else stops a stalled process."""


@dataclass(frozen=True)
class Order:
    """What is to be restored, and why."""

    reason: str
    caps_only: bool = False
    dry_run: bool = False
    objection: Callable[[], str] = lambda: ""
    """Asked before each step. An answer ends the work."""


@dataclass
class Rescued(Restored):
    source: str = "store"
    """Where the originals came from: the `store`, or the `file`."""
    skipped: str = ""
    """Why nothing was tried."""
    troubles: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def restored(self) -> int:
        return len(self.written.having(*DONE))

    @property
    def unfinished(self) -> str:
        """Why it must be tried again, if it must."""
        doubts = (entry.detail for entry in self.written.having(Status.UNCONFIRMED))
        return next(filter(None, [*self.troubles, self.written.stopped, *doubts]), "")


def with_store(writer: Writer, order: Order) -> Rescued:
    """Use it only while holding `Store.exclusive`."""
    store, result = writer.store, Rescued()
    if not order.dry_run:
        writer.recover()
        if not order.caps_only and not store.leases.failed_safe(store.leases.read()):
            with store.database.transaction() as connection:
                note = writer.entry(FAILSAFE, Status.NOTED, detail=order.reason)
                store.journal.amend(connection, [note])
                store.leases.note_failsafe(connection, order.reason, note.at)
    held, pending = store.journal.holdings(), store.journal.pending(int(writer.clock()))
    for knobs in _groups(held.values(), pending, order):
        if (values := _read(writer.scheduler, knobs, order, result)) is None:
            continue
        known = settle_entries(held, _on(pending, values), values)
        changes = _changes(knobs, known.holdings, values, order, result)
        if not order.dry_run:
            settled = [e._replace(status=known.settled[e.id]) for e in pending if e.id in known.settled]
            landed = {k: h for k, h in known.holdings.items() if h != held.get(k)}
            done = {k: None for k, h in known.holdings.items() if k in values and _is_over(h, values[k])}
            notes = [writer.entry(action, Status.NOTED, change) for action, change in known.notices]
            store.journal.record(notes, settled, landed | done)
            written = writer.write(changes, None, FAILSAFE, objection=order.objection)
            result.written.entries += written.entries
            result.troubles += filter(None, [written.stopped])
    return result


@dataclass(frozen=True)
class WithoutStore:
    """Restores each value once at most, so that it cannot fight a leader which it does not see."""

    scheduler: Scheduler
    mirror: Mirror
    clock: Clock
    actor: str

    def restore(self, copy: Copy, order: Order) -> Rescued:
        result, held = Rescued(source="file"), {holding.knob: holding for holding in copy.holdings}
        done = self.mirror.restored(copy)
        for knobs in _groups(copy.holdings, copy.pending, order):
            knobs = [knob for knob in knobs if knob not in done]
            if not knobs or (values := _read(self.scheduler, knobs, order, result)) is None:
                continue
            known = settle_entries(held, _on(copy.pending, values), values).holdings
            changes = _changes(knobs, known, values, order, result)
            for batch in [] if order.dry_run else batches_of(changes):
                if not self._write(batch, copy, order, result):
                    break
        return result

    def _write(self, batch: list[Change], copy: Copy, order: Order, result: Rescued) -> bool:
        """Returns whether the scheduler answered."""
        if (before := _read(self.scheduler, [change.knob for change in batch], order, result)) is None:
            return False
        read_at = uptime()
        batch = [change for change in batch if change.knob in before and before[change.knob] == change.old]
        if not batch:
            return True

        def check() -> None:
            if uptime() - read_at > _FRESH:
                raise Superseded("it was held up for too long to write safely")

        at, knobs, path = int(self.clock()), [change.knob for change in batch], self.mirror.new_receipt()
        entries = [Entry(0, at, None, FAILSAFE, self.actor, Status.UNCONFIRMED, c, "") for c in batch]
        kept = self.mirror.keep(path, Receipt(copy.last_entry, order.reason, entries, order.caps_only))
        complaint, after = "", None
        try:
            with guarded(check):
                self.scheduler.write(knobs, batch[0].new)
        except (SchedulerError, Superseded) as error:
            complaint = str(error)
        with suppress(SchedulerError):
            after = self.scheduler.read(knobs)
        complaint = complaint or ("it could not be read back" if after is None else "")
        entries = [outcome_of(e, c, after, complaint) for e, c in zip(entries, batch, strict=True)]
        result.written.entries += entries
        noted = [
            e._replace(status=Status.UNCONFIRMED, detail=SEEN) if e.status in DONE else e for e in entries
        ]
        kept |= self.mirror.keep(path, Receipt(copy.last_entry, order.reason, noted, order.caps_only))
        if not kept and not result.warnings:
            result.warnings.append(f"{self.mirror.folder} cannot be written, so it has no record of this")
        return after is not None


def last_copy(mirror: Mirror, why: str) -> Copy:
    if (copy := mirror.copy()) is None:
        raise MirrorError(
            f"{why}; and {mirror.folder} has no copy of what is set. If fairsteer has set anything, run this "
            "on the daemon's host, as its user and with its `state_dir`"
        )
    return copy


def _groups(holdings: Iterable[Holding], pending: Sequence[Entry], order: Order) -> list[list[Knob]]:
    """Caps first. Each kind is read by itself, since a part of the scheduler may be down."""

    def place(knob: Knob) -> tuple[bool, bool, Kind]:
        return knob.field != Field.GPU_CAP, knob.kind == Kind.JOB, knob.kind

    knobs = {holding.knob for holding in holdings} | {entry.change.knob for entry in pending if entry.change}
    wanted = sorted(knob for knob in knobs if knob.field in HOLDING_BACK or not order.caps_only)
    return [list(group) for _, group in groupby(sorted(wanted, key=place), key=place)]


def _on(entries: Sequence[Entry], values: Mapping[Knob, Value]) -> list[Entry]:
    return [entry for entry in entries if entry.change and entry.change.knob in values]


def _read(
    scheduler: Scheduler, knobs: list[Knob], order: Order, result: Rescued
) -> Mapping[Knob, Value] | None:
    try:
        if not (why := order.objection()):
            return scheduler.read(knobs)
    except SchedulerError as error:
        why = str(error)
    result.troubles.append(why)
    return None


def _is_over(holding: Holding, now: Value) -> bool:
    return not holding.yielded and now == holding.original == holding.written


def _changes(
    knobs: list[Knob],
    held: Mapping[Knob, Holding],
    values: Mapping[Knob, Value],
    order: Order,
    result: Rescued,
) -> list[Change]:
    changes = []
    for holding in (held[knob] for knob in knobs if knob in held):
        knob, now = holding.knob, values.get(holding.knob)
        if knob not in values:
            result.left += [] if knob.kind == Kind.JOB else [f"{knob.kind} {knob.name} was not found"]
        elif now == holding.original:
            continue
        elif holding.yielded or now != holding.written:
            result.left.append(f"{knob} was set to {show_value(now)} by somebody else")
        else:
            changes.append(Change(knob, now, holding.original, holding.lever, "", order.reason))
    result.changes += changes
    return changes
