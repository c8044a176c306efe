"""A small regression on how like jobs fared. Both branches start from it and learn only what it misses.

Its weights are drawn to usual ones, so it is sound on a few hundred jobs and for a user never seen.
"""

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.classify.fates import COUNTED, FATES
from fairsteer.advisers.classify.features import Features
from fairsteer.advisers.classify.scores import softmax
from fairsteer.control.outcomes import LIGHT
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector

_ANY_SITE = (0.6, 0.25, 0.15)
_NARROWING = {
    "cluster.last_300": 5,
    "account.last_100": 20,
    "user.last_100": 5,
    "user.last_10": 8,
    "size.last_30": 6,
    "size.last_3": 3,
}
"""From wide to narrow. Against each tally, the estimate so far weighs as much as so many jobs."""
_LEAST, _DOUBT = 0.01, 2.0
_USUAL_OF_TALLY = {
    "user.latest": 0.1,
    "size.latest": 0.3,
    "size.last_1": 0.1,
    "size.at_pace": 0.1,
    "size.after_state": 0.1,
    "size.after_state_at_pace": 0.05,
    "size.after_size": 0.05,
    "name.last_20": 0.3,
    "name.last_2": 0.1,
}
_USUAL_OF_REQUEST = ((0.3, 0, -0.3), (0, 0, 0), (-2, 0, 0))
"""For each fate: of any job, of a small one, and of one with a short time limit."""
USUAL = vector([0.6, *(_USUAL_OF_TALLY.get(name, 0) for name in COUNTED), *np.ravel(_USUAL_OF_REQUEST)])
_PULL, _STEPS = 30.0, 8
_TOPICS = [name.partition(".")[0] for name in COUNTED]
HABIT_TOPICS = {*_TOPICS, "limit"}


def _terms(features: Features, without: str = "") -> Vector:
    """For each job, each fate and each weight."""
    counts = features.fates * vector([topic != without for topic in _TOPICS])[:, None]
    chances = np.tile(_ANY_SITE, (len(counts), 1))
    for name, trust in _NARROWING.items():
        found = counts[:, COUNTED.index(name)] + trust * chances
        chances = found / found.sum(axis=1, keepdims=True)
    chances = chances[:, None] + _LEAST
    flags = (
        np.ones(len(counts)),
        features.possible[:, LIGHT],
        features["limit.short"] * (without != "limit"),
    )
    asked = [flag[:, None, None] * np.eye(len(FATES)) for flag in flags]
    return np.hstack([np.log(chances), np.log1p(counts / (_DOUBT * chances)), *asked]).swapaxes(1, 2)


def habit_logits(weights: Vector, features: Features, without: str = "") -> NDArray[np.float32]:
    """The logarithm of each fate's chance, as if nothing were known of the topic `without`."""
    return np.log(softmax(_terms(features, without) @ weights)).astype(np.float32)


def fit_habits(features: Features, fate: Indices, weight: Vector) -> Vector:
    """By Newton's method, with steps of a bounded length."""
    terms, weights = _terms(features), USUAL
    for _ in range(_STEPS):
        chances = softmax(terms @ weights)
        centred = terms - np.einsum("jf,jfw->jw", chances, terms)[:, None]
        slope = weight @ centred[np.arange(len(fate)), fate] - _PULL * (weights - USUAL)
        spread = (centred * np.sqrt(chances * weight[:, None])[..., None]).reshape(-1, len(USUAL))
        step = np.linalg.solve(spread.T @ spread + _PULL * np.eye(len(USUAL)), slope)
        weights = weights + step / max(1, np.abs(step).max())
    return weights
