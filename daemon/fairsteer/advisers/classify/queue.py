"""The classes of the jobs in a live queue, and the usual ones of users and accounts."""

from collections.abc import Mapping

import numpy as np

from fairsteer.advisers.classify.features import Submissions
from fairsteer.advisers.classify.model import Classifier
from fairsteer.control.outcomes import UNKNOWN
from fairsteer.model.classes import CLASSES, JobClass, Prediction
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.grouping import grouped
from fairsteer.model.jobs import Job
from fairsteer.model.jobtable import JobTable
from fairsteer.model.requests import Request, words_of
from fairsteer.model.sightings import places

_FEWEST_FOR_A_HABIT = 5


def as_record(job: QueuedJob, cluster: str, submit: int) -> Job:
    names = (job.account, job.user, job.partition, job.qos)
    return Job(cluster, job.job_id, submit, *names, timelimit=job.timelimit, size=job.size)


def request_of(job: QueuedJob, submit: int) -> Request:
    return Request(job.job_id, submit, words_of(job.detail.name), job.detail.memory or np.nan, job.size.cpus)


def predictions(model: Classifier, jobs: Submissions, wanted: Mapping[str, Job]) -> dict[str, Prediction]:
    """`jobs` holds the wanted ones among those before them."""
    if not wanted:
        return {}
    guesses = model.guesses_for(jobs, places(JobTable.of(wanted.values()), jobs.jobs))[model.in_use]
    found = zip(wanted, guesses.chances.clip(0, 1).tolist(), guesses.chosen.tolist(), strict=True)
    return {handle: Prediction.of(chances, CLASSES[chosen]) for handle, chances, chosen in found}


def usual_classes(jobs: Submissions, by: str, since: int) -> dict[str, JobClass]:
    """Where over half of a user's or an account's jobs turned out to be of one class."""
    rows = np.flatnonzero((jobs.label != UNKNOWN) & (jobs.submit >= since))
    groups = grouped(jobs.jobs.arrow.select([by]).take(rows), by)
    counts = np.bincount(groups.of_row * UNKNOWN + jobs.label[rows], minlength=len(groups) * UNKNOWN)
    return {
        name: CLASSES[mine.argmax()]
        for (name,), mine in zip(groups.tuples(), counts.reshape(-1, UNKNOWN), strict=True)
        if name and mine.sum() >= _FEWEST_FOR_A_HABIT and 2 * mine.max() > mine.sum()
    }
