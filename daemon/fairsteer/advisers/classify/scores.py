"""How good predictions were."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairsteer.model.classes import CLASSES
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector

BINS = 15
_COUNT = len(CLASSES)


def softmax(logits: Vector) -> Vector:
    """Not SciPy's, which the daemon would have to load as it starts."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return vector(powers / powers.sum(axis=1, keepdims=True))


class Guesses(NamedTuple):
    """A row for each job."""

    chosen: Indices
    chances: Vector
    """A column for each class."""

    @classmethod
    def likeliest(cls, chances: Vector) -> "Guesses":
        return cls(chances.argmax(axis=1), chances)

    @classmethod
    def joined(cls, parts: Sequence["Guesses"]) -> "Guesses":
        return cls(np.concatenate([p.chosen for p in parts]), np.concatenate([p.chances for p in parts]))

    @property
    def confidence(self) -> Vector:
        return self.chances[np.arange(len(self.chosen)), self.chosen]


class ClassScore(NamedTuple):
    jobs: int
    precision: float | None
    """None where the class was never predicted."""
    recall: float | None
    """None where no job was of it."""
    f1: float | None


class Scores(NamedTuple):
    macro_f1: float
    """Over the classes that some job was of."""
    accuracy: float
    ece: float
    brier: float
    classes: dict[str, ClassScore]

    @classmethod
    def of(cls, label: Indices, guesses: Guesses) -> "Scores":
        counts = confusion(label, guesses.chosen)
        classes = {
            str(name): ClassScore(real, _part(hits, said), _part(hits, real), _part(2 * hits, real + said))
            for name, hits, real, said in zip(
                CLASSES, *(v.tolist() for v in (counts.diagonal(), counts.sum(1), counts.sum(0))), strict=True
            )
        }
        accuracy, brier = float(counts.trace() / len(label)), float(squared_errors(label, guesses).mean())
        return cls(
            macro_f1(label, guesses.chosen), accuracy, calibration_error(label, guesses), brier, classes
        )


def _part(some: int, whole: int) -> float | None:
    return some / whole if whole else None


def confusion(label: Indices, chosen: Indices) -> Indices:
    """A row for each true class."""
    return np.bincount(label * _COUNT + chosen, minlength=_COUNT**2).reshape(_COUNT, _COUNT)


def macro_f1(label: Indices, chosen: Indices) -> float:
    counts = confusion(label, chosen)
    real, said = counts.sum(axis=1), counts.sum(axis=0)
    return float((2 * counts.diagonal()[real > 0] / (real + said)[real > 0]).mean())


def calibration_error(label: Indices, guesses: Guesses) -> float:
    """The mean gap between confidence and being right, in bins of equal width."""
    confidence = guesses.confidence
    bins = np.minimum(confidence * BINS, BINS - 1).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - (guesses.chosen == label))).sum() / len(label))


def squared_errors(label: Indices, guesses: Guesses) -> Vector:
    """Their mean is the Brier score, from 0 to 2."""
    errors: Vector = ((guesses.chances - np.eye(_COUNT)[label]) ** 2).sum(axis=1)
    return errors
