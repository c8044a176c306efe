"""Scales each branch by a temperature, mixes the two, and picks a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.classify.encoding import Matrix
from fairsteer.advisers.classify.fates import class_chances
from fairsteer.advisers.classify.scores import Guesses, calibration_error, softmax
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector, vector

EPSILON = 0.01
_TEMPERATURES = np.geomspace(0.5, 4, 61)
_STRENGTHS = (0.5, 0.75, 1.0, 1.5)
_PULL = 200.0
_LONGEST_ODDS, _ROUNDS, _FEW = 4, 8, 20


class Logits(NamedTuple):
    """A row for each job, and last a column for each fate."""

    start: Matrix
    added: Matrix
    """By each branch."""
    possible: Mask
    """A column for each class."""

    def chances(self, branch: int, strength: float, temperature: float) -> Vector:
        logits = vector(self.start + strength * self.added[:, branch]) / temperature
        return class_chances(softmax(logits), self.possible)


def entropy(chances: Vector) -> Vector:
    return vector(-(chances * np.log(np.maximum(chances, 1e-300))).sum(axis=1))


def best_scaling(logits: Logits, branch: int, label: Indices, weight: Vector) -> tuple[float, float]:
    """How much of what the branch adds is to be taken, and the temperature. Few jobs leave that near 1."""
    rows = np.arange(len(label))

    def loss(strength: float, temperature: float) -> float:
        chances = logits.chances(branch, strength, temperature)[rows, label]
        return float(_PULL * np.log(temperature) ** 2 - np.log(chances + 1e-3) @ weight)

    temperature = 1.0
    for _ in range(2):
        strength = _STRENGTHS[np.argmin([loss(each, temperature) for each in _STRENGTHS])]
        temperature = float(_TEMPERATURES[np.argmin([loss(strength, each) for each in _TEMPERATURES])])
    return strength, temperature


def mixed(branches: Sequence[Vector], errors: Sequence[float]) -> Vector:
    """Each job's weight for a branch is exp(-entropy) / (EPSILON + the branch's calibration error)."""
    trust = vector(
        [np.exp(-entropy(p)) / (EPSILON + error) for p, error in zip(branches, errors, strict=True)]
    )
    return vector(np.einsum("bj,bjc->jc", trust / trust.sum(axis=0), np.array(branches)))


def picked(chances: Vector, f1: Sequence[float], counts: Sequence[float]) -> Indices:
    """The class that is expected to add most to macro-F1, of those that are not far less likely than another.

    A class's F1 is 2 hits / count, so one more job adds (2 chance - F1) / count to it.
    """
    gains = (2 * chances - f1) / counts
    gains[_LONGEST_ODDS * chances < chances.max(axis=1, keepdims=True)] = -np.inf
    chosen: Indices = gains.argmax(axis=1)
    return chosen


def expected_f1(chances: Vector) -> tuple[list[float], list[float]]:
    """What `picked` needs of each class: its F1, and the count of its jobs plus those picked for it."""
    chosen = chances.argmax(axis=1)
    for _ in range(_ROUNDS):
        said = np.eye(chances.shape[1])[chosen]
        counts = (chances + said).sum(axis=0) + _FEW
        f1 = 2 * (chances * said).sum(axis=0) / counts
        chosen = picked(chances, f1, counts)
    return f1.tolist(), counts.tolist()


@dataclass(frozen=True)
class Fusion:
    scalings: Sequence[tuple[float, float]]
    errors: Sequence[float]
    """Of each branch, after scaling."""
    f1: Sequence[float]
    counts: Sequence[float]
    """Of each class. They bear on which is picked, and never on the chances."""

    @classmethod
    def of(cls, logits: Logits, label: Indices, weight: Vector) -> "Fusion":
        """From jobs on which the branches were not trained."""
        scalings = [best_scaling(logits, at, label, weight) for at in range(logits.added.shape[1])]
        scaled = [logits.chances(at, *scaling) for at, scaling in enumerate(scalings)]
        errors = [calibration_error(label, Guesses.likeliest(chances)) for chances in scaled]
        return cls(scalings, errors, *expected_f1(mixed(scaled, errors)))

    def guesses(self, logits: Logits) -> list[Guesses]:
        """Of each branch, and last of the mixture."""
        scaled = [logits.chances(at, *scaling) for at, scaling in enumerate(self.scalings)]
        every = [*scaled, mixed(scaled, self.errors)]
        return [Guesses(picked(chances, self.f1, self.counts), chances) for chances in every]
