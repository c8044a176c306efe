"""A node's score for a hint: the sum over intents of 100 / count x confidence x strength x fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairsteer.advisers.hints.placing.floor import (
    GATHERS,
    NODE,
    OF_JOBS,
    SPREADS,
    Floor,
    avoids,
    is_fixed,
    names_of,
)
from fairsteer.advisers.hints.placing.placements import Placements
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.hints import Intent, IntentName
from fairsteer.model.jobtable import Mask
from fairsteer.model.shares import Vector, vector

AVOIDED = -2.0
NEARNESS = {"rack": 2.0, "zone": 0.5, "region": 0.2}


@dataclass(frozen=True)
class Scores:
    intents: Sequence[Intent]
    fits: Vector
    """By intent and node."""
    candidates: Mask

    @cached_property
    def totals(self) -> Vector:
        """Before negative ones become 0. They are rounded, so that the order of a sum breaks no tie."""
        weights = vector([100 / len(self.intents) * it.confidence * it.strength for it in self.intents])
        return vector(np.round(weights @ self.fits, 6))

    @cached_property
    def order(self) -> list[int]:
        """The candidates, best first. Among those at 0, one that hits no avoidance is the better."""
        numbers = np.flatnonzero(self.candidates)
        return list(numbers[np.argsort(-self.totals[numbers], kind="stable")].tolist())

    @cached_property
    def points(self) -> dict[int, int]:
        """100 for the best, and 1 to 99 for the others."""
        raw = np.maximum(self.totals[self.order], 0)
        scaled = np.clip(np.rint(100 * raw / (raw.max(initial=0) or 1)), 1, 99).astype(int)
        scaled[:1] = 100
        return dict(zip(self.order, scaled.tolist(), strict=True))


@dataclass(frozen=True)
class Scorer:
    floor: Floor
    placements: Placements
    now: float

    def score(self, job: QueuedJob, intents: Sequence[Intent], candidates: Mask, room: Mask) -> Scores:
        """`room` has the nodes that could start the job now."""
        fits = [self._fit(job, intent, candidates, room) for intent in intents]
        return Scores(intents, vector(fits).reshape(len(intents), len(self.floor)), candidates)

    def _fit(self, job: QueuedJob, intent: Intent, candidates: Mask, room: Mask) -> Vector:
        if intent.name in SPREADS or intent.name in GATHERS:
            return self._within_group(intent.name, self.placements.of_group(job, self.now), candidates)
        if intent.name in OF_JOBS:
            hit = self.placements.of_names(job, names_of(intent), self.now) > 0
        else:
            hit = self.floor.matching(intent) if is_fixed(intent) else room
        return vector(hit * (AVOIDED if avoids(intent) else 1.0))

    def _within_group(self, name: IntentName, counts: Vector, candidates: Mask) -> Vector:
        if level := SPREADS.get(name):
            there = self._in_same(level, counts)
            return vector((1 - _of_most(there, candidates)) * (self.floor.places[level] > 0))
        if GATHERS[name] == NODE:
            return _of_most(counts, candidates)
        near = [weight * self._in_same(level, counts) for level, weight in NEARNESS.items()]
        return _of_most(vector(near).sum(axis=0), candidates)

    def _in_same(self, level: str, counts: Vector) -> Vector:
        places = self.floor.places[level]
        return vector(np.bincount(places, counts)[places] * (places > 0))


def _of_most(values: Vector, candidates: Mask) -> Vector:
    return vector(np.minimum(values / (values[candidates].max(initial=0) or 1), 1))
