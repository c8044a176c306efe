"""What a cycle found, and the one line that says so."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from fairsteer.actuation.restore import STEER
from fairsteer.actuation.writer import DONE, Written
from fairsteer.control.deviation import Deviation
from fairsteer.control.queue import Queue
from fairsteer.model.cycles import Cycle, Outcome
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import ADVISED_FIELDS, Kind, Knob
from fairsteer.model.loans import NOTICE, RECALL, LoanPlan
from fairsteer.model.plan import Change, Holding, Plan, Position, Status, holding_back
from fairsteer.model.text import counted
from fairsteer.policy.timeline import Term

_MOST_NAMED = 6


@dataclass(frozen=True)
class Assessment:
    term: Term
    queue: Queue
    deviation: Deviation
    positions: list[Position]
    findings: list[Finding]
    levers: list[str]
    """The ones that can be used."""
    holdings: Mapping[Knob, Holding]
    plan: Plan
    doubts: list[str]
    paused: str | None
    loans: LoanPlan

    @property
    def changes(self) -> list[Change]:
        """Of values, and then the recalls and notices."""
        return [*self.plan.changes, *self.loans.changes]

    @property
    def planned(self) -> str:
        return _deeds(len(self.plan.changes), len(self.loans.notify), len(self.loans.recall))

    @property
    def ranked(self) -> list[Position]:
        return sorted(self.positions, key=lambda position: position.rank)

    def will_write(self, mode: str) -> bool:
        return mode == "enforce" and bool(self.changes) and not self.doubts and not self.paused


def _deeds(changes: int, notices: int, recalls: int) -> str:
    counts = {"change": changes, "notice": notices, "recall": recalls}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count) or "0 changes"


def foreseen(assessment: Assessment, mode: str) -> Cycle:
    """The cycle as it stands before any write."""
    changes = assessment.planned
    if assessment.doubts:
        outcome, said = Outcome.WITHHELD, f"no writes, because {' and '.join(assessment.doubts)}"
    elif assessment.paused:
        outcome, said = Outcome.PAUSED, f"paused: {assessment.paused}"
    elif assessment.will_write(mode):
        outcome, said = Outcome.WRITING, f"began to write {changes}"
    elif not assessment.levers and any(finding.blocks for finding in assessment.findings):
        outcome, said = Outcome.WITHHELD, "no lever can be used"
    elif assessment.changes:
        outcome, said = Outcome.PLANNED, f"would make {changes}"
    else:
        waits = any(position.waiting_jobs for position in assessment.positions)
        outcome, said = Outcome.STEADY, "nothing to change" if waits else "nothing to change, as nobody waits"
    if assessment.doubts or assessment.paused or mode != "enforce":
        # What was set on a job that has started holds nothing back.
        now, all_held = assessment.queue.snapshot.values, assessment.holdings.values()
        held = [h for h in all_held if h.knob.kind != Kind.JOB or now.get(h.knob) == h.written]
        said = "; ".join([said, *holding_back(held)])
    queue, term, deviation = assessment.queue, assessment.term, assessment.deviation
    return Cycle(
        at=queue.snapshot.taken,
        mode=mode,
        outcome=outcome,
        verdict=_line(said, assessment),
        findings=tuple(finding for finding in assessment.findings if finding.level != Level.OK),
        digest=term.digest,
        period_start=term.span.start,
        period_end=term.span.end,
        capacity=queue.capacity,
        busy=float(queue.held.totals.sum()),
        mae=deviation.mae,
        attainable_mae=deviation.attainable_mae,
    )


def concluded(cycle: Cycle, assessment: Assessment, written: Written) -> Cycle:
    done = Counter(entry.action for entry in written.having(*DONE, Status.OPEN))
    failed = written.having(Status.UNCONFIRMED)
    said = f"made {_deeds(done[STEER], done[NOTICE], done[RECALL])}"
    if skipped := len(written.having(Status.SKIPPED)):
        said += f", skipped {skipped}"
    if assessment.plan.deferred:
        said += f", left {assessment.plan.deferred} for later"
    if failed:
        said += f", {len(failed)} did not take ({failed[0].detail})"
    if written.stopped:
        said += f", then stopped because {written.stopped}"
    # Any user could otherwise fail every cycle, with a job that the scheduler refuses to change.
    failed = [entry for entry in failed if not (entry.change and entry.change.knob.field in ADVISED_FIELDS)]
    outcome = Outcome.FAILED if failed else Outcome.WITHHELD if written.stopped else Outcome.APPLIED
    return cycle._replace(outcome=outcome, verdict=_line(said, assessment))


def _line(said: str, assessment: Assessment) -> str:
    deviation, ranked = assessment.deviation, assessment.ranked
    parts = [said]
    if deviation.mae is not None and deviation.attainable_mae is not None:
        off = f"{100 * deviation.mae:.1f} points from target"
        parts.append(f"{off}, {100 * deviation.attainable_mae:.1f} from attainable")
    more = " > ..." if len(ranked) > _MOST_NAMED else ""
    parts.append("order " + " > ".join(position.domain for position in ranked[:_MOST_NAMED]) + more)
    if standing := len(assessment.loans.standing):
        parts.append(f"{counted(standing, 'job')} under notice")
    if barred := sorted({finding.lever or "all levers" for finding in assessment.findings if finding.blocks}):
        parts.append(f"not using {', '.join(barred)} (see `fairsteer doctor`)")
    if by_hand := sum(finding.check == "changed-by-hand" for finding in assessment.findings):
        parts.append(f"{counted(by_hand, 'value')} changed by hand")
    return " ".join("; ".join(parts).split())
