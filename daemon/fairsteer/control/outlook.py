"""What the past windows say of each domain. It changes once a window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairsteer.control.caps import MIN_DEVIATION, Caps, fit_caps
from fairsteer.control.foresight import Ahead
from fairsteer.control.windows import demand_shares, window_stats
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import Span
from fairsteer.model.windows import Window
from fairsteer.policy.estimator import estimate
from fairsteer.policy.targets import Targets, shares_of
from fairsteer.settings.config import Controller

_FORECAST_WINDOWS = 6


@dataclass(frozen=True)
class Outlook:
    caps: Caps
    forecast: Vector
    """Each domain's expected demand, as a share of capacity."""
    estimate: Vector
    """The static estimator's shares, from which the `paper` strategy starts."""
    hard_ceiling: Vector
    """1 for a domain that has none."""

    @classmethod
    def of(
        cls,
        windows: Sequence[Window],
        targets: Targets,
        ceilings: Mapping[str, float],
        capacity: float,
        settings: Controller,
    ) -> "Outlook":
        domains, target = list(targets), shares_of(targets)
        demand = demand_shares(windows, domains, capacity)
        floor, ceiling = vector([(t.floor, t.ceiling) for t in targets.values()]).T
        paper = settings.strategy == "paper"
        return cls(
            fit_caps(demand, floor, ceiling, k=settings.cap_k),
            np.minimum(demand[-_FORECAST_WINDOWS:], 1.0).mean(axis=0) if len(demand) else target,
            estimate(window_stats(windows, domains), target).shares if paper else target,
            vector([ceilings.get(name, 1.0) for name in targets]),
        )

    def foreseeing(self, demand: Ahead | None, targets: Targets, capacity: float, window: Span) -> "Outlook":
        """With caps from a forecast of the window, in place of those from past demand."""
        if demand is None:
            return self
        _, middle, high = demand.within(window.start, window.seconds).T / max(capacity, 1e-9)
        floor, ceiling = vector([(t.floor, t.ceiling) for t in targets.values()]).T
        cap = np.clip(np.maximum(high, middle + MIN_DEVIATION), floor, ceiling)
        return replace(self, caps=replace(self.caps, cap=cap))
