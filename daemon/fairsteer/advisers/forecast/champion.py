"""The forecast in service: the mixture of methods that did best in a rolling back-test."""

from typing import NamedTuple

import numpy as np

from fairsteer.advisers.forecast.blend import Trial, mixed, mixture, stretch_of, stretched
from fairsteer.advisers.forecast.plain import Drifts, Plain
from fairsteer.advisers.forecast.quantiles import Steps, between, probes_for
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector, vector


class Champion(NamedTuple):
    probes: Steps
    weights: Vector
    """Streams by probes by methods."""
    stretch: Vector

    @classmethod
    def of(cls, trial: Trial) -> "Champion":
        weights = mixture(trial)
        past = mixed(trial.forecasts, weights, trial.probes, trial.probes)
        return cls(trial.probes, weights, stretch_of(past, trial.outcomes))

    def of_methods(self, forecasts: Vector, leads: Steps) -> Vector:
        blend = mixed(forecasts, self.weights, self.probes, leads)
        return np.sort(stretched(blend, between(self.probes, leads) @ self.stretch), axis=-1)


def trial_origins(series: Series, known: int, horizon: int) -> Steps:
    """Spread over the recent past, leaving out the first steps, at which no method knew much."""
    first = max(known - max(1344, 4 * horizon), known // 4, 1)
    count = int(np.clip(6000 // len(series.names), 40, 240))
    return np.unique(np.linspace(first, max(known - 1, 1), count).astype(np.intp))


def trial_of(plain: Plain, origins: Steps, known: int, forecasts: Vector | None = None) -> Trial:
    forecasts = plain.at(origins, plain.probes) if forecasts is None else forecasts
    outcomes = plain.series.outcomes(origins, plain.probes, known)
    return Trial(forecasts, np.where(np.isnan(forecasts[0, ..., 1]), np.nan, outcomes), plain.probes)


def plain_forecast(values: Vector, step: int, horizon: int) -> Vector:
    """From streams by steps, with NaN for gaps, to streams by `horizon` by p10, p50 and p90."""
    return _next(Plain, values, step, horizon)


def plain_totals(values: Vector, step: int, horizon: int) -> Vector:
    """The same for the sum of the next 1, 2, ... `horizon` values, which must not be negative."""
    seen = np.cumsum(~np.isnan(values), axis=1)
    usual = np.nancumsum(values, axis=1) / np.maximum(seen, 1)
    sums = np.cumsum(np.pad(np.where(np.isnan(values), usual, values), ((0, 0), (1, 0))), axis=1)
    more = _next(Drifts, sums, step, horizon) - sums[:, -1, None, None]
    return vector(np.maximum.accumulate(np.maximum(more, 0.0), axis=1))


def _next(kind: type[Plain], values: Vector, step: int, horizon: int) -> Vector:
    if not values.size:
        return np.zeros((len(values), horizon, 3))
    series = Series(("",) * len(values), 0, step, vector(values))
    plain, known = kind(series, probes_for(horizon)), series.length
    champion = Champion.of(trial_of(plain, trial_origins(series, known, horizon), known))
    now, leads = np.array([known]), np.arange(1, horizon + 1)
    return np.nan_to_num(plain.bounded(champion.of_methods(plain.at(now, leads), leads), now)[:, 0])
