"""Scales each branch by a temperature, mixes the two, and picks a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fairsteer.advisers.classify.encoding import Matrix
from fairsteer.advisers.classify.scores import Guesses, calibration_error, macro_f1
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector

EPSILON = 0.01
_TEMPERATURES = np.geomspace(0.5, 4, 61)
_FAVOURS = (1.0, 1.5, 2.0, 3.0)
_WORTH_IT = 0.005


def softmax(logits: Matrix | Vector, temperature: float = 1.0) -> Vector:
    scaled = logits.astype(np.float64) / temperature
    powers = np.exp(scaled - scaled.max(axis=1, keepdims=True))
    return vector(powers / powers.sum(axis=1, keepdims=True))


def entropy(chances: Vector) -> Vector:
    return vector(-(chances * np.log(np.maximum(chances, 1e-300))).sum(axis=1))


def best_temperature(logits: Matrix, label: Indices, weight: Vector) -> float:
    rows = np.arange(len(label))
    losses = [-np.log(softmax(logits, each)[rows, label] + 1e-6) @ weight for each in _TEMPERATURES]
    return float(_TEMPERATURES[np.argmin(losses)])


def mixed(branches: Sequence[Vector], errors: Sequence[float]) -> Vector:
    """Each job's weight for a branch is exp(-entropy) / (EPSILON + the branch's calibration error)."""
    trust = vector(
        [np.exp(-entropy(p)) / (EPSILON + error) for p, error in zip(branches, errors, strict=True)]
    )
    return vector(np.einsum("bj,bjc->jc", trust / trust.sum(axis=0), np.array(branches)))


def best_favours(chances: Vector, label: Indices) -> tuple[float, ...]:
    """The likeliest class is seldom a rare one. These factors make up for that where it raises macro-F1."""
    commonest = np.bincount(label).argmax()
    present = np.bincount(label, minlength=chances.shape[1]) > 0
    choices = [_FAVOURS if there and code != commonest else (1.0,) for code, there in enumerate(present)]

    def worth(favours: tuple[float, ...]) -> float:
        return macro_f1(label, (chances * favours).argmax(axis=1)) - _WORTH_IT * float(np.log(favours).sum())

    return max(product(*choices), key=worth)


@dataclass(frozen=True)
class Fusion:
    temperatures: Sequence[float]
    errors: Sequence[float]
    """Of each branch, after scaling."""
    favours: Sequence[float]
    """Of each class. They bear on which is picked, and never on the chances."""

    @classmethod
    def of(cls, logits: Sequence[Matrix], label: Indices, weight: Vector) -> "Fusion":
        """From jobs on which the branches were not trained."""
        temperatures = [best_temperature(branch, label, weight) for branch in logits]
        scaled = [*map(softmax, logits, temperatures)]
        errors = [calibration_error(label, Guesses.likeliest(chances)) for chances in scaled]
        return cls(temperatures, errors, best_favours(mixed(scaled, errors), label))

    def guesses(self, logits: Sequence[Matrix]) -> list[Guesses]:
        """Of each branch, and last of the mixture."""
        scaled = [*map(softmax, logits, self.temperatures)]
        every = [*scaled, mixed(scaled, self.errors)]
        return [Guesses((chances * self.favours).argmax(axis=1), chances) for chances in every]
