"""Notices that an import brings jobs which the store already has under other keys, and would count twice."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fairsteer.errors import InputError
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import JobTable
from fairsteer.model.sightings import places
from fairsteer.store.jobs import JobStore

_SAMPLE = 200
_NO_CHANCE = 5
"""So many likenesses of one kind are no coincidence."""
_ZONE_STEP, _MOST_ZONES_APART = 900, 26 * 3600


class Twins:
    """Looks at a sample of each table."""

    def __init__(self, stored: Sequence[JobStore]) -> None:
        self._stored = {store.cluster: store for store in stored}
        self._found = Counter[str]()

    def check(self, cluster: str, jobs: JobTable) -> None:
        ran = np.flatnonzero(jobs.has("end") & (jobs.numbers("elapsed") > 0))
        if not self._stored or not len(ran):
            return
        sample = jobs.take(ran[:: len(ran) // _SAMPLE + 1])
        for job, problem, certain in self._likenesses(cluster, sample, jobs):
            self._found[problem] += 1
            if certain or self._found[problem] >= _NO_CHANCE:
                raise InputError(
                    f"nothing was imported, as jobs such as {job.job_id} would count twice: "
                    f"the store has them {problem}. If they are other jobs, add --force"
                )

    def _likenesses(self, cluster: str, sample: JobTable, jobs: JobTable) -> Iterator[tuple[Job, str, bool]]:
        ids = sample.distinct("job_id")
        for name, store in self._stored.items():
            if name != cluster and "" in (name, cluster):
                there = {(job.job_id, job.submit, job.end) for job in store.by_id(*ids)}
                where = f"under cluster {name}. Add --cluster {name}"
                where = where if name else "with no cluster. Import all into a new store, with --cluster"
                yield from (
                    (job, where, True) for job in sample if (job.job_id, job.submit, job.end) in there
                )
        if cluster not in self._stored:
            return
        store = self._stored[cluster]
        same_id, same_end = store.by_id(*ids), store.last_seen_at(sample.last.tolist())
        new = sample.where(places(sample, same_id) < 0)
        # What this file has too is another run or another job.
        by_id, by_times = (_indexed(rows.where(places(rows, jobs) < 0)) for rows in (same_id, same_end))
        for job in new:
            if any(_shifted(job, other) for other in by_id.get(job.job_id, ())):
                yield job, "at times that are whole hours apart. Give the --timezone of the file", False
            if any(other.job_id.isdigit() != job.job_id.isdigit() for other in by_times.get(_life(job), ())):
                yield job, "under other ids. Give all dumps the column JobIDRaw", False


def _life(job: Job) -> tuple[object, ...]:
    return (job.user, job.account, job.submit, job.start, job.end)


def _indexed(jobs: JobTable) -> dict[object, list[Job]]:
    """By id, and by owner and times."""
    found: dict[object, list[Job]] = {}
    for job in jobs:
        for key in (job.job_id, _life(job)):
            found.setdefault(key, []).append(job)
    return found


def _shifted(job: Job, other: Job) -> bool:
    apart = job.submit - other.submit
    in_step = apart % _ZONE_STEP == 0 and abs(apart) <= _MOST_ZONES_APART
    return (
        in_step
        and (other.end or 0) + apart == job.end
        and (other.elapsed, other.state) == (job.elapsed, job.state)
    )
