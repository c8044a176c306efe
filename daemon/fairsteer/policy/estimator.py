"""The static estimator: the shares that the character of each domain's jobs suggests.

It mixes two scores, how like the whole system a domain's jobs are and how heavy they are, in the
proportion that comes nearest the target.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from fairsteer.model.shares import Vector, mae, normalise, rmse, vector

Weighting = Literal["policy", "uniform", "inverse-variance"]

LONG_JOB = 10 * 3_600
"""Seconds of run time above which a job counts as long."""
SMOOTHING = 0.3
G_CHOICES = (0.55, 0.5, 0.6, 0.45, 0.65, 0.4, 0.7, 0.35, 0.75, 0.3, 0.8)
"""From the middle outward, so that the middle stands when the data prefers none."""
BLOCKS = 5
MIN_WINDOWS = 2 * BLOCKS
MIN_VARIANCE = 0.01**2
"""Keeps a domain whose share never moves from taking all the inverse-variance weight."""


@dataclass(frozen=True)
class WindowStats:
    """Arrays of windows by domains, oldest window first."""

    jobs: Vector
    """How many jobs ended in the window."""
    runtime: Vector
    """Their summed run time, in any unit."""
    long_jobs: Vector
    """How many of them ran for more than `LONG_JOB`."""
    usage: Vector
    """Hours delivered in the window."""

    def between(self, first: int, end: int) -> "WindowStats":
        part = slice(first, end)
        return WindowStats(self.jobs[part], self.runtime[part], self.long_jobs[part], self.usage[part])


class Fold(NamedTuple):
    """A test on the windows from `first` up to `end`, of an `a` and a `g` chosen on earlier ones."""

    first: int
    end: int
    a: float
    g: float | None
    mae: float
    rmse: float


@dataclass(frozen=True)
class Estimate:
    shares: Vector
    """`a * similarity + b * intensity`."""
    a: float
    b: float
    g: float | None
    """The target's part in the loss weights. None unless the weighting is `policy`."""
    similarity: Vector
    intensity: Vector
    mae: float
    """From the target, on the windows that were fitted, as a fraction."""
    rmse: float
    validation_mae: float | None
    """The same over `folds`. None when there are none."""
    validation_rmse: float | None
    folds: tuple[Fold, ...] = ()


class _Scores(NamedTuple):
    similarity: Vector
    intensity: Vector

    def mix(self, a: float) -> Vector:
        return normalise(a * self.similarity + (1 - a) * self.intensity)


_Trial = dict[float | None, Fold]
"""How each candidate for g fared on one block."""


def estimate(stats: WindowStats, target: Vector, weighting: Weighting = "policy") -> Estimate:
    """Fits on all the windows, and tests the same procedure on blocks that it had not seen."""
    choices = G_CHOICES if weighting == "policy" else (None,)
    trials = _trials(stats, target, weighting, choices)
    folds = tuple(
        trial[_choose(choices, trials[:number])]
        for number, trial in enumerate(trials)
        if number > 0  # The first block only serves to choose g.
    )
    g = _choose(choices, trials)
    scores = _scores(stats)
    a = fit_mix(*scores, target, loss_weights(stats.usage, target, weighting, g))
    shares = scores.mix(a)
    return Estimate(
        shares=shares,
        a=a,
        b=1 - a,
        g=g,
        similarity=scores.similarity,
        intensity=scores.intensity,
        mae=mae(shares, target),
        rmse=rmse(shares, target),
        validation_mae=float(np.mean([fold.mae for fold in folds])) if folds else None,
        validation_rmse=float(np.sqrt(np.mean([fold.rmse**2 for fold in folds]))) if folds else None,
        folds=folds,
    )


