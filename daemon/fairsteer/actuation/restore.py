"""Pausing, and undoing what fairsteer wrote. None of it needs a valid policy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fairsteer.actuation.recalls import lapse, open_notices
from fairsteer.actuation.restored import check_before_resuming
from fairsteer.actuation.writer import DONE, Writer, Written
from fairsteer.control.planner import loosens_cap
from fairsteer.errors import InputError
from fairsteer.model.actions import Action
from fairsteer.model.knobs import ADVISED_FIELDS, TEXT_FIELDS, Kind, Knob, Value, show_value
from fairsteer.model.loans import LOANS, RECALL, Lapse, run_of
from fairsteer.model.plan import Change, Entry, Holding, Status, still_set
from fairsteer.model.text import listed
from fairsteer.store.journal import Journal

STEER, ROLLBACK, RELEASE = Action.STEER, Action.ROLLBACK, Action.RELEASE
_RELEASED, _ROLLED_BACK = "released", "rolled back"
_MOST_ENTRIES = 10_000


@dataclass
class Restored:
    changes: list[Change] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """What was left as it is, and why."""
    written: Written = field(default_factory=Written)
    dropped: list[str] = field(default_factory=list)
    """The jobs whose open notices were dropped."""

    @property
    def complete(self) -> bool:
        return len(self.written.having(*DONE)) == len(self.changes)


def pause(writer: Writer, reason: str) -> None:
    """Returns once a cycle that was writing has stopped."""
    _set_paused(writer, reason)
    with writer.store.exclusive():
        pass


def resume(writer: Writer, retake: bool) -> list[Knob]:
    """With `retake`, values changed by hand become the ones to restore, and are steered again."""
    journal = writer.store.journal
    with writer.store.exclusive():
        check_before_resuming(writer)
        retaken = [knob for knob, holding in journal.holdings().items() if retake and holding.yielded]
        journal.record(holdings=dict.fromkeys(retaken))
        detail = f"steering again: {', '.join(map(str, retaken))}" if retaken else ""
        journal.set_paused(None, writer.entry(Action.RESUME, Status.NOTED, detail=detail))
    return retaken


def release(writer: Writer, *, force: bool = False, dry_run: bool = False) -> Restored:
    """Pauses, so that the daemon does not write again, and puts back every original value."""
    since = _last_undoing(writer.store.journal, _RELEASED)
    if not dry_run:
        _set_paused(writer, _RELEASED)
    with writer.store.exclusive():
        dropped = _drop_notices(writer, _RELEASED, dry_run)
        snapshot = writer.scheduler.snapshot()
        holdings = writer.catch_up(snapshot, record=not dry_run).holdings
        result, finished = (
            Restored(left=_for_good(_recalls(writer.store.journal, since)), dropped=dropped),
            [],
        )
        for knob, holding in holdings.items():
            now = snapshot.values.get(knob, holding.written)
            if knob not in snapshot.values and knob.kind != Kind.JOB:
                then = "" if force else "; --force forgets it"
                result.left.append(f"{knob.kind} {knob.name} no longer exists{then}")
                finished += [knob] if force else []
            elif knob.field in ADVISED_FIELDS and not snapshot.detailed:
                result.left.append(f"{knob} can be restored only with `slurm.via: commands`")
            elif knob not in snapshot.values and knob.field in TEXT_FIELDS:
                if still_set([holding]):
                    result.left.append(f"{knob} cannot be restored now; release again if the job is requeued")
            elif now == holding.original and knob in snapshot.values:
                finished.append(knob)
            elif holding.yielded and not force:
                was = show_value(holding.original)
                result.left.append(f"{knob} was set to {show_value(now)} by hand; --force puts back {was}")
            else:
                result.changes.append(
                    Change(knob, now, holding.original, holding.lever, "", "its original value")
                )
        result.changes.sort(key=lambda change: not loosens_cap(change))
        if not dry_run:
            writer.store.journal.record(holdings=dict.fromkeys(finished))
            result.written = writer.write(result.changes, snapshot, RELEASE)
    return result


def rollback(writer: Writer, entry: int | None, cycle: int | None, *, dry_run: bool = False) -> Restored:
    """Pauses, and undoes one change or one cycle; by default, the last cycle with anything left to undo."""
    with writer.store.exclusive():
        snapshot = writer.scheduler.snapshot()
        holdings = writer.catch_up(snapshot, record=not dry_run).holdings

        def why_not(done: Entry) -> str:
            return _why_not(done.change, snapshot.values, holdings) if done.change else "is no change"

        journal = writer.store.journal
        named = None
        if entry is None and cycle is None:
            standing = _standing(journal)
            cycle = next((done.cycle for done in reversed(standing) if not why_not(done)), None)
            found = [done for done in standing if done.cycle == cycle]
            recalls = _recalls(journal, _last_undoing(journal, _RELEASED, _ROLLED_BACK))
            recalls = [done for done in recalls if (done.cycle or 0) >= (cycle or 0)]
            nothing = "there is no change left to undo"
        else:
            named = journal.entries(id=entry, cycle_id=cycle)
            recalls = [done for done in named if (done.action, done.status) == (RECALL, Status.APPLIED)]
            found = [done for done in named if done.status == Status.APPLIED and done.action != RECALL]
            nothing = f"no change {entry} has been applied" if entry else f"cycle {cycle} applied no change"
        open_ones = [each for each in journal.loans(Status.OPEN) if named is None or each in named]
        if not (found or recalls or open_ones):
            raise InputError(f"{nothing}; `fairsteer history` lists what was done")
        result = Restored(left=_for_good(recalls), dropped=_drop_notices(writer, _ROLLED_BACK, dry_run))
        for done in reversed(found):
            assert done.change is not None
            knob, old, new, lever, domain, _ = done.change
            if why := why_not(done):
                result.left.append(f"change {done.id}: {knob} {why}")
            else:
                result.changes.append(Change(knob, new, old, lever, domain, _undoes(done)))
        if not dry_run:
            _set_paused(writer, _ROLLED_BACK)
            result.written = writer.write(result.changes, snapshot, ROLLBACK)
    return result


def _drop_notices(writer: Writer, why: str, dry_run: bool) -> list[str]:
    notices = open_notices(writer.store.journal)
    if not dry_run:
        lapse(writer, [Lapse(notice, why) for notice in notices])
    return [notice.run.job_id for notice in notices]


def _last_undoing(journal: Journal, *reasons: str) -> int:
    return max(
        (e.id for why in reasons for e in journal.entries(1, action=Action.PAUSE, detail=why)), default=0
    )


def _recalls(journal: Journal, after: int) -> list[Entry]:
    made = journal.entries(_MOST_ENTRIES, lever=LOANS, status=Status.APPLIED)
    return [entry for entry in made if entry.id > after]


def _for_good(recalls: list[Entry]) -> list[str]:
    jobs = listed(dict.fromkeys(run_of(entry).job_id for entry in recalls))
    return [f"a recall cannot be undone: job {jobs} was stopped and queued again"] if jobs else []


def _undoes(entry: Entry) -> str:
    return f"undoes change {entry.id}"


def _standing(journal: Journal) -> list[Entry]:
    """The cycles' changes since the last release that have not been rolled back."""
    released = max((entry.id for entry in journal.entries(1, action=RELEASE)), default=0)
    undone = {e.change.reason for e in journal.entries(action=ROLLBACK, status=Status.APPLIED) if e.change}
    steered = journal.entries(_MOST_ENTRIES, action=STEER, status=Status.APPLIED)
    return [entry for entry in steered if entry.id > released and _undoes(entry) not in undone]


def _why_not(change: Change, values: Mapping[Knob, Value], holdings: Mapping[Knob, Holding]) -> str:
    if change.knob not in values:
        return "is gone or has started"
    if change.knob in holdings and holdings[change.knob].yielded:
        return "was changed by hand since"
    if values[change.knob] != change.new:
        return (
            f"has become {show_value(values[change.knob])} since; undo the later change first, or use release"
        )
    return ""


def _set_paused(writer: Writer, reason: str) -> None:
    note = writer.entry(Action.PAUSE, Status.NOTED, detail=reason)
    writer.store.journal.set_paused(f"{reason} ({writer.actor})", note)
