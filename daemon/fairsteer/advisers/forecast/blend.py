"""From a back-test to a mixture of methods for each stream and lead, with a calibrated interval."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.forecast.quantiles import INSIDE, LEVELS, Steps, between, inside, mean_of, pinball
from fairsteer.model.shares import Vector, vector

FEWEST_ORIGINS = 40
"""Of a full back-test."""
_ROUNDS = 20
_STRETCHES = np.geomspace(0.5, 3, 28)
_OWN = 0.6
"""The part of a stream's weights that its own errors decide. The whole site's decide the rest."""
_CLEAR = 0.75
"""Where a stream's best method has less than this part of the median one's loss, the site's say fades."""
_POOLED = 0.25
"""The part that all three quantiles decide together."""
_NEAR = 0.6
"""How much a probe counts for the one beside it."""


class Trial(NamedTuple):
    """What some methods said at past origins, and what came."""

    forecasts: Vector
    """Methods by streams by origins by probes by quantiles."""
    outcomes: Vector
    """Streams by origins by probes. NaN where there is nothing to judge."""
    origins: Steps
    probes: Steps

    def importance(self) -> Vector:
        """Of each outcome. Later ones count for more, and no stream drowns the others by its unit."""
        size = mean_of(pinball(self.forecasts.mean(axis=0), self.outcomes), (1, 2))
        dust = 1e-9 * mean_of(np.abs(self.outcomes), (1, 2))
        weight = self.freshness(0.7) / np.where(size > dust, size, np.inf)[:, None, None]
        return vector(weight)

    def freshness(self, half_life: float) -> Vector:
        """0 where there is no outcome. `half_life` is a part of the trial's length."""
        age = np.linspace(1, 0, len(self.origins))[:, None]
        return np.where(np.isnan(self.outcomes), 0.0, 0.5 ** (age / half_life))


def mixture(trial: Trial, untried: NDArray[np.bool_]) -> Vector:
    """Streams by quantiles by probes by methods: weights with little pinball loss, by exponentiated gradient.

    A stream's weights lean on those of the whole site, a lead's on those of the leads beside it, and a
    quantile's on those of the other two. `untried` is streams by methods, and those get no weight.
    """
    weight = trial.importance().transpose(0, 2, 1)[:, None]
    misses = np.nan_to_num(trial.outcomes[..., None] - trial.forecasts).transpose(1, 4, 3, 0, 2).copy()
    levels, near = LEVELS[:, None, None], _nearness(len(trial.probes))
    losses = ((misses * (levels[..., None] - (misses < 0))) @ weight[..., None])[..., 0]
    size = losses.min(axis=-1, keepdims=True) * 0.9 + losses.mean(axis=-1, keepdims=True) * 0.1
    each = losses.sum(axis=(1, 2), keepdims=True)
    margin = _ratio(each.min(axis=-1, keepdims=True), np.median(each, axis=-1, keepdims=True))
    shared = (1 - _OWN) * np.minimum(margin / _CLEAR, 1) ** 4
    shared[~each.any(axis=-1)] = 1 - _OWN

    def relative(amounts: Vector) -> Vector:
        site = _ratio(amounts.sum(axis=0), size.sum(axis=0))
        found = shared * site + (1 - shared) * _ratio(amounts, size)
        return vector(near @ ((1 - _POOLED) * found + _POOLED * found.mean(axis=1, keepdims=True)))

    scores = -3 * np.log1p(np.maximum(relative(losses - size), -0.5))
    # The last value leads until there is evidence against it.
    scores[..., 0] += 6 * max(1 - len(trial.origins) / FEWEST_ORIGINS, 0) if weight.any() else 10
    scores = np.where(untried[:, None, None], -np.inf, scores)
    for _ in range(_ROUNDS):
        miss = (_softmax(scores)[..., None, :] @ misses)[..., 0, :]
        slope = relative((misses @ (weight * (levels - (miss < 0)))[..., None])[..., 0])
        scores -= slope / np.maximum(1.0, np.ptp(slope, axis=-1, keepdims=True))
    weights = _softmax(scores)
    weights[weights < 0.02] = 0.0
    return vector(weights / weights.sum(axis=-1, keepdims=True))


def mixed(forecasts: Vector, weights: Vector, probes: Steps, leads: Steps) -> Vector:
    return np.sort(np.einsum("msolq,sqlm->solq", forecasts, between(probes, leads) @ weights), axis=-1)


def share_of(trial: Trial) -> tuple[Vector, float]:
    """The best share of the second of two methods at each probe, and the part of the loss that this saves."""
    (first, second), weight, shares = trial.forecasts, trial.importance(), np.linspace(0, 1, 11)
    each = (np.nan_to_num(pinball(first + (second - first) * s, trial.outcomes)) * weight for s in shares)
    losses = np.stack([loss.sum(axis=(0, 1)) for loss in each])
    saved = _ratio(losses[0] - losses, losses[0])
    # Where the evidence is thin, half of each is the safest.
    doubt = 0.02 * (2 * shares[:, None] - 1) ** 2
    best = (saved @ _nearness(len(trial.probes)).T - doubt).argmax(axis=0)
    tried = losses[0] > 0
    return shares[best], float(saved[best, np.arange(len(best))].sum() / max(tried.sum(), 1))


def stretch_of(forecast: Vector, trial: Trial) -> Vector:
    """For each probe, by how much the interval had to be stretched to hold four outcomes in five."""
    near, weight = _nearness(len(trial.probes)), trial.freshness(0.3)
    count = near @ weight.sum(axis=(0, 1))
    held = [(inside(stretched(forecast, s), trial.outcomes) * weight).sum(axis=(0, 1)) for s in _STRETCHES]
    # The weights were fitted to these outcomes, which flatters them most where few leads fit in the trial.
    wanted = INSIDE + np.minimum(0.15 * trial.probes / (np.ptp(trial.origins) + 1), 0.08)
    # Ties, as in a stream that is mostly 0, are inside at any width, and no reason to narrow the rest.
    miss = (
        np.abs(_ratio(np.stack(held) @ near.T, count) - wanted) + 0.08 * np.abs(np.log(_STRETCHES))[:, None]
    )
    return vector(_STRETCHES[miss.argmin(axis=0)] ** (count / (count + 5)))


def stretched(forecast: Vector, stretch: Vector) -> Vector:
    middle = forecast[..., 1:2]
    return vector(middle + (forecast - middle) * stretch[..., None])


def _nearness(count: int) -> Vector:
    near = _NEAR ** np.abs(np.arange(count)[:, None] - np.arange(count))
    return vector(near / near.sum(axis=1, keepdims=True))


def _ratio(part: Vector, whole: Vector) -> Vector:
    return vector(part / np.where(whole > 0, whole, np.inf))


def _softmax(scores: Vector) -> Vector:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return vector(raised / raised.sum(axis=-1, keepdims=True))
