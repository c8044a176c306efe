"""Earliest and latest times, the critical path and sub-deadlines. All count seconds from the start."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.workflow import Edge, Workflow


@dataclass(frozen=True)
class Timing:
    """With as many tasks at once as the graph allows. Each list follows `Workflow.tasks`."""

    earliest_start: Sequence[float]
    earliest_end: Sequence[float]
    latest_start: Sequence[float]
    latest_end: Sequence[float]
    sub_deadline: Sequence[float]
    critical_path: Sequence[int]
    length: float
    """Of the critical path. No schedule is shorter."""


ORDERS: Mapping[str, Callable[[Timing], Sequence[float]]] = {
    "heft": lambda timing: timing.latest_start,
    "edf": lambda timing: timing.latest_end,
    "pcp": lambda timing: timing.sub_deadline,
}
"""The lowest goes first. The earliest latest start is the highest upward rank."""


def time_workflow(
    workflow: Workflow,
    deadline: float | None = None,
    durations: Sequence[float] | None = None,
    bandwidth: float = math.inf,
) -> Timing:
    """By default the deadline is the critical path's length, and tasks take their expected run times."""
    takes = [task.runtime for task in workflow.tasks] if durations is None else durations
    starts, ends = [0.0] * len(takes), [0.0] * len(takes)
    for at, edges in enumerate(workflow.incoming):
        starts[at] = max((ends[e.parent] + e.bytes / bandwidth for e in edges), default=0.0)
        ends[at] = starts[at] + takes[at]
    after = remaining(workflow, takes, bandwidth)
    length = max(ends)
    due = length if deadline is None else deadline
    paths = list(_partial_critical_paths(workflow, ends, bandwidth))
    stretch = due / length if length else 0.0
    shared = _share_slack(workflow, paths, takes, bandwidth, due)
    for at in reversed(range(len(takes))):
        # A path is shared out blind to later paths that cross it, so leave each child its part too.
        room = (
            shared[e.child] - stretch * (takes[e.child] + e.bytes / bandwidth) for e in workflow.outgoing[at]
        )
        shared[at] = min(max(shared[at], stretch * ends[at]), min(room, default=due))
    latest_ends = [due - rest for rest in after]
    latest_starts = [end - taken for end, taken in zip(latest_ends, takes, strict=True)]
    return Timing(starts, ends, latest_starts, latest_ends, shared, paths[0][0], length)


def remaining(workflow: Workflow, takes: Sequence[float], bandwidth: float = math.inf) -> list[float]:
    """For each task, the longest way from its end to the workflow's."""
    after = [0.0] * len(takes)
    for parent, child, size in reversed(workflow.edges):
        after[parent] = max(after[parent], size / bandwidth + takes[child] + after[child])
    return after


def widths(timing: Timing) -> NDArray[np.float64]:
    """For each task, how many run on average while it does, if all start as early as they can."""
    starts, ends = np.array(timing.earliest_start), np.array(timing.earliest_end)
    moments = np.sort(np.concatenate([starts, ends]))
    running = np.sort(starts).searchsorted(moments, "right") - np.sort(ends).searchsorted(moments, "right")
    done = np.append(0, (running[:-1] * np.diff(moments)).cumsum())
    beside = np.interp(ends, moments, done) - np.interp(starts, moments, done)
    found: NDArray[np.float64] = np.maximum(1, beside / np.maximum(ends - starts, 1e-9))
    return found


def _partial_critical_paths(
    workflow: Workflow, ends: Sequence[float], bandwidth: float
) -> Iterator[tuple[list[int], int | None]]:
    """Abrishami's paths, the critical one first, each with the task that it leads to. No task is on two."""

    def arrival(edge: Edge) -> float:
        return ends[edge.parent] + edge.bytes / bandwidth

    unseen = [[edge.parent for edge in sorted(edges, key=arrival)] for edges in workflow.incoming]
    exits = sorted((at for at, edges in enumerate(workflow.outgoing) if not edges), key=ends.__getitem__)
    taken = [False] * len(ends)

    def critical_parent(of: int | None) -> int | None:
        parents = exits if of is None else unseen[of]
        while parents and taken[parents[-1]]:
            parents.pop()
        return parents[-1] if parents else None

    anchors: list[int | None] = [None]
    while anchors:
        path, anchor = [], anchors[-1]
        at = critical_parent(anchor)
        while at is not None:
            path.append(at)
            taken[at] = True
            at = critical_parent(at)
        if path:
            anchors += path
            yield path[::-1], anchor
        else:
            anchors.pop()


def _share_slack(
    workflow: Workflow,
    paths: Sequence[tuple[list[int], int | None]],
    takes: Sequence[float],
    bandwidth: float,
    due: float,
) -> list[float]:
    """Each path gets the time between its parents and its anchor, in proportion to what its tasks need."""
    opens, closes = [0.0] * len(takes), [due] * len(takes)
    for path, anchor in paths:
        first = max((closes[edge.parent] for edge in workflow.incoming[path[0]]), default=0.0)
        last = due if anchor is None else opens[anchor]
        needs = [
            takes[at] + max((edge.bytes for edge in workflow.incoming[at]), default=0) / bandwidth
            for at in path
        ]
        total, done, moment = sum(needs), 0.0, first
        for at, need in zip(path, needs, strict=True):
            done += need
            opens[at] = moment
            closes[at] = moment = last - (last - first) * (1 - done / total if total else 0)
    return closes
