"""All that the rest of fairsteer knows of a scheduler. Every method raises `SchedulerError` on failure."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from fairsteer.model.cluster import QueuedJob, Snapshot
from fairsteer.model.findings import Finding
from fairsteer.model.jobs import Job
from fairsteer.model.knobs import Knob, Value
from fairsteer.model.ranking import Ranking
from fairsteer.model.reach import Reach


class Scheduler(Protocol):
    def jobs_between(self, start: int, end: int) -> Sequence[Job]:
        """Every record that was eligible before `end` and had not ended before `start`, uncut.

        One that ended after `end` may be left to the range that holds its end.
        """

    def jobs_by_id(self, job_ids: Collection[str]) -> Sequence[Job]:
        """Every record of these jobs, whenever they ran."""

    def snapshot(self) -> Snapshot:
        """The queue, the nodes, the accounts and the knobs, now."""

    def inspect(self, snapshot: Snapshot, reach: Reach) -> list[Finding]:
        """The site's settings that would make a lever useless or harmful. Makes no call."""

    def ranking(self, snapshot: Snapshot, *, shares: bool = False) -> Ranking:
        """How the snapshot's waiting jobs are ordered. `shares` adds the fairshare tree. Not for a cycle."""

    def read(self, knobs: Collection[Knob]) -> Mapping[Knob, Value]:
        """What is set on these knobs now. One that is gone or cannot be read is left out."""

    def write(self, knobs: Sequence[Knob], value: Value) -> None:
        """Sets knobs of one kind and field. Neither returning nor raising proves anything: read back."""

    def read_job(self, job_id: str) -> QueuedJob | None:
        """One job as it is now, with `restarts` and `requeueable`. None if it has left the queue."""

    def signal(self, job: QueuedJob, name: str) -> None:
        """Sends a signal, such as `URG`, to the batch script of a job that `read_job` has just returned."""

    def requeue(self, job: QueuedJob) -> None:
        """Stops and requeues a job that `read_job` has just returned, and no other. Read back."""
