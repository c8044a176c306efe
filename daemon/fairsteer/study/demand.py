"""Generated demand and jobs, in place of the paper's unpublished ones.

The constants are calibrated on the paper's results without control, and on none with it.
"""

from dataclasses import dataclass

import numpy as np

from fairsteer.model.shares import Vector, vector
from fairsteer.policy.estimator import WindowStats
from fairsteer.study.paper import ESTIMATE, WINDOWS, Inflation

HISTORY = 12
"""Windows before the scored ones: two days, which is enough for the estimator to cross-validate."""
NOISE = 0.05
"""Lifts the RMSE of demand around `ESTIMATE` from the paper's static 9.59 to about its proportional 9.63."""
PERSISTENCE = 0.5
JOBS = 600
MEAN_HOURS = vector([12.0, 8.7, 5.6, 5.8, 7.9, 4.0])
LONG_FRACTION = vector([0.35, 0.102, 0.139, 0.12, 0.05, 0.197])
"""With `MEAN_HOURS`, one of the many solutions at which the estimator gives the paper's shares and `a`."""


@dataclass(frozen=True)
class World:
    """One seed's draws. Every variant reuses them, so that a difference is not a matter of luck."""

    swings: Vector
    """Windows by domains, standard normal, each correlated with the one before."""
    stats: WindowStats
    """The jobs of a cluster without control, where use follows demand."""

    def demand(self, load: float, noise: float = NOISE) -> Vector:
        """In shares of capacity. On average it sums to `load`."""
        return load * _mix(self.swings, noise)


def generate(seed: int) -> World:
    random = np.random.default_rng(seed)
    swings = random.standard_normal((HISTORY + WINDOWS, len(ESTIMATE)))
    for window in range(1, len(swings)):
        swings[window] = PERSISTENCE * swings[window - 1] + np.sqrt(1 - PERSISTENCE**2) * swings[window]
    usage = _mix(swings, NOISE)
    jobs = random.poisson(JOBS * usage)
    runtime, long_jobs = random.gamma(jobs, MEAN_HOURS), random.binomial(jobs, LONG_FRACTION)
    return World(swings, WindowStats(vector(jobs), vector(runtime), vector(long_jobs), usage))


def inflated(demand: Vector, domain: int, inflation: Inflation) -> Vector:
    """One domain asks for more in the middle of the scored windows."""
    first = HISTORY + (WINDOWS - inflation.windows) // 2
    asked = demand.copy()
    asked[first : first + inflation.windows, domain] *= inflation.factor
    return asked


def _mix(swings: Vector, noise: float) -> Vector:
    return vector(ESTIMATE * np.exp(noise * swings - noise**2 / 2))
