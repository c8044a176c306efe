"""Nodes and jobs as placement sees them."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from fairsteer.model.classes import CLASSES, Prediction
from fairsteer.model.cluster import Node
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.settings.advisers.placement import POOLS, Hardware, NodePool, Placement

GPUS, CPUS, MEMORY = range(3)
"""The rows of a node's resources, and the places in a job's need."""
PLAIN = "default"
_SLACK = 1e-6
_CLAIM = (NodePool.ISOLATION, NodePool.GPU, NodePool.HIGH_CPU, NodePool.STANDARD)
"""A node with the features of several pools is in the first of these."""


class Task(NamedTuple):
    """A job that waits or, with `on`, runs."""

    name: str
    need: tuple[float, float, float]
    """GPUs, CPUs and GB of memory on each of its nodes."""
    prediction: Prediction
    seconds: float
    """The work that is left, as time on a plain node, unless the job turns out short."""
    nodes: int = 1
    allowed: Mask | None = None
    """The nodes that it may use. With None, all."""
    on: tuple[int, ...] = ()
    ran: float = 0.0
    """For how many seconds it has run."""
    movable: bool = True


def pool_of(node: Node, settings: Placement) -> NodePool:
    own = {feature.lower() for feature in node.detail.features}
    marked = (pool for pool in _CLAIM if own.intersection(map(str.lower, settings.features_of(pool))))
    return next(marked, NodePool.GPU if node.size.gpus else NodePool.STANDARD)


def kind_of(features: Iterable[str], settings: Placement) -> str:
    """Its key in `hardware`."""
    own = {feature.lower() for feature in features}
    return next((name for name in settings.hardware if name.lower() in own), PLAIN)


class Fleet:
    """Columns with a place for each node. `free` and `wake` change as jobs are placed."""

    def __init__(self, nodes: Sequence[Node], settings: Placement) -> None:
        self.nodes, self.settings = nodes, settings
        self.names = [node.name for node in nodes]
        looks = [(node.detail.features, node.size.gpus > 0) for node in nodes]
        known = {
            look: (POOLS.index(pool_of(node, settings)), kind_of(node.detail.features, settings))
            for look, node in dict(zip(looks, nodes, strict=True)).items()
        }
        self.pool: Indices = np.array([known[look][0] for look in looks], dtype=np.intp)
        self.kinds = [known[look][1] for look in looks]
        self.kind: Indices = np.unique(np.array(self.kinds, dtype=str), return_inverse=True)[1]
        plain = Hardware()
        hardware = [settings.hardware.get(kind, plain) for kind in self.kinds]
        self.size = _rows([(n.size.gpus, n.size.cpus, n.detail.memory) for n in nodes], 3)
        used = _rows([(n.detail.used.gpus, n.detail.used.cpus, n.detail.used_memory) for n in nodes], 3)
        self.free = np.maximum(self.size - used, 0.0)
        self.per_size = np.divide(1.0, self.size, out=np.zeros_like(self.size), where=self.size > 0)
        self.slowness = 1 / _rows([[h.speed.get(c, 1.0) for c in CLASSES] for h in hardware], len(CLASSES))
        """By class and node, the seconds that one second of work takes."""
        watts = _rows([(h.idle_watts, h.off_watts, h.gpu_watts, h.cpu_watts) for h in hardware], 4)
        self.idle_watts, self.off_watts, self.gpu_watts, self.cpu_watts = watts
        self.open: Mask = np.array([node.up and node.detail.takes_jobs for node in nodes], dtype=np.bool_)
        self.wake = vector([settings.wake * ("powered_down" in node.detail.state) for node in nodes])
        """The seconds until each can run a job."""
        self.margin = 0.0
        """The GPUs of the `gpu` pool to keep free for the class that fits it best."""

    def __len__(self) -> int:
        return len(self.names)

    def copy(self) -> "Fleet":
        other = copy(self)
        other.free, other.wake, other.open = self.free.copy(), self.wake.copy(), self.open.copy()
        return other

    @property
    def load(self) -> Vector:
        """The part in use of each node's fullest resource."""
        return self.load_with((0.0, 0.0, 0.0))

    def load_with(self, need: Sequence[float]) -> Vector:
        return vector(((self.size - self.free + vector(need)[:, None]) * self.per_size).max(axis=0))

    def in_pool(self, pool: NodePool) -> Mask:
        found: Mask = self.pool == POOLS.index(pool)
        return found

    def room(self, task: Task, free: Vector | None = None) -> Mask:
        """A node that states no CPUs or memory is not limited by them."""
        free = self.free if free is None else free
        room: Mask = self.open & (free[GPUS] >= task.need[GPUS] - _SLACK)
        for row in (CPUS, MEMORY):
            if task.need[row]:
                room &= (free[row] >= task.need[row] - _SLACK) | (self.size[row] == 0)
        return room if task.allowed is None else room & task.allowed

    def take(self, task: Task, nodes: Iterable[int], sign: int = 1) -> None:
        for node in nodes:
            for row, amount in enumerate(task.need):
                self.free[row, node] = min(max(self.free[row, node] - sign * amount, 0), self.size[row, node])


def fewest_nodes(need: Sequence[float], fleet: Fleet) -> int:
    largest = fleet.size.max(axis=1, initial=0.0).tolist()
    return max([1, *(int(-(-amount // most)) for amount, most in zip(need, largest, strict=True) if most)])


def spread(total: Sequence[float], nodes: int) -> tuple[float, float, float]:
    """What the fullest of its nodes holds."""
    gpus, cpus, memory = total
    return -(-gpus // nodes), -(-cpus // nodes), memory / nodes


def _rows(items: Sequence[Sequence[float]], count: int) -> Vector:
    return np.ascontiguousarray(vector(items).reshape(-1, count).T)
