"""Forecasts in the form in which they are used. What is unsound becomes None or NaN, and is then ignored."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from fairsteer.model.forecast import DemandForecast
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR

LEVELS = (np.arange(20) + 0.5) / 20
"""A job's run time is given by these quantiles, which are equally likely."""
MEAN = vector([0.3, 0.4, 0.3])
"""Swanson's weights, which give a mean from p10, p50 and p90."""
FRESH = 6 * HOUR
"""Older advice is not used."""
_LONGEST_RUN = 366 * DAY
_MOST_DEMAND = 1000.0
"""Times the cluster."""


def expected_rest(run_times: Vector, ran: Vector, most: Vector) -> Vector:
    """The mean time that each job has to go, counting at most `most`. `run_times` is jobs by `LEVELS`.

    NaN for a job whose row is unsound, or that has outlived all of it.
    """
    sound = ((run_times >= 0) & (run_times <= _LONGEST_RUN)).all(axis=1, keepdims=True)
    rest = np.where(sound, run_times - ran[:, None], 0.0)
    possible = (rest > 0).sum(axis=1)
    total = np.minimum(np.maximum(rest, 0.0), np.maximum(most, 0.0)[:, None]).sum(axis=1)
    return vector(total / np.where(possible > 0, possible, np.nan))


class Ahead(NamedTuple):
    """One quantity's forecast."""

    start: int
    step: int
    quantiles: Vector
    """Domains by steps by p10, p50 and p90."""

    @classmethod
    def of(
        cls,
        forecast: DemandForecast | None,
        kind: Literal["demand", "submitted_total"],
        domains: Sequence[str],
        capacity: float,
        now: int,
    ) -> "Ahead | None":
        """None unless it is fresh, knows every domain, and is within reason for the cluster."""
        if not (forecast and domains and forecast.domains.keys() >= set(domains)):
            return None
        if not forecast.start - FRESH <= now < min(forecast.start + FRESH + forecast.step, forecast.end):
            return None
        quantiles = vector([getattr(forecast.domains[name], kind) for name in domains]).transpose(0, 2, 1)
        hours = min(forecast.end - forecast.start, _LONGEST_RUN) / HOUR
        most = _MOST_DEMAND * capacity * (1.0 if kind == "demand" else hours)
        sound = forecast.step <= _LONGEST_RUN and ((quantiles >= 0) & (quantiles <= most)).all()
        return cls(forecast.start, forecast.step, quantiles) if sound else None

    def rate(self, seconds: float) -> Vector:
        """Of running totals of hours: the mean amount that they keep busy over this long, at most."""
        steps = int(np.clip(np.ceil(seconds / self.step), 1, self.quantiles.shape[1]))
        return vector(self.quantiles[:, steps - 1] @ MEAN * HOUR / (steps * self.step))

    def within(self, since: int, seconds: int) -> Vector:
        """Domains by quantiles: the mean over the steps that this stretch touches."""
        first = int(np.clip((since - self.start) // self.step, 0, self.quantiles.shape[1] - 1))
        end = max(-(-(since + seconds - self.start) // self.step), first + 1)
        return vector(self.quantiles[:, first:end].mean(axis=1))
