"""From a back-test to a mixture of methods for each stream and lead, with a calibrated interval."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fairsteer.advisers.forecast.quantiles import LEVELS, Steps, between, mean_of, pinball
from fairsteer.model.shares import Vector, vector

_ROUNDS, _RATE = 16, 3.0
_EVIDENCE = 2.0
"""What an independent outcome counts against the prior."""
_STRETCHES = np.geomspace(0.6, 2, 13)
_SITE = 0.2
"""The part of a stream's weights and stretch that the whole site's errors decide."""
_CLEAR = 0.75
"""Where a stream's best method has less than this part of the median one's loss, the site's say fades."""
_POOLED = 0.6
"""The part that all three quantiles decide together."""
_NEAR = 0.5
"""How much a lead counts for one that is e times as far."""
_SPELLS, _FEWEST_SPELLS = 8, 4
"""Into which a challenger's trial is cut. Each is at least two leads long."""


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

    def independent(self) -> Vector:
        """Streams by probes: how many outcomes there are whose leads do not overlap."""
        stride = (np.ptp(self.origins) + 1) / len(self.origins)
        return vector((~np.isnan(self.outcomes)).sum(axis=1) * np.minimum(stride / self.probes, 1))

    def freshness(self, half_life: float) -> Vector:
        """0 where there is no outcome. `half_life` is a part of the trial's length."""
        age = np.linspace(1, 0, len(self.origins))[:, None]
        return np.where(np.isnan(self.outcomes), 0.0, 0.5 ** (age / half_life))


def mixture(trial: Trial, prior: Vector) -> Vector:
    """Streams by quantiles by probes by methods: weights with little pinball loss, by exponentiated gradient.

    A stream's weights lean on those of the whole site, a lead's on those of the leads beside it, and a
    quantile's on those of the other two. The fewer the independent outcomes, the nearer they stay to `prior`.
    """
    weight = trial.importance().transpose(0, 2, 1)[:, None]
    misses = np.nan_to_num(trial.outcomes[..., None] - trial.forecasts).transpose(1, 4, 3, 0, 2).copy()
    levels, near = LEVELS[:, None, None], _nearness(trial.probes)
    losses = ((misses * (levels[..., None] - (misses < 0))) @ weight[..., None])[..., 0]
    size = losses.min(axis=-1, keepdims=True) * 0.9 + losses.mean(axis=-1, keepdims=True) * 0.1
    each = losses.sum(axis=(1, 2), keepdims=True)
    margin = _ratio(each.min(axis=-1, keepdims=True), np.median(each, axis=-1, keepdims=True))
    shared = _SITE * np.minimum(margin / _CLEAR, 1) ** 4
    shared[~each.any(axis=-1)] = _SITE
    count = trial.independent()[:, None, :, None] + 1e-6
    evidence, say = _EVIDENCE * (near @ count), np.sqrt(count)

    def relative(amounts: Vector) -> Vector:
        site = _ratio(amounts.sum(axis=0), size.sum(axis=0))
        found = shared * site + (1 - shared) * _ratio(amounts, size)
        found = (1 - _POOLED) * found + _POOLED * found.mean(axis=1, keepdims=True)
        return vector(near @ (say * found) / (near @ say))

    scores = -np.minimum(evidence, 3) * np.log1p(np.maximum(relative(losses - size), -0.5))
    for _ in range(_ROUNDS):
        miss = (softmax(prior[:, None] + scores, axis=-1)[..., None, :] @ misses)[..., 0, :]
        slope = relative((misses @ (weight * (levels - (miss < 0)))[..., None])[..., 0])
        rate = _RATE / np.maximum(1.0, np.ptp(slope, axis=-1, keepdims=True))
        scores = (scores - rate * slope) / (1 + rate / evidence)
    weights = softmax(prior[:, None] + scores, axis=-1)
    weights[weights < 0.02] = 0.0
    return vector(weights / weights.sum(axis=-1, keepdims=True))


def mixed(forecasts: Vector, weights: Vector, probes: Steps, leads: Steps) -> Vector:
    return np.sort(np.einsum("msolq,sqlm->solq", forecasts, between(probes, leads) @ weights), axis=-1)


def share_of(trial: Trial) -> tuple[Vector, float]:
    """The share of the second of two methods at each probe, and the part of the loss that this saves.

    A share counts for what it saved less two standard errors, over spells that barely overlap.
    """
    (first, second), weight, shares = trial.forecasts, trial.importance(), np.linspace(0, 1, 11)
    each = (np.nan_to_num(pinball(first + (second - first) * s, trial.outcomes)) * weight for s in shares)
    losses = np.stack([loss.sum(axis=0) for loss in each])
    best, gains = np.zeros(len(trial.probes)), []
    for n, lead in enumerate(trial.probes):
        tried = losses[0, :, n] > 0
        count = min(np.ptp(trial.origins[tried]) // (2 * lead), tried.sum(), _SPELLS) if tried.any() else 0
        if count >= _FEWEST_SPELLS:
            saved = (losses[0, tried, n] - losses[:, tried, n]) / losses[0, :, n].sum()
            spells = np.array([spell.sum(axis=1) for spell in np.array_split(saved, count, axis=1)])
            choice = (spells.sum(axis=0) - 2 * np.sqrt(count) * spells.std(axis=0, ddof=1)).argmax()
            best[n] = shares[choice]
            gains.append(saved[choice].sum())
    return best, float(np.mean(gains or 0.0))


def stretch_of(forecast: Vector, trial: Trial) -> Vector:
    """Streams by probes: a stretch of the band with little pinball loss, near 1 where outcomes are few."""
    weight, count = trial.freshness(0.5), trial.independent()
    each = (np.nan_to_num(pinball(stretched(forecast, s), trial.outcomes)) for s in _STRETCHES)
    medians_part = np.nan_to_num(np.abs(forecast[..., 1] - trial.outcomes)) / 6
    losses = np.stack([((loss - medians_part) * weight).sum(axis=1) for loss in each], axis=-1)
    excess = np.log(np.maximum(_ratio(losses, losses.min(axis=-1, keepdims=True)), 1.0))
    against = _nearness(trial.probes) @ (count[..., None] * excess)
    against = (1 - _SITE) * against + _SITE * against.mean(axis=0)
    logs = np.log(_STRETCHES)
    found = np.exp(softmax(-0.6 * against - 8 * logs**2, axis=-1) @ logs)
    # The weights were fitted to these outcomes, which flatters them most where there are few.
    return vector(found * (1 + 0.2 / np.sqrt(count + 1)))


def stretched(forecast: Vector, stretch: Vector) -> Vector:
    middle = forecast[..., 1:2]
    return vector(middle + (forecast - middle) * stretch[..., None])


def _nearness(probes: Steps) -> Vector:
    near = _NEAR ** np.abs(np.log(probes[:, None] / probes))
    return vector(near / near.sum(axis=1, keepdims=True))


def _ratio(part: Vector, whole: Vector) -> Vector:
    return vector(part / np.where(whole > 0, whole, np.inf))
