"""Ranks the nodes for one job."""

from typing import NamedTuple

import numpy as np

from fairsteer.advisers.placement.fleet import CPUS, GPUS, Fleet, Task
from fairsteer.model.classes import CLASSES, JobClass
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector, normalise, vector
from fairsteer.model.times import HOUR, MINUTE
from fairsteer.settings.advisers.placement import POOLS, NodePool, ScoreWeights

TERMS = tuple(ScoreWeights.model_fields)
SHORT = 10 * MINUTE
"""How long a job is taken to run if it turns out `light` or `abnormal`."""
LONG = 4 * HOUR
"""And otherwise, unless its limit is less. The wait for a node to power up and `pool_worth` are weighed
against it."""
_SHORT_CLASSES = (JobClass.LIGHT, JobClass.ABNORMAL)
_LONGEST = vector([SHORT if each in _SHORT_CLASSES else np.inf for each in CLASSES])
_WHEN_EMPTY = 0.1
"""The part of `pool_worth` that counts while all of the best pool is free."""
_AUGMENT = 0.01
"""The part of the sum that is added to a Tchebycheff distance, so that a node which is worse in one term
and better in none never ties with its better."""


class Ranking(NamedTuple):
    """Each array has a place for each candidate, best first."""

    placed_as: JobClass
    nodes: Indices
    scores: Vector
    terms: Vector
    """A row for each of `TERMS`, before the weights."""
    seconds: Vector
    joules: Vector
    relaxed: Mask
    """It fits the job's class less well than `least_fit`."""
    in_margin: Mask


def work_by_class(task: Task) -> Vector:
    """Its seconds on a plain node as each class, times the chance of that class."""
    return vector(np.minimum(_LONGEST, max(task.seconds, 1.0)) * task.prediction.probabilities)


class _Stakes:
    """For jobs with GPUs, or for those without."""

    def __init__(self, fleet: Fleet, long: JobClass, pool: NodePool, row: int) -> None:
        """Unless it is short, such a job is `long`, and fits `pool`, where it takes the resource `row`."""
        usable = fleet.open & ((fleet.size[GPUS] > 0) | (row != GPUS))
        self._fleet, self._row, self._long = fleet, row, CLASSES.index(long)
        self._lost_part = float(np.ptp(fleet.slowness[self._long, usable])) if usable.any() else 0.0
        self._best = vector(fleet.in_pool(pool) & fleet.open)
        self._size = float(fleet.size[row] @ self._best)

    def leading(self, task: Task) -> JobClass:
        predicted, confidence, chances = task.prediction
        if predicted not in _SHORT_CLASSES or not self._lost_part:
            return predicted
        if predicted is JobClass.ABNORMAL and confidence > self._fleet.settings.likely_to_fail:
            return predicted
        free = float(self._fleet.free[self._row] @ self._best) / self._size if self._size else 1.0
        worth = self._fleet.settings.pool_worth * _WHEN_EMPTY**free
        if_long = chances[self._long] * (worth + task.seconds * self._lost_part)
        return CLASSES[self._long] if if_long > confidence * worth else predicted


