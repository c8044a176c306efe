"""Arithmetic on quantiles, which always lie along the last axis, and on leads."""

import math

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.shares import Vector, vector

Steps = NDArray[np.intp]
LEVELS = np.array([0.1, 0.5, 0.9])


def quantiles_of(samples: Vector) -> Vector:
    """Of the last axis, without its NaN, or NaN if that is all. numpy's own is a hundred times slower."""
    ordered = np.sort(samples, axis=-1)
    count = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    # With n + 1, a new value falls below each as often as its level says, even in a small sample.
    place = np.clip(LEVELS * (count + 1) - 1, 0, np.maximum(count - 1, 0))
    low, high = (np.take_along_axis(ordered, f(place).astype(np.intp), -1) for f in (np.floor, np.ceil))
    return vector(low + (high - low) * (place % 1))


def pinball(forecast: Vector, outcome: Vector) -> Vector:
    """The mean over the three levels."""
    miss = outcome[..., None] - forecast
    return vector((miss @ LEVELS - np.minimum(miss, 0.0) @ np.ones(3)) / 3)


def inside(forecast: Vector, outcome: Vector) -> NDArray[np.bool_]:
    dust = 1e-9 * np.abs(outcome) + 1e-12
    return (forecast[..., 0] - dust <= outcome) & (outcome <= forecast[..., 2] + dust)


def probes_for(horizon: int) -> Steps:
    """The leads at which methods are tried. Those between them are interpolated."""
    count = min(16, 1 + math.ceil(math.log(horizon, 1.4)))
    return np.unique(np.geomspace(1, horizon, count).round().astype(np.intp))


def between(probes: Steps, leads: Steps) -> Vector:
    """Leads by probes: the part that each probe has in a lead."""
    return np.stack([np.interp(np.log(leads), np.log(probes), row) for row in np.eye(len(probes))], axis=1)


def filled(values: Vector) -> Vector:
    """Each gap takes the value before it, along the last axis. Gaps at the start stay."""
    at = np.where(np.isnan(values), 0, np.arange(values.shape[-1]))
    return np.take_along_axis(values, np.maximum.accumulate(at, axis=-1), -1)


def mean_of(values: Vector, axis: int | tuple[int, ...] | None = None) -> Vector:
    """Without NaN, or NaN if that is all."""
    known = ~np.isnan(values)
    count = known.sum(axis)
    return vector(np.where(known, values, 0.0).sum(axis) / np.where(count > 0, count, np.nan))
