"""Which nodes a job's GPUs lie on. It is used only when some job asks for a number of nodes."""

import numpy as np

from fairsteer.model.jobtable import Mask
from fairsteer.sim.trace import Integers

Placement = list[tuple[int, int]]
"""Nodes, each with the GPUs that the job has there."""


def fitting(free: Integers, gpus: Integers, nodes: Integers) -> Mask:
    """Which jobs fit in the GPUs that are `free` on each node. With 0 `nodes`, any nodes will do."""
    with_at_least = np.append(np.bincount(free)[::-1].cumsum()[::-1], 0)
    each, with_more = np.divmod(gpus, np.maximum(nodes, 1))
    fits: Mask = with_at_least.take(each, mode="clip") >= nodes
    return fits & (with_at_least.take(each + 1, mode="clip") >= with_more) & (gpus <= free.sum())


def place(free: Integers, gpus: int, nodes: int) -> Placement | None:
    """Best fit: the fullest nodes that will do, and of equals the first."""
    if not nodes:
        return _anywhere(free, gpus) if gpus <= free.sum() else None
    each, with_more = divmod(gpus, nodes)
    order = free.argsort(kind="stable")
    first, first_larger = free[order].searchsorted([each, each + 1]).tolist()
    if first + nodes > len(free) or first_larger + with_more > len(free):
        return None
    larger = order[first_larger : first_larger + with_more].tolist()
    others = order[first : min(first_larger, first + nodes - with_more)].tolist()
    others += order[first_larger + with_more : first_larger + nodes - len(others)].tolist()
    return [(node, each + 1) for node in larger] + [(node, each) for node in others]


def _anywhere(free: Integers, gpus: int) -> Placement:
    """The emptiest nodes, until one node can hold the rest."""
    left, placement = free.copy(), []
    while gpus > (most := left.item(node := int(left.argmax()))):
        placement.append((node, most))
        gpus -= most
        left[node] = 0
    return [*placement, (int(np.where(left >= gpus, left, most + 1).argmin()), gpus)]
