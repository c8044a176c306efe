"""Follows PBS jobs from record to record, so that each run becomes one record.

A key never depends on what else was read, because a job's records lie in daily files that may be imported
apart, twice or out of order. Q, S and E records share the key of the job's id and `ctime`, so each replaces
the one before. An R record moves the run that it ends to a key of its own, with the start in the id.
"""

import re
from collections.abc import Iterable

from fairsteer.importers.cells import CellError
from fairsteer.importers.slurm_fields import array_tasks
from fairsteer.model.jobs import Job, JobKey, Size

MAX_OPEN = 200_000
REQUEUED = "REQUEUED"
_INDEX = re.compile(r"\[\d+\]")


class Lives:
    """The jobs that wait or run. Each method takes one record and gives the sightings that are due."""

    def __init__(self) -> None:
        self._open: dict[str, Job] = {}
        self._unsaid: dict[str, None] = {}
        """The open jobs that changed since they were last given out."""
        self._arrays: dict[str, str] = {}
        """For an array, the subjob whose record stands for all that wait."""
        self._deleted: dict[JobKey, Job] = {}
        """Jobs that were deleted while they waited for another run. An E record may follow."""

    def resume(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if job.end is None and len(self._open) < MAX_OPEN:
                self._open[job.job_id] = job._replace(cluster="")
                if job.start is None and "[" in job.job_id:
                    self._arrays[array_of(job.job_id)] = job.job_id

    def queued(self, job: Job, indices: str) -> list[Job]:
        """An array waits under the id of its last subjob, whose own record replaces it in the end."""
        if "[]" in job.job_id:
            last, tasks = subjobs(indices)
            self._arrays[job.job_id] = job.job_id.replace("[]", f"[{last}]", 1)
            job = job._replace(job_id=self._arrays[job.job_id], tasks=tasks)
        known = self._known(job)
        return [] if known and known.start else self._keep(job)

    def started(self, job: Job) -> list[Job]:
        known = self._known(job)
        if known is None and "[" in job.job_id:
            self._one_fewer(self._arrays.get(array_of(job.job_id), ""))
        if known and (known.start or 0) > (job.start or 0):
            return []
        return self._keep(_after(job, known))

    def rerun(self, job: Job) -> list[Job]:
        """The run that has ended. The job itself waits again."""
        known = self._known(job)
        run = _after(job, known)._replace(job_id=f"{job.job_id}@{job.start}")
        if job.start is None:
            return []
        if known and (known.start or 0) > job.start:  # older servers write the record twice
            return [run]
        again = job._replace(eligible=job.end, start=job.end, end=None, elapsed=0.0, suspended=0.0)
        return [run, *self._keep(again._replace(state=REQUEUED))]

    def rerun_at(self, job_id: str, moment: int) -> list[Job]:
        """Torque's R record has no text, so the run is known only from its S record."""
        known = self._open.get(job_id)
        if known is None or known.state != "RUNNING" or (known.start or 0) > moment:
            return []
        return self.rerun(_stopped(known, moment, REQUEUED))

    def ended(self, job: Job) -> list[Job]:
        known = self._known(job) or self._deleted.pop(job.key, None)
        self._forget(job.job_id)
        if known and known.state == REQUEUED and (job.start or 0) < (known.start or 0):
            # It was deleted while it waited again, and the record repeats the run that R gave.
            return [_withdrawn(known, job.end or 0, "CANCELLED")]
        return [_after(job, known)]

    def left(self, job_id: str, moment: int, state: str, *, even_running: bool = False) -> list[Job]:
        """For a record that has only an id. A running job that is deleted still gets its E record."""
        known = self._open.get(self._arrays.pop(job_id, job_id))
        if known is None or moment < (known.start or 0):
            return []
        if known.state == "RUNNING" and not (even_running and known.job_id == job_id):
            return []
        self._forget(known.job_id)
        if known.state == REQUEUED and len(self._deleted) < MAX_OPEN:
            self._deleted[known.key] = known
        return [(_stopped if known.state == "RUNNING" else _withdrawn)(known, moment, state)]

    def still_open(self) -> list[Job]:
        """Call it at the end of each file."""
        jobs = [_sighting(self._open[job_id]) for job_id in self._unsaid]
        self._unsaid.clear()
        return jobs

    def _known(self, job: Job) -> Job | None:
        """Ids wrap, so an open job with this id may be another one."""
        known = self._open.get(job.job_id)
        return known if known and known.submit == job.submit else None

    def _keep(self, job: Job) -> list[Job]:
        due = []
        if len(self._open) >= MAX_OPEN:
            due = self.still_open()
            self._open = dict(list(self._open.items())[MAX_OPEN // 2 :])
            self._arrays = {parent: last for parent, last in self._arrays.items() if last in self._open}
        elif job.job_id in self._unsaid and self._open[job.job_id].submit != job.submit:
            due = [_sighting(self._open[job.job_id])]
        self._open[job.job_id] = job
        self._unsaid[job.job_id] = None
        return due

    def _forget(self, job_id: str) -> None:
        self._open.pop(job_id, None)
        self._unsaid.pop(job_id, None)
        if "[" in job_id and self._arrays.get(array_of(job_id)) == job_id:
            del self._arrays[array_of(job_id)]

    def _one_fewer(self, job_id: str) -> None:
        waiting = self._open.get(job_id)
        if waiting and waiting.tasks > 1:
            self._open[job_id] = waiting._replace(tasks=waiting.tasks - 1)
            self._unsaid[job_id] = None


def _sighting(job: Job) -> Job:
    """No waiting sighting can replace a running one, so a job that waits again shows as holding nothing."""
    return job._replace(size=Size(), timelimit=None) if job.state == REQUEUED else job


def _after(job: Job, known: Job | None) -> Job:
    """PBS keeps the first eligible time through a rerun, but a later run waits from the end of the last."""
    if known and known.start and (job.eligible or 0) < (known.eligible or 0) <= (job.start or 0):
        return job._replace(eligible=known.eligible)
    return job


def _withdrawn(job: Job, moment: int, state: str) -> Job:
    return job._replace(start=None, end=max(moment, job.submit), state=state)


def _stopped(job: Job, moment: int, state: str) -> Job:
    return job._replace(end=moment, elapsed=float(moment - (job.start or moment)), state=state)


def array_of(job_id: str) -> str:
    return _INDEX.sub("[]", job_id, count=1)


def subjobs(indices: str) -> tuple[int, int]:
    """The last index and the count, for `1-100:2` or `1-3,7`."""
    ranges = indices.partition("%")[0]
    match = re.fullmatch(r"(?:[-\d:,]*,)?(\d{1,10})(?:-(\d{1,10})(?::([1-9]\d{0,9}))?)?", ranges, re.ASCII)
    last = range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)) if match else range(0)
    try:
        if last:
            return last[-1], array_tasks(f"_[{ranges}]")
    except CellError:
        pass
    raise CellError(indices, "is not a range of subjobs. Expected one like 1-100:2.", "array_indices")
