"""Which nodes a job can use at all, by what it asked for itself."""

import math
import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fairsteer.advisers.hints.placing.floor import Floor
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector, vector

_FEATURE = r"[\w.:+-]+"
_ALL_OF, _ANY_OF = (re.compile(rf"{_FEATURE}({joint}{_FEATURE})*") for joint in ("[&,]", r"\|"))
_SLACK = 1e-6


def own_choice(job: QueuedJob) -> str:
    """Why its owner's own options leave no room for a hint, if they do."""
    detail, constraint = job.detail, job.detail.constraint
    if detail.required:
        return "it names its nodes itself"
    if detail.reservation:
        return "it runs in a reservation"
    if detail.heterogeneous:
        return "it is a heterogeneous job"
    if constraint and not (_ALL_OF.fullmatch(constraint) or _ANY_OF.fullmatch(constraint)):
        return "its constraint has brackets, counts, or both & and |"
    return ""


def nodes_needed(job: QueuedJob) -> int:
    return max(math.ceil(job.size.nodes), 1)


def need_of(job: QueuedJob) -> Vector:
    """GPUs, CPUs and memory on each of its nodes."""
    return vector([job.size.gpus, job.size.cpus, job.detail.memory]) / nodes_needed(job)


class Fitting:
    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self._known: dict[tuple[object, ...], Mask] = {}

    @cached_property
    def _size(self) -> Vector:
        """A node that states no CPUs or memory is not limited by them."""
        rows = [(each.gpus, each.cpus or math.inf, each.memory or math.inf) for each in self.floor.profiles]
        return vector(rows).reshape(-1, 3)

    @cached_property
    def _free(self) -> Vector:
        details = (node.detail for node in self.floor.nodes)
        used = vector([(each.used.gpus, each.used.cpus, each.used_memory) for each in details])
        free = self._size - used.reshape(-1, 3)
        if not any(node.detail.used_memory for node in self.floor.nodes):
            free[:, 2] = (
                math.inf
            )  # Where Slurm does not share memory out, each job seems to ask for all of it.
        return free

    def allowed(self, job: QueuedJob) -> Mask:
        """Every node of its partitions that meets its constraint, whatever its size or state."""
        if (key := (job.partition, job.detail.constraint)) not in self._known:
            partitions = set(filter(None, job.partition.split(",")))
            inside = [not partitions or bool(partitions & set(node.partitions)) for node in self.floor.nodes]
            self._known[key] = np.array(inside, dtype=np.bool_) & self.having(job.detail.constraint)
        return self._known[key]

    def having(self, features: str) -> Mask:
        masks = [self.floor.features.get(name, self.floor.none()) for name in re.findall(_FEATURE, features)]
        combine = np.logical_or if "|" in features else np.logical_and
        found: Mask = combine.reduce(masks) if masks else ~self.floor.none()
        return found

    def candidates(self, job: QueuedJob, excluded: Iterable[str] = ()) -> Mask:
        """Those of them that take jobs and are large enough."""
        types = frozenset(job.size.typed_gpus())
        if (key := (types,)) not in self._known:
            able = [
                n.up and n.detail.takes_jobs and types <= n.size.typed_gpus().keys() for n in self.floor.nodes
            ]
            self._known[key] = np.array(able, dtype=np.bool_)
        large = np.asarray((self._size >= need_of(job) - _SLACK).all(axis=1), dtype=np.bool_)
        return self._known[key] & large & self.allowed(job) & ~self.floor.called(excluded)

    def room(self, job: QueuedJob) -> Vector:
        """How many such jobs each node could start now."""
        need = need_of(job)
        each = self._free[:, need > 0] / need[need > 0]
        return vector(np.floor(each.min(axis=1, initial=1e9) + _SLACK))

    def can_hold(self, job: QueuedJob, nodes: Mask) -> bool:
        """A job runs within one partition."""
        return any(
            np.count_nonzero(nodes & self.allowed(job._replace(partition=name))) >= nodes_needed(job)
            for name in job.partition.split(",")
        )
