"""Nodes of several kinds: where a job goes, how fast it runs there, and when each node is on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Literal, NamedTuple

import numpy as np

from fairsteer.advisers.placement.energy import Readings
from fairsteer.advisers.placement.files import Machines
from fairsteer.advisers.placement.fleet import GPUS, Task
from fairsteer.advisers.placement.ranking import LONG, Ranker
from fairsteer.control.outcomes import ABNORMAL, AI, LIGHT, classes_if_ended, telling
from fairsteer.model.classes import CLASSES, Prediction
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import vector
from fairsteer.settings.advisers.classify import Labels
from fairsteer.settings.advisers.placement import NodePool
from fairsteer.sim.guesses import Guesses
from fairsteer.sim.nodes import Placement, place_in_order
from fairsteer.sim.trace import NEVER, Integers, Trace

Method = Literal["by-class", "first-fit", "best-fit", "least-loaded", "fastest"]
_SCARCE = 0.25
"""The `gpu` pool is scarce while less than this part of it is free."""


@dataclass(frozen=True)
class Mix:
    machines: Machines
    """All have GPUs and take jobs."""
    method: Method = "by-class"
    carbon: Readings | None = None
    labels: Labels = field(default_factory=Labels)
    predictions: Mapping[str, Prediction] = field(default_factory=dict)
    """By job id. Other jobs' classes are predicted from the earlier jobs of the replay."""

    @property
    def gpus(self) -> list[int]:
        return [int(node.size.gpus) for node in self.machines.nodes]


class Stint(NamedTuple):
    """One run of a job on one node."""

    job: int
    node: int
    gpus: int
    start: int
    working: int
    """From when all its nodes were up."""
    end: int


