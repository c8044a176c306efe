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
_MOST = 3


def own_cycles(values: Vector, known: Iterable[int]) -> list[int]:
    """The lengths, in steps, of streams' clear cycles. One that divides a `known` season is covered by it."""
    found = [_length(stream[~np.isnan(stream)]) for stream in filled(values[:, -_LOOKED_AT:])]
    seasons = list(known)
    new = [length for length in found if length and all(season % length for season in seasons)]
    return sorted(set(new), key=lambda length: (-new.count(length), length))[:_MOST]


def _length(stream: Vector) -> int:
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
    return int(peaks[likeness[peaks] >= 0.97 * likeness[peaks].max()][0]) if len(peaks) else 0
