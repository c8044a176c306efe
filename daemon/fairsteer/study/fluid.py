"""Rolls the daemon's estimator and caps over the scored windows. Each is fitted on earlier windows only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairsteer.control.caps import allocate, fit_caps
from fairsteer.model.shares import Vector, mae, normalise, rmse, vector, water_fill
from fairsteer.policy.estimator import SMOOTHING, Estimate, WindowStats, estimate, fit_mix, loss_weights
from fairsteer.study.demand import HISTORY
from fairsteer.study.paper import TARGET, WINDOWS

_SCORED = range(HISTORY, HISTORY + WINDOWS)
_NO_FLOOR, _NO_CEILING = np.zeros(len(TARGET)), np.ones(len(TARGET))


@dataclass(frozen=True)
class Run:
    """Scored windows by domains, in shares of capacity."""

    demand: Vector
    allocated: Vector
    reclaimed: Vector | None = None
    cap: Vector | None = None

    @property
    def shares(self) -> Vector:
        """Of what was allocated in each window, which is less than capacity where demand is."""
        return vector([normalise(row) for row in self.allocated])

    @property
    def potential(self) -> Vector:
        """The paper's V, for each window."""
        return vector(np.square(self.shares - TARGET).sum(axis=1))

    def measures(self) -> dict[str, float]:
        shares = self.shares
        found = {
            "mae": mae(shares, TARGET),
            "rmse": rmse(shares, TARGET),
            "utilisation": float(np.minimum(self.allocated, self.demand).sum(axis=1).mean()),
        }
        if self.reclaimed is not None:
            found["reclaimed"] = float(self.reclaimed.sum(axis=1).mean())
        if self.cap is not None:
            found["hit_rate"] = float((self.demand > self.cap).mean())
        return found


def estimates(stats: WindowStats) -> list[Estimate]:
    return [estimate(stats.between(0, window), TARGET) for window in _SCORED]


def refitted(stats: WindowStats, fits: Sequence[Estimate], g: float) -> Vector:
    """The shares of `fits` had `g` been given, not chosen by cross-validation."""
    shares = []
    for window, fit in zip(_SCORED, fits, strict=True):
        weights = loss_weights(stats.usage[:window], TARGET, "policy", g)
        a = fit_mix(fit.similarity, fit.intensity, TARGET, weights)
        shares.append(a * fit.similarity + (1 - a) * fit.intensity)
    return vector(shares)


def caps(demand: Vector, smoothing: float = SMOOTHING, k: float | None = None) -> Vector:
    return vector(
        [
            fit_caps(demand[:window], _NO_FLOOR, _NO_CEILING, smoothing=smoothing, k=k).cap
            for window in _SCORED
        ]
    )


def proportional(demand: Vector) -> Run:
    asked = demand[HISTORY:]
    return Run(asked, vector([water_fill(1.0, row, row) for row in asked]))


def static(demand: Vector, shares: Vector) -> Run:
    """A domain holds its estimated share whether or not it has work."""
    return Run(demand[HISTORY:], shares)


def controlled(demand: Vector, start: Vector, cap: Vector | None) -> Run:
    """Without `cap`, all demand counts, which gives the least MAE that keeps every usable GPU busy."""
    asked = demand[HISTORY:]
    steps = [
        allocate(held, TARGET, row, limit, _NO_CEILING)
        for held, row, limit in zip(start, asked, asked if cap is None else cap, strict=True)
    ]
    return Run(asked, vector([step.share for step in steps]), vector([step.reclaimed for step in steps]), cap)
