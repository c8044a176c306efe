"""Running jobs that are wanted back: first given notice, then recalled."""

from dataclasses import dataclass
from typing import NamedTuple

from fairsteer.model.cluster import QueuedJob

LOANS = "loans"
"""The lever's name."""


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
    """The id of the waiting job that it makes room for."""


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
    def acts(self) -> bool:
        return bool(self.notify or self.recall or self.lapsed)

    def notices_after(self, now: int) -> tuple[Notice, ...]:
        """The open notices once all of this is done, for a caller that keeps no journal."""
        return (*self.standing, *(Notice(Run.of(wanted.job), now) for wanted in self.notify))
