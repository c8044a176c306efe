"""Advice on running jobs and idle nodes. Nothing here acts on it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fairsteer.advisers.placement.fleet import GPUS, MEMORY, Fleet, Task
from fairsteer.advisers.placement.queue import place_all
from fairsteer.advisers.placement.ranking import SHORT, Ranker, work_by_class
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.settings.advisers.placement import Rebalance

_MANY, _FEW, _DOWN, _UP = 0.05, 0.01, 0.02, 0.01
_HIGHEST, _ABOVE_LOW = 0.98, 0.1
MOST_WAITING = 2_000
"""So many of the queue's first jobs are enough to tell which room is spoken for."""
Why = Literal["relieve", "faster", "empty"]


def adapted(high: float, missed: int, jobs: int, settings: Rebalance) -> float:
    """The upper threshold after an hour in which `missed` of `jobs` waited past their goal."""
    if not jobs:
        return high
    step = -_DOWN if missed > _MANY * jobs else _UP if missed < _FEW * jobs else 0.0
    lowest, highest = min(settings.low + _ABOVE_LOW, settings.high), max(_HIGHEST, settings.high)
    return round(min(max(high + step, lowest), highest), 6)


def cost_of_moving(task: Task, settings: Rebalance) -> float:
    """In seconds: work since its last checkpoint, saving and sending its memory, and warming up."""
    lost = task.ran % settings.checkpoint if settings.checkpoint else task.ran
    per_gb = 1 / settings.disk_gb_per_second + 1 / settings.network_gb_per_second
    return lost + task.need[MEMORY] * per_gb + settings.warm_up


class Move(NamedTuple):
    job: str
    source: str
    target: str
    why: Why
    saved: float
    """In seconds. For emptying a node, it includes the job's part of the time for which that is freed."""
    cost: float
    gain: float
    """The priority of its class times `saved`, less `cost`."""


@dataclass
class Rebalancing:
    high: float
    moves: list[Move] = field(default_factory=list)
    overloaded: list[str] = field(default_factory=list)
    """Shared nodes that stay above the threshold, since no move is worth its cost."""
    drain: list[str] = field(default_factory=list)
    """Nodes that the moves leave empty, and that can then be powered down."""
    power_down: list[str] = field(default_factory=list)
    saved_watts: float = 0.0


def rebalance(fleet: Fleet, running: Sequence[Task], waiting: Sequence[Task], high: float) -> Rebalancing:
    """Waiting jobs get their room first. Only jobs on one node move, each at most once."""
    was_empty, fleet = fleet.load == 0, fleet.copy()
    promised = np.zeros(len(fleet), dtype=np.bool_)
    for task, nodes in zip(waiting, place_all(fleet, waiting), strict=True):
        promised[nodes] = True
        if not len(nodes):  # Room is being gathered for it.
            could = fleet.room(task, fleet.size)
            fleet.open &= ~could if np.count_nonzero(could) >= task.nodes else True
    planner = _Planner(fleet, running, high)
    planner.relieve()
    planner.speed_up()
    planner.consolidate(promised)
    result = Rebalancing(high, planner.moves, [fleet.names[node] for node in planner.crowded()])
    for node in _spare(fleet):
        (result.power_down if was_empty[node] else result.drain).append(fleet.names[node])
        result.saved_watts += float(fleet.idle_watts[node] - fleet.off_watts[node])
    return result


def _spare(fleet: Fleet) -> list[int]:
    """Empty nodes that are on, less the thriftiest that it takes to keep the margin free."""
    awake = fleet.open & (fleet.wake == 0)
    empty = (awake & (fleet.load == 0)).nonzero()[0]
    lacking = fleet.margin - float(fleet.free[GPUS] @ (awake & (fleet.load > 0)))
    thrift = fleet.idle_watts * fleet.slowness.min(axis=0) * fleet.per_size[GPUS]
    spare = []
    for node in empty[thrift[empty].argsort(kind="stable")].tolist():
        if lacking > 0 and fleet.size[GPUS, node]:
            lacking -= fleet.size[GPUS, node]
        else:
            spare.append(node)
    return sorted(spare)


