"""Compares what fairsteer believes it has written with what the scheduler holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fairsteer.model.actions import Action
from fairsteer.model.cluster import Snapshot
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.plan import FAILSAFE, OVERTAKEN, SEEN, Change, Entry, Holding, Status

BY_HAND, RESET, LATE = Action.BY_HAND, Action.RESET, Action.LATE


@dataclass
class Reconciled:
    holdings: dict[Knob, Holding]
    settled: dict[int, Status] = field(default_factory=dict)
    """The outcome of journal entries that a crash or a failed read-back left open."""
    notices: list[tuple[Action, Change]] = field(default_factory=list)


def reconcile(
    holdings: Mapping[Knob, Holding], open_entries: Sequence[Entry], snapshot: Snapshot
) -> Reconciled:
    """`open_entries` may include failed ones, since a write that timed out can land late."""
    result = settle_entries(holdings, open_entries, snapshot.values, snapshot.loaded)
    queued = {job.handle for job in snapshot.queue}
    arrays = {job.handle for job in snapshot.queue if job.detail.array}
    unsure: set[Knob] = set()
    for entry in open_entries:
        if entry.change is None or entry.id in result.settled or entry.status == Status.FAILED:
            continue
        if entry.change.knob.kind == Kind.JOB and entry.change.knob.name in queued:
            unsure.add(entry.change.knob)
        else:
            result.settled[entry.id] = Status.SKIPPED
    all_reset = _partitions_all_reset(result.holdings, snapshot)
    for knob, holding in list(result.holdings.items()):
        if knob.kind == Kind.JOB and knob.name not in queued:
            del result.holdings[knob]
        elif knob.name in arrays and is_lifted(holding, snapshot.values):
            continue
        elif knob in snapshot.values and knob not in unsure:
            _compare(holding, snapshot, all_reset, result)
    return result


def is_lifted(holding: Holding, values: Mapping[Knob, Value]) -> bool:
    """An array's waiting tasks are rid of an exclusion, but one that started with it may be requeued."""
    knob = holding.knob
    return (
        knob.field is Field.EXCLUDED
        and knob in values
        and values[knob] == holding.original != holding.written
    )


def settle_entries(
    holdings: Mapping[Knob, Holding], entries: Sequence[Entry], values: Mapping[Knob, Value], loaded: str = ""
) -> Reconciled:
    """Finds which writes have landed, among those whose knob could be read."""
    result = Reconciled(dict(holdings))
    undone = {(e.change.knob, e.change.old): e.id for e in entries if e.change and e.action == FAILSAFE}
    # A value is put down to a failed write only if nothing else explains it.
    for entry in sorted(entries, key=lambda e: (1, -e.id) if e.status == Status.FAILED else (0, e.id)):
        if (change := entry.change) is None:
            continue
        knob, holding = change.knob, result.holdings.get(change.knob)
        landed = knob in values and values[knob] == change.new
        if entry.status == Status.FAILED:
            if not landed or (holding and holding.written == change.new):
                continue
        elif not landed and undone.get((knob, change.new), 0) <= entry.id:
            # The values may have been read before the write, and then it is recognised next time.
            if entry.detail == SEEN and (knob not in values or values[knob] != change.old):
                result.settled[entry.id] = Status.APPLIED
            elif knob in values:
                result.settled[entry.id] = Status.FAILED
            continue
        result.settled[entry.id] = Status.APPLIED
        if holding or entry.action != FAILSAFE:
            holding = holding or Holding(knob, change.lever, change.old, change.old, loaded)
            result.holdings[knob] = holding._replace(written=change.new, yielded=False)
    _note_overtaken(entries, result)
    return result


def _note_overtaken(entries: Sequence[Entry], result: Reconciled) -> None:
    """Such a write gets a new entry, so that the journal's order is the one in which values changed."""
    for entry in entries:
        if entry.change and entry.detail == OVERTAKEN and result.settled.pop(entry.id, None):
            why = f"change {entry.id} was given up, and {OVERTAKEN}"
            result.notices.append((LATE, entry.change._replace(reason=why)))


def _partitions_all_reset(holdings: Mapping[Knob, Holding], snapshot: Snapshot) -> bool:
    """A SIGHUP to slurmctld before 23.11 leaves no other trace than several partitions going back at once."""
    held = [h for h in holdings.values() if h.knob.kind == Kind.PARTITION and h.written != h.original]
    return len(held) > 1 and all(snapshot.values.get(h.knob) == h.original for h in held)


def _compare(holding: Holding, snapshot: Snapshot, all_reset: bool, result: Reconciled) -> None:
    knob, now = holding.knob, snapshot.values[holding.knob]
    seen = Change(knob, holding.written, now, holding.lever, "", "")
    if holding.yielded:
        return
    if now == holding.written:
        if now == holding.original:
            del result.holdings[knob]
        else:
            result.holdings[knob] = holding._replace(loaded=snapshot.loaded)
    elif knob.kind == Kind.PARTITION and (all_reset or snapshot.loaded != holding.loaded):
        del result.holdings[knob]
        result.notices.append((RESET, seen._replace(reason="the scheduler read its configuration again")))
    else:
        result.holdings[knob] = holding._replace(yielded=True)
        result.notices.append((BY_HAND, seen._replace(reason="fairsteer leaves it alone from now on")))
