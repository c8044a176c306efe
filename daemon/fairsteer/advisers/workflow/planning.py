"""Plans one workflow for a batch system, where each task is a job that starts as soon as it can.

The batch system picks the hosts and holds nothing back, so all that is left to a method is its order of
tasks. Each method's order is tried on the workflow itself, and the one that wins is served.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.workflow.checker import refuse
from fairsteer.advisers.workflow.luck import draw_paces
from fairsteer.advisers.workflow.plan_checker import PlanChecker
from fairsteer.advisers.workflow.timing import ORDERS, Timing, time_workflow
from fairsteer.errors import InputError
from fairsteer.model.workflow import Workflow

_DRAWS = 400
_FEWEST_DRAWS = 20
_STEPS = 400_000
"""Large workflows get fewer draws: as many as this many tasks and dependencies allow."""


class AtOnce(NamedTuple):
    """How much may run at once."""

    tasks: float = math.inf
    cpus: float = math.inf
    gpus: float = math.inf


class _Spans(NamedTuple):
    starts: list[float]
    ends: list[float]


@dataclass(frozen=True)
class Plan:
    """Seconds from the start. Each list follows `Workflow.tasks`."""

    method: str
    starts: Sequence[float]
    ends: Sequence[float]
    """If every task takes its expected time."""
    sub_deadlines: Sequence[float]
    order: Sequence[int]
    """Tasks that are ready together should start in this order."""
    timing: Timing
    chance: float
    """The part of the draws that met the deadline."""
    drawn_ends: Sequence[float]
    """When the workflow ended in each draw, in rising order."""

    @property
    def makespan(self) -> float:
        return max(self.ends)


def plan_workflow(
    workflow: Workflow, deadline: float, at_once: AtOnce, noise: float, seed: int, delay: float = 0.0
) -> Plan:
    """`noise` is a run time's standard deviation over its mean. Each job takes `delay` to start."""
    _check_fit(workflow, at_once)
    expected, checker = [task.runtime for task in workflow.tasks], PlanChecker(workflow, at_once, delay)
    timing = time_workflow(workflow, deadline, [runtime + delay for runtime in expected])
    rng = np.random.default_rng(seed)
    draws = min(_DRAWS, max(_FEWEST_DRAWS, _STEPS // (len(expected) + len(workflow.edges))))

    def drawn() -> list[float]:
        paces = draw_paces(rng, noise, len(expected))
        return [runtime * pace for runtime, pace in zip(expected, paces, strict=True)]

    def checked(method: str, takes: Sequence[float]) -> _Spans:
        spans = _run(workflow, ORDERS[method](timing), takes, at_once, delay)
        refuse(checker.violations(takes, *spans))
        return spans

    def score(method: str) -> tuple[int, float]:
        lengths = [max(checked(method, takes).ends) for takes in trials]
        return sum(not in_time(length, deadline) for length in lengths), sum(lengths)

    # The chance comes from fresh draws, as those that chose the winner would flatter it.
    trials = [drawn() for _ in range(draws // 10)]
    method = min(ORDERS, key=score)
    lengths = sorted(max(checked(method, drawn()).ends) for _ in range(draws))
    starts, planned = checked(method, expected)
    stretch = deadline / max(planned) if any(planned) else 0.0
    return Plan(
        method,
        starts,
        planned,
        # A task that the plan holds back for want of room is not behind for that.
        [min(deadline, max(d, stretch * end)) for d, end in zip(timing.sub_deadline, planned, strict=True)],
        sorted(range(len(planned)), key=ORDERS[method](timing).__getitem__),
        timing,
        sum(in_time(length, deadline) for length in lengths) / draws,
        lengths,
    )


def in_time(end: float, deadline: float) -> bool:
    return end <= deadline * (1 + 1e-9)


def _check_fit(workflow: Workflow, at_once: AtOnce) -> None:
    for task in workflow.tasks:
        for what, need, most in zip(
            ("tasks", "CPUs", "GPUs"), (1, task.cpus, task.gpus), at_once, strict=True
        ):
            if need > most:
                raise InputError(
                    f"task {task.id!r} could never start: {what} at once are limited to {most:g}, "
                    f"and it needs {need}. Allow more, or make the task smaller."
                )


def _run(
    workflow: Workflow, urgency: Sequence[float], takes: Sequence[float], room: AtOnce, delay: float
) -> _Spans:
    """Whenever there is room, the most urgent task that fits takes it, and starts after `delay`."""
    places, cpus, gpus = room
    sizes = [(t.cpus if cpus < math.inf else 0, t.gpus if gpus < math.inf else 0) for t in workflow.tasks]
    awaited = [len(edges) for edges in workflow.incoming]
    ready: dict[tuple[int, int], list[tuple[float, int]]] = {}
    running: list[tuple[float, int]] = []
    starts, ends, now = [0.0] * len(takes), [0.0] * len(takes), 0.0
    freed = [at for at, count in enumerate(awaited) if not count]
    while True:
        for at in freed:
            heapq.heappush(ready.setdefault(sizes[at], []), (urgency[at], at))
        while places >= 1 and (fit := [q[0] for (c, g), q in ready.items() if q and c <= cpus and g <= gpus]):
            at = min(fit)[1]
            heapq.heappop(ready[sizes[at]])
            places, cpus, gpus = places - 1, cpus - sizes[at][0], gpus - sizes[at][1]
            starts[at], ends[at] = now + delay, now + delay + takes[at]
            heapq.heappush(running, (ends[at], at))
        if not running:
            return _Spans(starts, ends)
        now, freed = running[0][0], []
        while running and running[0][0] == now:
            at = heapq.heappop(running)[1]
            places, cpus, gpus = places + 1, cpus + sizes[at][0], gpus + sizes[at][1]
            for _, child, _ in workflow.outgoing[at]:
                awaited[child] -= 1
                if not awaited[child]:
                    freed.append(child)
