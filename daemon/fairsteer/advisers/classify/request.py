"""The class of a job about which nothing is known but what it asks for."""

from functools import cache

import numpy as np

from fairsteer.model.classes import CLASSES, JobClass, Prediction
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector
from fairsteer.settings.advisers.classify import Labels

_GUESS = 0.7


def stated_chances(chosen: Indices, possible: Mask) -> Vector:
    """A stated guess for the chosen class, and the rest in equal parts for the other possible ones."""
    mine = np.eye(len(CLASSES), dtype=np.bool_)[chosen]
    others = possible & ~mine
    return np.where(mine, _GUESS, (1 - _GUESS) * others / others.sum(axis=1, keepdims=True))


def by_request(job: QueuedJob, labels: Labels) -> Prediction:
    """Never `abnormal`."""
    size = job.size
    small = size.gpus <= labels.small_gpus and size.cpus <= labels.small_cpus
    short = job.timelimit is not None and job.timelimit <= labels.short
    return _guess(JobClass.AI if size.gpus or size.shards else JobClass.COMPUTE, small, short)


@cache
def _guess(heavy: JobClass, small: bool, short: bool) -> Prediction:
    chosen = CLASSES.index(JobClass.LIGHT if small and short else heavy)
    possible = [each in (heavy, JobClass.ABNORMAL) or (small and each is JobClass.LIGHT) for each in CLASSES]
    return Prediction.of(stated_chances(np.array([chosen]), np.array([possible]))[0].tolist())
