"""Finds a cycle that follows no calendar, such as that of a job which resubmits itself every 17 hours."""

from collections.abc import Iterable

import numpy as np
from scipy.signal import detrend, fftconvolve, find_peaks

from fairsteer.advisers.forecast.quantiles import filled
from fairsteer.model.shares import Vector

_LOOKED_AT = 4096
_LEAST_TURNS = 4
_CLEAR = 0.5
"""The least autocorrelation at a cycle's length, and the least by which it must rise there."""


def own_cycles(values: Vector, known: Iterable[int]) -> list[float]:
    """For each stream, the length in steps of its clear cycle. It is 0 if that is a `known` season."""
    found = [_length(stream[~np.isnan(stream)]) for stream in filled(values[:, -_LOOKED_AT:])]
    seasons = np.array(list(known))
    return [0.0 if (np.abs(length / seasons - 1) < 0.03).any() else length for length in found]


def _length(stream: Vector) -> float:
    """The shortest lag that is nearly as good as the best, which may be a multiple of it."""
    longest = len(stream) // _LEAST_TURNS
    if longest < 3:
        return 0
    level = detrend(stream)
    if level.std() <= 1e-9 * np.abs(stream).max():
        return 0
    sums = fftconvolve(level, level[::-1])[len(level) - 1 :][: longest + 2]
    likeness = sums / (len(level) - np.arange(len(sums))) / level.var()
    peaks = find_peaks(likeness, height=_CLEAR)[0]
    peaks = peaks[likeness[peaks] - np.minimum.accumulate(likeness)[peaks] >= _CLEAR]
    if not len(peaks):
        return 0
    return _refined(level, int(peaks[likeness[peaks] >= 0.9 * likeness[peaks].max()][0]))


def _refined(level: Vector, lag: int) -> float:
    """The length near `lag` whose waves have the most power. A whole number wins a near tie."""
    size, reach = 32 * len(level), max(0.6, 0.06 * lag)
    power = np.abs(np.fft.rfft(level, size)) ** 2
    wholes = np.arange(np.ceil(lag - reach), lag + reach)
    lengths = np.append(wholes, np.linspace(lag - reach, lag + reach, 2001))
    waves = np.arange(1, min(lag // 2, 12) + 1)[:, None]
    held = np.interp(size * waves / lengths, np.arange(len(power)), power).sum(axis=0)
    held[: len(wholes)] *= 1.02
    return float(lengths[held.argmax()])