class Floor:
    def __init__(self, trace: Trace, mix: Mix, start: int) -> None:
        self.fleet, self.mix, self.start = mix.machines.fleet(), mix, start
        self._ranker, self._guesses = Ranker(self.fleet), Guesses()
        self._free = self.fleet.free[GPUS]
        self._free[:] = self._size = self.fleet.size[GPUS]
        self._gpus, self._limit = trace.gpus.tolist(), trace.limit.tolist()
        self._users, self._ids = trace.table.texts("user"), trace.table.texts("job_id")
        self._true_class = classes_if_ended(trace.table, mix.labels, vector(trace.runtime)).tolist()
        """Only the speed and what is learnt once it has shown may depend on it."""
        self._shown_after = telling(mix.labels)
        self._showing: list[tuple[int, int]] = []
        """When each running job will have run too long to be short."""
        self._learnt: set[int] = set()
        after = mix.machines.power_down_after
        self._after = NEVER // 2 if after is None else after
        self._on_since, self._ready = [start] * len(self.fleet), np.full(len(self.fleet), start)
        self._off_from = np.full(len(self.fleet), start + self._after)
        self._busy_since = [start] * len(self.fleet)
        self._running: dict[int, tuple[Placement, int, int, float]] = {}
        self.stints: list[Stint] = []
        self.busy: list[tuple[int, int, int]] = []
        """A node, and from and until when it held any job."""
        self._on: list[tuple[int, int, int]] = []
        self._best = self.fleet.in_pool(NodePool.GPU)
        self.outcomes: dict[str, list[bool]] = {
            key: [] for key in ("class_accuracy", "abnormal_on_best", "light_on_scarce")
        }
        """For each of these figures, whether it held of each start that counts."""

    @property
    def on(self) -> list[tuple[int, int, int]]:
        """A node, and from and until when it was on. For a cluster that has emptied."""
        return [*self._on, *zip(range(len(self.fleet)), self._on_since, self._off_from.tolist(), strict=True)]

    def choose(self, job: int, room: Integers, nodes: int, now: int) -> Placement | None:
        """`room` has the GPUs that the job may take on each node. Of equals, a node that is on goes first."""
        method, gpus, asleep = self.mix.method, self._gpus[job], self._off_from <= now
        if method == "by-class":
            self.fleet.wake[:] = np.where(asleep, self.fleet.settings.wake, np.maximum(self._ready - now, 0))
            self._watch(now)
            order = self._advised(job, room, nodes)
        elif method == "first-fit":
            order = np.arange(len(room))
        elif method == "least-loaded":
            order = np.lexsort((asleep, -self._free / self._size))
        else:
            speed = [self.fleet.slowness[0]] * (method == "fastest")
            order = np.lexsort((asleep, self._free, *speed))
        return place_in_order(order, room, gpus, nodes)

    def begin(self, job: int, placement: Placement, now: int) -> None:
        self._note_pool(job, placement)
        for node, gpus in placement:
            if self._off_from[node] <= now:
                self._on.append((node, self._on_since[node], int(self._off_from[node])))
                self._on_since[node], self._ready[node] = now, now + self.fleet.settings.wake
            if self._free[node] == self._size[node]:
                self._busy_since[node], self._off_from[node] = now, NEVER
            self._free[node] -= gpus
        working = max(now, *(self._ready.item(node) for node, _ in placement))
        slowness = max(self.fleet.slowness.item(self._true_class[job], node) for node, _ in placement)
        self._running[job] = (placement, now, working, slowness)
        if self.mix.method == "by-class":
            heappush(self._showing, (working + self._shown_after, job))

    def pace(self, job: int) -> tuple[int, float]:
        """Of a running job: when it gets to work, and the seconds that one second of its work takes."""
        return self._running[job][2:]

    def seconds_for(self, job: int, work: int) -> int:
        return math.ceil(round(work * self._running[job][3], 6))

    def end(self, job: int, now: int, finished: bool) -> None:
        self._watch(now)
        placement, start, working, _ = self._running.pop(job)
        for node, gpus in placement:
            self.stints.append(Stint(job, node, gpus, start, min(working, now), now))
            self._free[node] += gpus
            if self._free[node] == self._size[node]:
                self.busy.append((node, self._busy_since[node], now))
                # A job may follow within the same second, before the node can go down.
                self._off_from[node] = max(now, self._ready[node]) + max(self._after, 1)
        if finished:
            self._learn(job, self._true_class[job])

    def _note_pool(self, job: int, placement: Placement) -> None:
        code, best = self._true_class[job], self._best
        if code == ABNORMAL or (code == LIGHT and self._free @ best < _SCARCE * (self._size @ best)):
            key = "abnormal_on_best" if code == ABNORMAL else "light_on_scarce"
            self.outcomes[key].append(any(best[node] for node, _ in placement))

    def _watch(self, now: int) -> None:
        """Short jobs end first, so to learn only from ends would take a burst of long jobs for short ones."""
        while self._showing and self._showing[0][0] < now:
            moment, job = heappop(self._showing)
            if job in self._running and self.pace(job)[0] + self._shown_after == moment:
                self._learn(job, AI)

    def _learn(self, job: int, code: int) -> None:
        if job not in self._learnt:
            self._learnt.add(job)
            self._guesses.learn(self._users[job], self._gpus[job], code)

    def _advised(self, job: int, room: Integers, nodes: int) -> Indices:
        """The adviser's choice, then the other nodes, for a job that cannot be spread as it assumes."""
        gpus, ranker = self._gpus[job], self._ranker
        prediction = self.mix.predictions.get(self._ids[job]) or self._guesses.predict(self._users[job], gpus)
        self.outcomes["class_accuracy"].append(CLASSES.index(prediction.job_class) == self._true_class[job])
        count = nodes or -(-gpus // int(room.max()))
        each = -(-gpus // count)
        task = Task("", (each, 0, 0), prediction, min(self._limit[job], LONG), count)
        ranking = ranker.rank(task, ranker.candidates(task, room >= each))
        chosen = ranker.choose(task, ranking.nodes, ranking.scores)
        if len(chosen):
            return chosen
        ranking = ranker.rank(task._replace(need=(1, 0, 0)), room > 0)
        return ranking.nodes
