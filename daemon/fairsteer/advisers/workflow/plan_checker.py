"""Audits a plan for a batch system. Like `checker`, it shares no logic with what it audits."""

from collections.abc import Iterator, Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.workflow.checker import Violation, before
from fairsteer.model.workflow import Workflow

Times = NDArray[np.float64]


class PlanChecker:
    """For one workflow, with `room` for so many tasks, CPUs and GPUs, and jobs that each wait `delay`."""

    def __init__(self, workflow: Workflow, room: Sequence[float], delay: float) -> None:
        self._tasks, self._room, self._delay = workflow.tasks, room, delay
        self._parents = np.array([edge.parent for edge in workflow.edges], int)
        self._children = np.array([edge.child for edge in workflow.edges], int)
        self._needs = np.array([(1, task.cpus, task.gpus) for task in workflow.tasks], float)

    def violations(
        self, runtimes: Sequence[float], starts: Sequence[float], ends: Sequence[float]
    ) -> list[Violation]:
        """Empty if tasks of these run times could start and end so."""
        first, last = np.array(starts, float), np.array(ends, float)
        if not len(first) == len(last) == len(self._tasks) or not np.isfinite([first, last]).all():
            return [Violation("assignment", "not every task has one start and one end")]
        return [*self._times(np.array(runtimes), first, last), *self._loads(first, last)]

    def _times(self, runtimes: Times, starts: Times, ends: Times) -> Iterator[Violation]:
        for at in np.flatnonzero(before(starts, self._delay)):
            yield Violation("arrival", f"{self._name(at)} starts before it has queued")
        for at in np.flatnonzero(before(starts[self._children], ends[self._parents] + self._delay)):
            child, parent = self._name(self._children[at]), self._name(self._parents[at])
            yield Violation("dependency", f"{child} does not wait for {parent}")
        for at in np.flatnonzero(before(ends, starts + runtimes) | before(starts + runtimes, ends)):
            yield Violation("duration", f"{self._name(at)} does not run for its {runtimes[at]:g} seconds")

    def _loads(self, starts: Times, ends: Times) -> Iterator[Violation]:
        # The sort is stable, so a task that ends makes room for one that starts at that moment.
        in_turn = np.concatenate([ends, starts]).argsort(kind="stable")
        peaks = np.concatenate([-self._needs, self._needs])[in_turn].cumsum(0).max(0)
        for what, peak, most in zip(("tasks", "CPUs", "GPUs"), peaks, self._room, strict=True):
            if peak > most:
                yield Violation(what, f"it has {peak:g} {what} at once, where {most:g} are allowed")

    def _name(self, at: SupportsIndex) -> str:
        return f"task {self._tasks[at].id!r}"
