"""The class of a job about which nothing is known but what it asks for."""

from fairsteer.model.classes import CLASSES, JobClass, Prediction
from fairsteer.model.cluster import QueuedJob
from fairsteer.settings.advisers.classify import Labels

_GUESS = 0.7


def by_request(job: QueuedJob, labels: Labels) -> Prediction:
    """Never `abnormal`. The confidence is a stated guess, and the rest goes to the other possible classes."""
    size = job.size
    heavy = JobClass.AI if size.gpus or size.shards else JobClass.COMPUTE
    small = size.gpus <= labels.small_gpus and size.cpus <= labels.small_cpus
    short = job.timelimit is not None and job.timelimit <= labels.short
    chosen = JobClass.LIGHT if small and short else heavy
    others = {heavy, JobClass.ABNORMAL, *([JobClass.LIGHT] if small else [])} - {chosen}
    return Prediction.of(
        [_GUESS if each is chosen else (1 - _GUESS) / len(others) * (each in others) for each in CLASSES]
    )
