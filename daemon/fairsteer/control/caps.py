"""Caps on what a domain may claim, and the hand-over of what it may not keep.

Everything is in shares of capacity for one window. The cap follows a domain's past demand, so asking
for more than usual earns a claim only if the asking lasts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.shares import Vector, water_fill

K_CHOICES = np.linspace(2.0, 1.0, 21)
"""Loosest first, so that a tie in the tuning goes to the loosest cap."""

WANTED_HIT_RATE = 0.10
"""The middle of the band from 5 to 15%: the nearest rate lies in the band if any does."""

MIN_DEVIATION = 0.02
"""The least deviation, for each window in a row that a domain has spent above its cap.

Clipped demand cannot widen its own deviation at k = 1, so under a fixed minimum a domain that had been
silent would need nine days to claim a third of the cluster. This way it needs under two.
"""


@dataclass(frozen=True)
class Caps:
    cap: Vector
    """For the next window."""
    k: float
    hit_rate: float
    """The fraction of domain-windows in which demand was above the cap then in force."""
    triggered: NDArray[np.bool_]
    """The domains that were above their cap in the last closed window."""
    hits: NDArray[np.bool_]
    """Closed windows by domains."""


@dataclass(frozen=True)
class Allocation:
    """`share` is `start - reclaimed + granted + lent`."""

    share: Vector
    reclaimed: Vector
    granted: Vector
    lent: Vector


def fit_caps(
    demand: Vector, floor: Vector, ceiling: Vector, *, smoothing: float = 0.3, k: float | None = None
) -> Caps:
    """Replays `demand` (closed windows by domains, oldest first) and gives the caps that follow.

    Without `k`, every candidate is replayed at once, one to a row, and the hit rate picks among them.
    """
    ks = (K_CHOICES if k is None else np.array([k]))[:, np.newaxis]
    cap = np.tile(np.asarray(ceiling, dtype=np.float64), (len(ks), 1))
    hits = np.zeros((len(demand), *cap.shape), dtype=np.bool_)
    mean, variance, streak = np.zeros((3, *cap.shape))
    for window, asked in enumerate(demand):
        hits[window] = hit = asked > cap
        counted = np.minimum(asked, cap)
        if window == 0:
            mean = counted
        surprise = counted - mean
        mean = mean + smoothing * surprise
        variance += smoothing * (surprise * surprise - variance)
        streak = (streak + 1) * hit
        deviation = np.maximum(np.sqrt(variance), MIN_DEVIATION * np.maximum(streak, 1))
        cap = np.minimum(ceiling, np.maximum(floor, mean + ks * deviation))
    rates = hits.sum(axis=(0, 2)) / max(demand.size, 1)
    best = int(np.argmin(np.abs(rates - WANTED_HIT_RATE)))
    triggered = hits[-1, best] if len(demand) else np.zeros(len(ceiling), dtype=np.bool_)
    return Caps(cap[best], round(float(ks[best, 0]), 12), float(rates[best]), triggered, hits[:, best])


def allocate(start: Vector, target: Vector, demand: Vector, cap: Vector, hard_ceiling: Vector) -> Allocation:
    """Takes back what domains may not keep of `start`, makes up shortfalls and lends the rest.

    `start` and `target` each sum to 1. `hard_ceiling` is 1 for a domain that has none.
    """
    usable = np.minimum(demand, hard_ceiling)
    claim = np.minimum(usable, cap)
    due = np.minimum(claim, target)
    kept = np.minimum(start, due)
    granted = _hand_out(kept, target - kept, due)
    held = kept + granted
    # Demand within a cap borrows first, or a spike would win as a loan what the cap denied it.
    lent = _hand_out(held, target, claim)
    lent = lent + _hand_out(held + lent, target, usable)
    return Allocation(held + lent, start - kept, granted, lent)


def _hand_out(held: Vector, weights: Vector, limit: Vector) -> Vector:
    """Divides the capacity that nobody holds by `weights`, lifting nobody past `limit`."""
    return water_fill(max(1.0 - float(held.sum()), 0.0), weights, np.maximum(limit - held, 0.0))
