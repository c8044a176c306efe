"""HEFT, as Topcuoglu, Hariri and Wu published it: upward ranks, then the earliest finish, with insertion."""

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.workflow.timing import remaining
from fairsteer.model.workflow import Workflow


def heft(workflow: Workflow, costs: NDArray[np.float64], bandwidth: float) -> list[tuple[int, float, float]]:
    """Each task's processor, start and end. `costs[task, processor]` is in seconds."""
    tasks, processors = costs.shape
    means = costs.mean(axis=1).tolist()
    after = remaining(workflow, means, bandwidth)
    # The gaps of all processors in one table. Each task splits one gap in two.
    owner = np.arange(processors + tasks)
    opens, closes = np.zeros(len(owner)), np.full(len(owner), np.inf)
    placed = [(0, 0.0, 0.0)] * tasks
    for gaps, task in enumerate(sorted(range(tasks), key=lambda at: -means[at] - after[at]), processors):
        inputs = [(placed[p][2] + size / bandwidth, *placed[p]) for p, _, size in workflow.incoming[task]]
        ready = np.zeros(processors)
        if inputs:
            last, home, _, _ = max(inputs)
            ready[:] = last
            ready[home] = max(end if where == home else sent for sent, where, _, end in inputs)
        starts = np.maximum(opens[:gaps], ready[owner[:gaps]])
        ends = starts + costs[task][owner[:gaps]]
        ends[ends > closes[:gaps]] = np.inf
        best = int(ends.argmin())
        placed[task] = (int(owner[best]), float(starts[best]), float(ends[best]))
        owner[gaps], opens[gaps], closes[gaps] = owner[best], ends[best], closes[best]
        closes[best] = starts[best]
    return placed
