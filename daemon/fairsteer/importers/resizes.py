"""Keeps the segments of a resized job from overlapping.

A resize ends one record and opens another, whose submit time is the moment of the resize. When the job
ends, Slurm 22.05 writes the job's first start into that record, so its Elapsed covers the earlier
segments again.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fairsteer.model.jobs import JobKey
from fairsteer.model.jobtable import JobTable, Mask


def mend_resizes(jobs: JobTable) -> JobTable:
    """For records straight from Slurm, where nothing but a resize puts a start before the submit time."""
    return _begun_when_submitted(jobs, _starts_early(jobs))


def mend_seen_resizes(tables: Iterable[JobTable]) -> Iterator[JobTable]:
    """For files, where a wrong time zone can look the same. Only what follows a RESIZING record is mended."""
    followers: set[JobKey] = set()
    for jobs in tables:
        resized = jobs.where(jobs.among("state", ["RESIZING"]))
        followers.update((job.cluster, job.job_id, job.end) for job in resized if job.end)
        if followers:
            early = _starts_early(jobs)
            early[early.copy()] = [job.key in followers for job in jobs.where(early)]
            jobs = _begun_when_submitted(jobs, early)
        yield jobs


def _starts_early(jobs: JobTable) -> Mask:
    submit = jobs.numbers("submit")
    return (jobs.numbers("start") < submit) & (submit <= jobs.numbers("end"))


def _begun_when_submitted(jobs: JobTable, rows: Mask) -> JobTable:
    if not rows.any():
        return jobs
    submit, start, end, elapsed = map(jobs.numbers, ("submit", "start", "end", "elapsed"))
    left = np.clip(end - submit - jobs.numbers("suspended"), 0.0, elapsed)
    return jobs.replaced(start=np.where(rows, submit, start), elapsed=np.where(rows, left, elapsed))
