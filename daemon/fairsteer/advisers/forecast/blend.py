"""From a back-test to a mixture of methods for each stream and lead, with a calibrated interval."""

from typing import NamedTuple

import numpy as np

from fairsteer.advisers.forecast.quantiles import INSIDE, LEVELS, Steps, between, inside, mean_of, pinball
from fairsteer.model.shares import Vector, vector

_ROUNDS = 30
_STRETCHES = np.geomspace(0.6, 3, 25)
K = {"own": 0.5, "rate": 1.0, "pw": 0.5, "near": 0.7, "prior": 10.0, "half": 0.5}


class Trial(NamedTuple):
    """What some methods said at past origins, and what came."""

    forecasts: Vector
    """Methods by streams by origins by probes by quantiles."""
    outcomes: Vector
    """Streams by origins by probes. NaN where there is nothing to judge."""
    probes: Steps

    def importance(self) -> Vector:
        """Of each outcome. Later ones count for more, and no stream drowns the others by its unit."""
        size = mean_of(pinball(self.forecasts.mean(axis=0), self.outcomes), (1, 2))
        age = np.linspace(1, 0, self.outcomes.shape[1])[:, None]
        weight = np.where(size > 0, size, np.inf)[:, None, None] ** -K["pw"] * 0.5 ** (age / K["half"])
        return np.where(np.isnan(self.outcomes), 0.0, weight)


def mixture(trial: Trial) -> Vector:
    """Streams by probes by methods: the weights with the least pinball loss, by exponentiated gradient.

    A stream's weights lean on those of the whole site, and a lead's on those of the leads beside it.
    """
    methods, streams, _, probes, _ = trial.forecasts.shape
    weight = np.repeat(trial.importance().transpose(0, 2, 1), 3, axis=-1)
    misses = np.nan_to_num(trial.outcomes[..., None] - trial.forecasts).transpose(1, 3, 0, 2, 4)
    misses = misses.reshape(streams, probes, methods, -1)
    levels = np.resize(LEVELS, weight.shape[-1])
    losses = ((misses * (levels - (misses < 0))) @ weight[..., None])[..., 0]
    size = losses.min(axis=-1, keepdims=True) * 0.9 + losses.mean(axis=-1, keepdims=True) * 0.1
    near = _nearness(probes)

    def relative(amounts: Vector) -> Vector:
        """As parts of the loss: the site's, plus some of the stream's own."""
        site = near @ _ratio(amounts.sum(axis=0), size.sum(axis=0))
        return vector((1 - K["own"]) * site + K["own"] * (near @ _ratio(amounts, size)))

    if not size.any():
        return np.full((streams, probes, methods), 1 / methods)
    scores = -K["prior"] * np.log1p(np.maximum(relative(losses - size), -0.5))
    for _ in range(_ROUNDS):
        mixed = (_softmax(scores)[:, :, None] @ misses)[:, :, 0]
        slope = relative((misses @ (weight * (levels - (mixed < 0)))[..., None])[..., 0])
        scores -= K["rate"] * slope / np.maximum(1.0, np.ptp(slope, axis=-1, keepdims=True))
    weights = _softmax(scores)
    weights[weights < np.minimum(0.02, weights.max(axis=-1, keepdims=True))] = 0.0
    return vector(weights / weights.sum(axis=-1, keepdims=True))


def mixed(forecasts: Vector, weights: Vector, probes: Steps, leads: Steps) -> Vector:
    return vector(np.einsum("msolq,slm->solq", forecasts, between(probes, leads) @ weights))


def stretch_of(forecast: Vector, outcomes: Vector) -> Vector:
    """For each probe, by how much the interval had to be stretched to hold four outcomes in five."""
    known = ~np.isnan(outcomes)
    near = _nearness(outcomes.shape[-1])
    count = near @ known.sum(axis=(0, 1))
    held = np.stack([near @ inside(stretched(forecast, s), outcomes).sum(axis=(0, 1)) for s in _STRETCHES])
    # Ties, as in a stream that is mostly 0, are inside at any width, and no reason to narrow the rest.
    miss = np.abs(_ratio(held, count) - INSIDE) + 0.08 * np.abs(np.log(_STRETCHES))[:, None]
    return vector(_STRETCHES[miss.argmin(axis=0)] ** (count / (count + 10)))


def stretched(forecast: Vector, stretch: Vector) -> Vector:
    middle = forecast[..., 1:2]
    return vector(middle + (forecast - middle) * stretch[..., None])


def _nearness(count: int) -> Vector:
    near = K["near"] ** np.abs(np.arange(count)[:, None] - np.arange(count))
    return vector(near / near.sum(axis=1, keepdims=True))


def _ratio(part: Vector, whole: Vector) -> Vector:
    return vector(part / np.where(whole > 0, whole, np.inf))


def _softmax(scores: Vector) -> Vector:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return vector(raised / raised.sum(axis=-1, keepdims=True))