class _Planner:
    def __init__(self, fleet: Fleet, running: Sequence[Task], high: float) -> None:
        self._fleet, self._ranker, self._high = fleet, Ranker(fleet), high
        self._settings, self._priority = fleet.settings.rebalance, fleet.settings.priority_of
        self.moves: list[Move] = []
        self._moved: set[str] = set()
        self._on: defaultdict[int, list[Task]] = defaultdict(list)
        for task in sorted(running, key=lambda task: self._priority(task.prediction.job_class)):
            for node in task.on:
                self._on[node].append(task)

    def crowded(self) -> list[int]:
        """A node that one job has to itself is not."""
        return [node for node in (self._fleet.load > self._high).nonzero()[0].tolist() if self._on[node][1:]]

    def relieve(self) -> None:
        for node in self.crowded():
            for task in list(self._on[node]):
                if self._fleet.load[node] <= self._high or not self._on[node][1:]:
                    break
                self._try(task, "relieve", 1 + self._settings.crowding)

    def speed_up(self) -> None:
        if len(np.unique(self._fleet.kind)) > 1:
            tasks = [task for tasks in self._on.values() for task in tasks]
            for task in sorted(tasks, key=lambda task: -task.seconds):
                self._try(task, "faster")

    def consolidate(self, promised: Mask) -> None:
        """A node is emptied wholly or not at all, onto nodes that are no slower and in use anyway."""
        fleet, load = self._fleet, self._fleet.load
        light = (fleet.open & ~promised & (load > 0) & (load < self._settings.low)).nonzero()[0]
        for node in light[load[light].argsort(kind="stable")].tolist():
            tasks = list(self._on[node])
            if not tasks or not all(map(self._may_move, tasks)):
                continue
            before = (fleet.free.copy(), len(self.moves))
            freed = max(self._times(task)[node] for task in tasks) / len(tasks)
            moved = [(task, self._find(task, "empty", 1.0, freed)) for task in tasks]
            if all(target is not None for _, target in moved) and fleet.load[node] < 1e-6:
                fleet.free[:, node] = fleet.size[:, node]
                for task, target in moved:
                    self._settle(task, target)
            else:
                fleet.free[:], self.moves[before[1] :] = before[0], []

    def _may_move(self, task: Task) -> bool:
        return task.movable and len(task.on) == 1 and task.name not in self._moved

    def _times(self, task: Task) -> Vector:
        """What is left of it on each node. One that has run this long is not short any more."""
        work = work_by_class(task)
        if task.ran > SHORT:
            work = np.eye(len(work))[0 if task.need[GPUS] else 1] * task.seconds
        return vector(work @ self._fleet.slowness)

    def _try(self, task: Task, why: Why, slowed: float = 1.0) -> None:
        if self._may_move(task):
            self._settle(task, self._find(task, why, slowed))

    def _settle(self, task: Task, target: int | None) -> None:
        if target is not None:
            self._on[task.on[0]] = [other for other in self._on[task.on[0]] if other is not task]
            self._on[target].append(task)
            self._moved.add(task.name)

    def _find(self, task: Task, why: Why, slowed: float, freed: float = 0.0) -> int | None:
        """The best node among those that pass the gain test. It takes the room there, and notes the move."""
        fleet, (source,), times = self._fleet, task.on, self._times(task)
        saved, cost = (
            times[source] * slowed - times - fleet.wake + freed,
            cost_of_moving(task, self._settings),
        )
        gain = self._priority(task.prediction.job_class) * saved - cost
        worth = gain > self._settings.least_gain
        worth[source] = False
        if not (worth := worth & fleet.room(task)).any():
            return None
        in_use, stays_cool = fleet.load > 0, fleet.load_with(task.need) <= self._high
        worth &= stays_cool & in_use & (times <= times[source]) if why == "empty" else stays_cool | ~in_use
        best: Indices = self._ranker.rank(task, self._ranker.candidates(task, worth)).nodes
        if not len(best):
            return None
        target = int(best[0])
        fleet.take(task, [source], -1)
        fleet.take(task, [target])
        names = (task.name, fleet.names[source], fleet.names[target])
        self.moves.append(Move(*names, why, float(saved[target]), cost, float(gain[target])))
        return target
