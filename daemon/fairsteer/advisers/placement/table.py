"""The table that `slurm-conf/fairsteer_placement.lua` reads: lines of words, and never code."""

import re
from collections.abc import Iterable, Iterator

from fairsteer.advisers.placement.files import stated
from fairsteer.advisers.placement.fleet import CPUS, GPUS, MEMORY
from fairsteer.advisers.placement.live import Scene
from fairsteer.model.classes import Classes, JobClass
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.jobs import Size
from fairsteer.settings.advisers.classify import Labels

_WORD = re.compile(r"[\w.@+|-]{1,200}", re.ASCII)
_MOST_NAMES = 10_000
_USUAL = 0.7
"""The confidence with which a job is taken to be of its owner's usual class."""


def table_text(expires: int, rows: Iterable[tuple[object, ...]] = ()) -> str:
    """A row with a name that is no plain word is left out."""
    lines = [" ".join(map(str, row)) for row in rows if all(_WORD.fullmatch(str(word)) for word in row)]
    return "\n".join([f"fairsteer-placement 1 {expires}", *lines, "end", ""])


def table_rows(
    scene: Scene, classes: Classes, labels: Labels, partitions: Iterable[str]
) -> Iterator[tuple[object, ...]]:
    yield "small", int(labels.small_gpus), int(labels.small_cpus), labels.short // 60
    for kind, usual in (("user", classes.users), ("account", classes.accounts)):
        yield from ((kind, *pair) for pair in sorted(usual.items())[:_MOST_NAMES])
    for partition in partitions:
        for job_class in JobClass:
            for gpus in {JobClass.AI: [1], JobClass.COMPUTE: [0]}.get(job_class, [0, 1]):
                yield from _rule(scene, partition, job_class, gpus)


def _rule(scene: Scene, partition: str, job_class: JobClass, gpus: int) -> Iterator[tuple[object, ...]]:
    """With the GPUs, CPUs and megabytes of the pool's largest node, in which a job must fit."""
    probe = QueuedJob("", "", "", "", partition, "", Standing.READY, Size(gpus, 1, 1), 0)
    if preference := scene.preference(probe, stated(job_class, _USUAL)):
        size = max(scene.fleet.size[:, preference.nodes].T.tolist())
        largest = (int(size[GPUS]), int(size[CPUS]), int(size[MEMORY] * 1024))
        yield "prefer", partition, job_class, "gpu" if gpus else "cpu", preference.features, *largest
