"""Arithmetic on vectors that have one entry for each domain."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]


def vector(values: ArrayLike) -> Vector:
    return np.asarray(values, dtype=np.float64)


def normalise(values: ArrayLike) -> Vector:
    """Scales to unit sum. A zero vector prefers nobody, so it becomes uniform."""
    parts = vector(values)
    total = parts.sum()
    return parts / total if total > 0 else np.full(len(parts), 1 / len(parts))


def scale_within(total: float, weights: Vector, low: Vector, high: Vector) -> Vector:
    """`clip(level * weights, low, high)` at the level that sums to `total`, or as near as the bounds allow.

    The sum is piecewise linear in the level, with a corner wherever an entry meets a bound.
    """
    high = np.minimum(high, np.maximum(total, low))
    weighted = weights > 1e-12 * weights.max(initial=0.0)
    if not weighted.any():
        return low.copy()
    weights = np.where(weighted, weights / weights.max(), 0.0)
    corners = np.sort(np.concatenate([low[weighted], high[weighted]]) / np.tile(weights[weighted], 2))
    sums = np.clip(np.outer(corners, weights), low, high).sum(axis=1)
    return vector(np.clip(np.interp(total, sums, corners) * weights, low, high))


def water_fill(total: float, weights: ArrayLike, limits: ArrayLike) -> Vector:
    """Hands out `total` in proportion to `weights`, giving nobody more than its limit.

    What the weighted entries cannot take goes evenly to those that have no weight.
    """
    weights, limits = vector(weights), vector(limits)
    zero = np.zeros(len(weights))
    given = scale_within(total, weights, zero, limits)
    left = total - given.sum()
    if left > 1e-9 * total:
        given = given + scale_within(left, np.ones(len(weights)), zero, limits - given)
    return given


def water_level(total: float, weights: Sequence[float], limits: Sequence[float]) -> float:
    """What `water_fill` gives for each unit of weight, to an entry that is not at its limit.

    If all are at theirs, it is the lowest level that fills them.
    """
    entries = sorted((limit / w, w, limit) for w, limit in zip(weights, limits, strict=True) if w > 0)
    level = 0.0
    for place, (level, _, limit) in enumerate(entries):
        if (even := total / sum([weight for _, weight, _ in entries[place:]])) <= level:
            return even
        total -= limit
    return level


def mae(a: ArrayLike, b: ArrayLike) -> float:
    return float(np.abs(vector(a) - vector(b)).mean())


def rmse(a: ArrayLike, b: ArrayLike) -> float:
    return float(np.sqrt(np.square(vector(a) - vector(b)).mean()))
