"""Which nodes a job's GPUs lie on. It is used only when some job asks for a number of nodes."""

import numpy as np
import pyarrow as pa

from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.sim.trace import Integers, Trace

Placement = list[tuple[int, int]]
"""Nodes, each with the GPUs that the job has there."""
_MOST_REMEMBERED = 10_000


class Shapes:
    """The different pairs of GPUs and nodes that jobs ask for. With 0 nodes, any nodes will do."""

    def __init__(self, trace: Trace) -> None:
        self.nodes = np.minimum(trace.nodes, trace.gpus)
        """For each job. A node on which it would have no GPU is not counted."""
        shapes = grouped(pa.table({"gpus": trace.gpus, "nodes": self.nodes}), "gpus", "nodes")
        self.of_job = shapes.of_row
        self._gpus, self._nodes = (column.to_numpy() for column in shapes.keys.columns)
        self._each, self._with_more = np.divmod(self._gpus, np.maximum(self._nodes, 1))
        self._known: dict[bytes, Mask] = {}

    def fitting(self, free: Integers) -> Mask:
        """Which shapes fit in the GPUs that are `free` on each node. A busy cluster's patterns recur."""
        counts = np.bincount(free)
        fits = self._known.get(pattern := counts.tobytes())
        if fits is None:
            if len(self._known) == _MOST_REMEMBERED:
                self._known.clear()
            with_at_least = np.append(counts[::-1].cumsum()[::-1], 0)
            fits = self._known[pattern] = self._gpus <= free.sum()
            fits &= with_at_least.take(self._each, mode="clip") >= self._nodes
            fits &= with_at_least.take(self._each + 1, mode="clip") >= self._with_more
        return fits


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


def place_in_order(order: Indices, free: Integers, gpus: int, nodes: int) -> Placement | None:
    """The first of `order` that will do. Without a node count, one node if any can hold the job."""
    room = free[order]
    if not nodes and room.max(initial=0) < gpus:
        taken = np.diff(np.minimum(room.cumsum(), gpus), prepend=0)
        whole = taken.sum() == gpus
        return list(zip(order[taken > 0].tolist(), taken[taken > 0].tolist(), strict=True)) if whole else None
    each, with_more = divmod(gpus, nodes or 1)
    larger = order[room > each][:with_more].tolist()
    others = [node for node in order[room >= each][: nodes or 1].tolist() if node not in larger]
    placement = [(node, each + 1) for node in larger] + [(node, each) for node in others]
    return placement[: nodes or 1] if len(larger) == with_more and len(placement) >= (nodes or 1) else None


def _anywhere(free: Integers, gpus: int) -> Placement:
    """The emptiest nodes, until one node can hold the rest."""
    left, placement = free.copy(), []
    while gpus > (most := left.item(node := int(left.argmax()))):
        placement.append((node, most))
        gpus -= most
        left[node] = 0
    return [*placement, (int(np.where(left >= gpus, left, most + 1).argmin()), gpus)]
