"""Compares what fairsteer believes it has written with what the scheduler holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fairsteer.model.cluster import Snapshot
from fairsteer.model.knobs import Kind, Knob
from fairsteer.model.plan import Change, Entry, Holding, Status

BY_HAND = "changed by hand"
RESET = "reset"


@dataclass
class Reconciled:
    holdings: dict[Knob, Holding]
    settled: dict[int, Status] = field(default_factory=dict)
    """The outcome of journal entries that a crash or a failed read-back left open."""
    notices: list[tuple[str, Change]] = field(default_factory=list)


def reconcile(
    holdings: Mapping[Knob, Holding], open_entries: Sequence[Entry], snapshot: Snapshot
) -> Reconciled:
    """`open_entries` may include failed ones, since a write that timed out can land late."""
    result = Reconciled(dict(holdings))
    queued = {job.handle for job in snapshot.queue}
    unsure: set[Knob] = set()
    for entry in open_entries:
        if (change := entry.change) is None:
            continue
        if change.knob in snapshot.values and snapshot.values[change.knob] == change.new:
            result.settled[entry.id] = Status.APPLIED
            first = Holding(change.knob, change.lever, change.old, change.old, snapshot.loaded)
            holding = result.holdings.get(change.knob, first)
            result.holdings[change.knob] = holding._replace(written=change.new, yielded=False)
        elif entry.status == Status.FAILED:
            continue
        elif change.knob in snapshot.values:
            result.settled[entry.id] = Status.FAILED
        elif change.knob.kind == Kind.JOB and change.knob.name in queued:
            unsure.add(change.knob)
        else:
            result.settled[entry.id] = Status.SKIPPED
    all_reset = _partitions_all_reset(result.holdings, snapshot)
    for knob, holding in list(result.holdings.items()):
        if knob.kind == Kind.JOB and knob.name not in queued:
            del result.holdings[knob]
        elif knob in snapshot.values and knob not in unsure:
            _compare(holding, snapshot, all_reset, result)
    return result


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
