"""The class that each job turned out to be."""

import numpy as np

from fairsteer.model.classes import CLASSES
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.jobtable import Indices, JobTable, Mask
from fairsteer.model.shares import Vector
from fairsteer.settings.advisers.classify import Labels

AI, COMPUTE, LIGHT, ABNORMAL = range(len(CLASSES))
UNKNOWN = len(CLASSES)
"""For a reservation, and a job that never ran or has not yet run long enough to tell."""


def has_gpus(jobs: JobTable) -> Mask:
    return (jobs.numbers("gpus") > 0) | (jobs.numbers("shards") > 0)


def is_small(gpus: Vector, cpus: Vector, labels: Labels) -> Mask:
    return (gpus <= labels.small_gpus) & (cpus <= labels.small_cpus)


def has_failed(jobs: JobTable, labels: Labels) -> Mask:
    return jobs.among("state", labels.failed_states)


def telling(labels: Labels) -> int:
    """Once a job has run for longer than this, its class is certain."""
    return max(labels.short, labels.failed_within)


def classes_if_ended(jobs: JobTable, labels: Labels, ran: Vector) -> Indices:
    """Of jobs with these sizes and states, had they ended after so many seconds."""
    light = is_small(jobs.numbers("gpus"), jobs.numbers("cpus"), labels) & (ran <= labels.short)
    abnormal = has_failed(jobs, labels) & (ran <= labels.failed_within)
    return np.select([abnormal, light, has_gpus(jobs)], [ABNORMAL, LIGHT, AI], COMPUTE)


def classes_of(jobs: JobTable, labels: Labels, ran: Vector | None = None) -> Indices:
    """`ran` is by default the time that the records give."""
    ran = jobs.numbers("elapsed") if ran is None else ran
    told = jobs.has("start") & (jobs.has("end") | (ran > telling(labels)))
    told &= ~jobs.among("state", [RESERVATION])
    return np.where(told, classes_if_ended(jobs, labels, ran), UNKNOWN)