class Ranker:
    def __init__(self, fleet: Fleet, as_busy_as: Fleet | None = None) -> None:
        """How much room a pool has is taken from `as_busy_as`, if that is given."""
        self.fleet, self.settings = fleet, fleet.settings
        by_pool = vector([[self.settings.fit_of(each, pool) for pool in POOLS] for each in CLASSES])
        self.fit = by_pool[:, fleet.pool]
        """By class and node."""
        self.suits: Mask = self.fit >= self.settings.least_fit
        self.weights = normalise([getattr(self.settings.weights, term) for term in TERMS])
        self._scarce = fleet.in_pool(NodePool.GPU)
        on_scarce = by_pool[:, POOLS.index(NodePool.GPU)]
        self._entitled = on_scarce == on_scarce.max()
        self._now = now = fleet if as_busy_as is None else as_busy_as
        self._with_gpus = _Stakes(now, JobClass.AI, NodePool.GPU, GPUS)
        self._without = _Stakes(now, JobClass.COMPUTE, NodePool.HIGH_CPU, CPUS)

    def placed_as(self, task: Task) -> JobClass:
        """Its predicted class, unless that is a short one and the job has more at stake if it turns out long.

        A stake is a class's chance times the worth of a place in the best pool, to which the long class adds
        the time that it would lose on the slowest node.
        """
        return (self._with_gpus if task.need[GPUS] else self._without).leading(task)

    def candidates(self, task: Task, room: Mask) -> Mask:
        """Of the nodes with room, those that suit its class, unless they are too few."""
        suitable: Mask = room & self.suits[CLASSES.index(self.placed_as(task))]
        return suitable if np.count_nonzero(suitable) >= task.nodes else room

    def in_margin(self, task: Task) -> bool:
        """Whether on the `gpu` pool it would take GPUs that are kept for a better fit."""
        fleet, gpus = self._now, task.need[GPUS] * task.nodes
        if not (fleet.margin and gpus) or self._entitled[CLASSES.index(self.placed_as(task))]:
            return False
        return bool(fleet.free[GPUS] @ (self._scarce & fleet.open) - gpus < fleet.margin)

    def rank(self, task: Task, among: Mask | None = None) -> Ranking:
        """By default, among its candidates."""
        fleet, code = self.fleet, CLASSES.index(self.placed_as(task))
        nodes = (self.candidates(task, fleet.room(task)) if among is None else among).nonzero()[0]
        running = (work_by_class(task) @ fleet.slowness)[nodes]
        seconds, before, after = running + fleet.wake[nodes], fleet.load[nodes], self._load_with(task, nodes)
        # A job that opens an empty node is why it stays on. One that joins others bears its part.
        base = (fleet.idle_watts - fleet.off_watts)[nodes] * np.where(before > 0, after - before, 1.0)
        own = task.need[GPUS] * fleet.gpu_watts[nodes] + task.need[CPUS] * fleet.cpu_watts[nodes]
        joules = seconds * base + running * own
        terms = np.empty((len(TERMS), len(nodes)))
        terms[0], terms[1] = _excess(seconds), _excess(joules)
        terms[2] = 1 - after if self.settings.load == "pack" else after
        terms[3] = 1 - self.fit[code, nodes]
        terms[4] = self._risk(task, code)[nodes]
        relaxed, in_margin = ~self.suits[code, nodes], self._scarce[nodes] & self.in_margin(task)
        scores = self._combined(terms) + self.settings.penalty * (relaxed | in_margin)
        order = scores.round(12).argsort(kind="stable")
        columns = (seconds, joules, relaxed, in_margin)
        return Ranking(
            CLASSES[code], nodes[order], scores[order], terms[:, order], *(c[order] for c in columns)
        )

    def choose(self, task: Task, nodes: Indices, scores: Vector) -> Indices:
        """From nodes with room, best first. A job runs at its slowest node's pace, so where one kind of
        hardware has enough of them, it gets the kind whose nodes score best."""
        count = task.nodes
        if len(nodes) < count:
            return nodes[:0]
        if count > 1:
            kinds = self.fleet.kind[nodes]
            sets = [(kinds == kind).nonzero()[0][:count] for kind in dict.fromkeys(kinds.tolist())]
            if whole := [places for places in sets if len(places) == count]:
                nodes = nodes[min(whole, key=lambda places: float(scores[places].sum()))]
        return nodes[:count]

    def _load_with(self, task: Task, nodes: Indices) -> Vector:
        return np.minimum(self.fleet.load_with(task.need)[nodes], 1.0)

    def _risk(self, task: Task, code: int) -> Vector:
        others = np.array(task.prediction.probabilities)
        others[code] = 0.0
        wrong = others.sum()
        return vector(task.prediction.uncertainty * (wrong - others @ self.fit) / (wrong or 1.0))

    def _combined(self, terms: Vector) -> Vector:
        if self.settings.scoring == "sum" or not terms.size:
            return vector(self.weights @ terms)
        gaps = (terms - terms.min(axis=1, keepdims=True)) * self.weights[:, None]
        return vector(gaps.max(axis=0) + _AUGMENT * gaps.sum(axis=0))


def _excess(values: Vector) -> Vector:
    """Over the least, as a part of the largest. Scaling to the range would blow up a trifling difference."""
    most = values.max(initial=0.0)
    return vector((values - values.min()) / most) if most else values
