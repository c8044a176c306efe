"""Running jobs that are wanted back: first given notice, then recalled."""

from dataclasses import dataclass
from typing import NamedTuple

from fairsteer.model.actions import Action
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.knobs import Field, Kind, Knob, amount
from fairsteer.model.plan import Change, Entry

LOANS = "loans"
"""The lever's name."""
NOTICE, RECALL, LAPSE = Action.NOTICE, Action.RECALL, Action.LAPSE
"""Its actions in the journal."""
_FOR = "to start job "


class Run(NamedTuple):
    """One run of a job. A requeued job keeps its id, so only the start tells its runs apart."""

    job_id: str
    start: int

    @classmethod
    def of(cls, job: QueuedJob) -> "Run":
        return cls(job.job_id, job.start or 0)


class Notice(NamedTuple):
    run: Run
    at: int
    """When it was given. The grace time counts from here."""


class Wanted(NamedTuple):
    """A running job whose GPUs another domain is due."""

    job: QueuedJob
    domain: str
    reason: str
    waiter: str
    """The id of the waiting job that it makes room for, or its own if it is to move."""

    def change(self, action: str) -> Change:
        """As journalled: `old` is the run's start, and a recall's `new` is the restart that it makes."""
        job = self.job
        new = job.restarts + 1 if action == RECALL else None
        reason = f"task {job.task_id}: {self.reason}" if job.task_id else self.reason
        reason = f"{_FOR}{self.waiter}: {reason}"
        return Change(Knob(Kind.JOB, job.job_id, Field.RUN), job.start, new, LOANS, self.domain, reason)


def run_of(entry: Entry) -> Run:
    """Of a notice, a recall or a lapse."""
    assert entry.change is not None
    return Run(entry.change.knob.name, amount(entry.change.old))


def waiter_of(entry: Entry) -> str:
    """The id of the job that a notice or a recall was to make room for."""
    assert entry.change is not None
    return entry.change.reason.removeprefix(_FOR).partition(": ")[0]


class Lapse(NamedTuple):
    notice: Notice
    why: str


@dataclass(frozen=True)
class LoanPlan:
    notify: tuple[Wanted, ...] = ()
    recall: tuple[Wanted, ...] = ()
    standing: tuple[Notice, ...] = ()
    """Earlier notices that stay open."""
    lapsed: tuple[Lapse, ...] = ()

    @property
    def changes(self) -> list[Change]:
        return [*(w.change(RECALL) for w in self.recall), *(w.change(NOTICE) for w in self.notify)]

    def notices_after(self, now: int) -> tuple[Notice, ...]:
        """The open notices once all of this is done, for a caller that keeps no journal."""
        return (*self.standing, *(Notice(Run.of(wanted.job), now) for wanted in self.notify))