def fit_mix(similarity: Vector, intensity: Vector, target: Vector, weights: Vector) -> float:
    """The `a` in [0, 1] with the least weighted squared error, or a half where `a` makes no difference."""
    from scipy.optimize import minimize

    slope = similarity - intensity
    curvature = float(weights @ slope**2)
    if curvature < 1e-18:
        return 0.5

    def loss(a: Vector) -> tuple[float, Vector]:
        # Errors in shares are tiny. Dividing by the curvature keeps the solver from stopping at once.
        error = intensity + a[0] * slope - target
        return float(weights @ error**2) / curvature, vector([2 * weights @ (error * slope) / curvature])

    return float(minimize(loss, vector([0.5]), jac=True, method="L-BFGS-B", bounds=[(0, 1)]).x[0])


def loss_weights(usage: Vector, target: Vector, weighting: Weighting, g: float | None) -> Vector:
    """How much each domain's error counts. The last window is left out: it is the one being estimated."""
    past = usage[:-1]
    past = past[past.sum(axis=1) > 0]
    shares = past / past.sum(axis=1, keepdims=True)
    if weighting == "policy" and g is not None:
        return g * target + (1 - g) * _ewma(shares) if len(shares) else target
    if weighting == "inverse-variance" and len(shares):
        return normalise(1 / np.maximum(shares.var(axis=0), MIN_VARIANCE))
    return normalise(np.ones(len(target)))


def _trials(
    stats: WindowStats, target: Vector, weighting: Weighting, choices: tuple[float | None, ...]
) -> list[_Trial]:
    """For each block but the first: fits on all before it, and scores on the block's own jobs."""
    windows = len(stats.jobs)
    if windows < MIN_WINDOWS:
        return []
    trials = []
    for first, end in pairwise(windows * block // BLOCKS for block in range(1, BLOCKS + 1)):
        past, block = stats.between(0, first), stats.between(first, end)
        if not (past.jobs.any() and block.jobs.any()):
            continue
        fitted, unseen = _scores(past), _scores(block)
        trial: _Trial = {}
        for g in choices:
            a = fit_mix(*fitted, target, loss_weights(past.usage, target, weighting, g))
            trial[g] = Fold(first, end, a, g, mae(unseen.mix(a), target), rmse(unseen.mix(a), target))
        trials.append(trial)
    return trials


def _choose(choices: tuple[float | None, ...], trials: list[_Trial]) -> float | None:
    """By unweighted error. Judged by its own weights, a g could win just by weighting the easy domains."""
    return min(choices, key=lambda g: round(sum(trial[g].rmse ** 2 for trial in trials), 12))


def _scores(stats: WindowStats) -> _Scores:
    """A domain without jobs scores zero and has no part in the scaling. Without any jobs all are equal."""
    jobs = stats.jobs.sum(axis=0)
    active = jobs > 0
    similarity, intensity = np.zeros((2, len(jobs)))
    if active.any():
        sums = np.stack([stats.runtime, stats.long_jobs], axis=-1)
        features = sums.sum(axis=0)[active] / jobs[active, np.newaxis]
        ended = stats.jobs.sum(axis=1)
        system = _ewma(sums.sum(axis=1)[ended > 0] / ended[ended > 0, np.newaxis])
        scaled, reference = _min_max(features, features), _min_max(system, features)
        lengths = np.linalg.norm(scaled, axis=1) * np.linalg.norm(reference)
        cosines = np.divide(scaled @ reference, lengths, out=np.zeros(len(scaled)), where=lengths > 0)
        similarity[active], intensity[active] = normalise(cosines), scaled.mean(axis=1)
    return _Scores(normalise(similarity), normalise(intensity))


def _min_max(values: Vector, features: Vector) -> Vector:
    """Scales to the range that `features` span. A feature on which all domains agree becomes a half."""
    low, high = features.min(axis=0), features.max(axis=0)
    differs = high - low > 1e-9 * high
    return vector(
        np.divide(values - low, high - low, out=np.full(values.shape, 0.5), where=differs).clip(0, 1)
    )


def _ewma(rows: Vector) -> Vector:
    """Of one or more rows, starting from the first."""
    weights = (1 - SMOOTHING) ** np.arange(len(rows) - 1, -1, -1)
    weights[1:] *= SMOOTHING
    return vector(weights @ rows)
