"""Methods that give the quantiles of some past values. Column `n` is the last that origin `n` has seen."""

import numpy as np

from fairsteer.advisers.forecast.quantiles import Steps, quantiles_of
from fairsteer.model.shares import Vector

SAMPLES = 224
_DRAWS = 48


def odd_stride(least: float) -> int:
    """One that meets every time of day in turn."""
    return next(n for n in range(max(1, int(least)), 10**9) if n % 2 and n % 5 and (n % 3 or n == 3))


def recent(values: Vector, window: int, origins: Steps, leads: Steps) -> Vector:
    back = np.arange(0, window, odd_stride(window / (2 * SAMPLES)))
    return quantiles_of(values[:, np.maximum(origins[:, None] - back, 0)])[:, :, None]


def fading(values: Vector, now: Vector, origins: Steps, leads: Steps) -> Vector:
    """Quantiles of the whole past, half of it drawn from as far back as the lead is ahead, and no further."""
    reach = np.sqrt(origins[:, None, None] / leads[:, None])
    parts = (np.arange(_DRAWS) + 0.5) / _DRAWS * reach / (1 + reach)
    ages = (leads[:, None] * (parts / (1 - parts)) ** 2).round().astype(np.intp)
    at = np.maximum(origins[:, None, None] - ages, 0)
    return np.stack(
        [
            quantiles_of(np.where(ages, stream[at], last[origins, None, None]))
            for stream, last in zip(values, now, strict=True)
        ]
    )


def snapped(forecast: Vector, values: Vector, origins: Steps) -> Vector:
    """A band that ends just short of a bound on which the stream often rests, such as 0, takes it in."""
    lately = values[:, np.maximum(origins[:, None] - np.arange(SAMPLES), 0)]
    near, often = 0.1 * (forecast[..., 2] - forecast[..., 0]), 0.05 * (~np.isnan(lately)).sum(axis=-1)
    for side, outer in ((0, np.fmin), (2, np.fmax)):
        bound = outer.reduce(lately, axis=-1, keepdims=True)
        rests = ((lately == bound).sum(axis=-1) > 1 + often)[..., None]
        edge = forecast[..., side]
        edge[:] = np.where(rests & (np.abs(edge - bound) < near), outer(edge, bound), edge)
    return forecast
