"""The part of a series that repeats. Each wave in it is kept only as far as it stands out from the noise."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import uniform_filter1d

from fairsteer.advisers.forecast.quantiles import mean_of
from fairsteer.model.shares import Vector, vector

_TURNS = 28
"""How many of a season make its shape."""
_DOUBT, _DOUBT_OF_DAYS_OFF = 2.5, 8.0
"""The power that a wave must have, over that of the noise. Days off are sought, so chance finds some."""
_SPIKE = 4.0
"""In mean deviations."""
_LEAST_TURNS = 1.5


def seasonal_part(values: Vector, periods: Iterable[int], length: int) -> Vector:
    """Streams by `length` steps, which begin with those of `values` and may go on beyond them."""
    known, periods = values.shape[1], sorted(periods)
    parts = [(period, _shape) for period in periods]
    if weeks := [period for period in periods if period % 7 == 0 and period // 7 in periods]:
        parts.insert(periods.index(weeks[0]), (weeks[0], _days_off))
    found = np.zeros((len(values), length))
    for period, shape in parts:
        if known > period:
            turns = _turns(values - found[:, :known], period)
            found += shape(turns)[:, np.arange(length) % period]
    return found


def own_part(stream: Vector, cycle: float, periods: Iterable[int], length: int) -> Vector:
    """The same for one stream with a cycle of its own, which need not be a whole number of steps."""
    steps, pace = np.arange(len(stream)), cycle / round(cycle)
    even = np.interp(np.arange(int(steps[-1] / pace) + 1) * pace, steps, stream)
    shape = seasonal_part(even[None], [round(cycle)], len(even) + round(cycle))[0, : round(cycle)]
    own = np.interp(np.arange(length) / pace, np.arange(len(shape)), shape, period=len(shape))
    return vector(own + seasonal_part((stream - own[: len(stream)])[None], periods, length)[0])


def _turns(values: Vector, period: int) -> Vector:
    """Streams by turns by steps: the latest values, less the mean of the season around each."""
    values = values[:, max(values.shape[1] // period - _TURNS, 0) * period :]
    steps = np.arange(values.shape[1])
    slope = np.nan_to_num(mean_of(values[:, period:] - values[:, :-period], 1))[:, None] / period
    values = values - slope * steps * min(len(steps) / period - 1, 1)
    first = np.clip(steps - period // 2, 0, len(steps) - period)
    sums, counts = (np.pad(np.nancumsum(v, axis=1), ((0, 0), (1, 0))) for v in (values, ~np.isnan(values)))
    total, count = (each[:, first + period] - each[:, first] for each in (sums, counts))
    apart = values - total / np.where(count > period / 2, count, np.nan)
    apart = np.pad(apart, ((0, 0), (0, -len(steps) % period)), constant_values=np.nan)
    return apart.reshape(len(values), -1, period)


def _shape(turns: Vector) -> Vector:
    return _clear(*_mean_and_noise(turns), _DOUBT)


def _days_off(turns: Vector) -> Vector:
    """Most weeks are five days of one kind and two of another, which one week is enough to show."""
    week = turns.shape[-1]
    usual = np.nan_to_num(mean_of(turns, 1))
    first = uniform_filter1d(usual, week * 2 // 7, mode="wrap", origin=-(week // 7)).argmin(axis=1)
    at = (np.arange(week) + first[:, None]) % week
    days = np.take_along_axis(turns, at[:, None], 2).reshape(*turns.shape[:2], 7, -1)
    (free, one), (busy, other) = (
        _mean_and_noise(kind.reshape(len(days), -1, week // 7)) for kind in np.split(days, [2], axis=2)
    )
    change = _clear(free - busy, np.maximum(one, 2.5 * other) + other, _DOUBT_OF_DAYS_OFF)
    shape = np.tile(change, 7) * ((np.arange(week) < week * 2 // 7) - 2 / 7)
    return np.take_along_axis(shape, at.argsort(axis=1), 1)


def _mean_and_noise(turns: Vector) -> tuple[Vector, Vector]:
    """The mean turn, and the power that chance alone would give each wave in it."""
    count = np.count_nonzero(~np.isnan(turns), axis=(1, 2))[:, None] / turns.shape[2]
    mean = np.nan_to_num(mean_of(turns, 1))
    apart = np.nan_to_num(turns - mean[:, None])
    most = _SPIKE * np.nan_to_num(mean_of(np.abs(turns - mean[:, None]), (1, 2)))[:, None, None]
    mean = np.nan_to_num(mean_of(np.clip(turns, mean[:, None] - most, mean[:, None] + most), 1))
    power = np.square(np.abs(np.fft.rfft(np.clip(apart, -most, most)))).sum(axis=1)
    power = np.maximum(power, uniform_filter1d(power, 5))
    spare = np.maximum(count - 1, 1e-9)
    noise = power / spare / np.maximum(count, 1) * (1 + 2 / spare)
    return mean, np.where(count < _LEAST_TURNS, np.inf, noise)


def _clear(shape: Vector, noise: Vector, doubt: float) -> Vector:
    waves = np.fft.rfft(shape)
    power = np.abs(waves) ** 2
    chance = np.minimum(doubt * noise, power) / np.where(power > 0, power, 1.0)
    return np.fft.irfft(waves * (1 - chance**2), shape.shape[-1])
