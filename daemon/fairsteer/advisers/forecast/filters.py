"""A bank of Kalman filters, each trusted as far as it has foreseen the next step.

Every step is a fresh test of a filter, whereas a back-test has few outcomes far ahead that do not overlap.
A filter's state is a level, its slope, and a swing about it that dies away. Filters are the last axis.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, softmax

from fairsteer.advisers.forecast.quantiles import LEVELS, Steps
from fairsteer.model.shares import Vector, vector

_SETTLED = 700
"""The steps after which a filter learns no more slowly."""
_FEW = 200
"""With fewer recent values than this, a filter also reads what came before the gap."""
_KEPT = np.array([0.997, 0.95])[:, None, None]
"""What an error counts against the one after it: in the long run, and of late."""
_TEMPER, _AGAINST_SLOPES = 0.7, 3.0
_SLACK, _SPIKE, _JUMP = 1.5, 4.0, 4.0
"""In deviations: errors add up by what they pass the first, at most the second, and the third is a jump."""
_DEVIATION = 1.25
"""Over the mean absolute error."""
_TINY = 1e-300


class _Bank(NamedTuple):
    fading: Vector
    noise: Vector
    shocks: Vector
    sloped: Vector
    doubts: Vector
    """By the steps seen, as are the next two: the state's covariance."""
    gains: Vector
    spreads: Vector
    """The deviation of the next step."""


@cache
def _bank() -> _Bank:
    swings = [(0.0, 0.0, 1.0), *product((0.4, 0.7, 0.87, 0.96), [1.0], (0.0, 2.0))]
    kinds = [(*swing, walk) for swing in swings for walk in (0.0, 0.01)]
    kinds += [(0.0, 0.0, noise, 1.0) for noise in (0.0, 0.5, 2.0, 10.0)] + [(0.7, 1.0, 0.0, 0.2)]
    trends = [(0.0, 0.0), (0.1, 0.0), (0.1, 1e-5)]
    fading, swing, noise, walk, slope, bend = np.array([(*k, *t) for k in kinds for t in trends]).T
    one, none = np.ones_like(fading), np.zeros_like(fading)
    move = np.array([[one, one, none], [none, one, none], [none, none, fading]]).transpose(2, 0, 1)
    shocks, seen = np.array([walk, bend, swing]), np.array([1.0, 0.0, 1.0])
    doubt = np.eye(3) * np.array([1e6 * one, slope, swing / (1 - fading**2)]).T[:, None]
    doubts, gains, spreads = [], [], []
    for _ in range(_SETTLED + 1):
        doubts.append(doubt.transpose(1, 2, 0))
        doubt = move @ doubt @ move.swapaxes(1, 2) + np.eye(3) * shocks.T[:, None]
        variance = doubt @ seen @ seen + noise
        gain = doubt @ seen / variance[:, None]
        doubt = doubt - gain[..., None] * (doubt @ seen)[:, None]
        gains.append(gain.T)
        spreads.append(np.sqrt(variance))
    return _Bank(fading, noise, shocks, vector(slope > 0), vector(doubts), vector(gains), vector(spreads))


def filtered(values: Vector, origins: Steps, leads: Steps) -> Vector:
    """Streams by origins by leads by quantiles. Column `n` of `values` is the last that origin `n` sees."""
    marks, which = np.unique(origins, return_inverse=True)
    begin = max(marks[0] - 2 * _SETTLED, 0)
    earlier = _before_a_gap(values[:, : marks[0] + 1], begin)
    values, begin = np.hstack([earlier, values[:, begin : marks[-1] + 1]]), begin - earlier.shape[1]
    first = np.take_along_axis(values, np.argmax(~np.isnan(values), axis=1, keepdims=True), 1)
    filters, found = _Filters(len(values), vector(leads)), []
    for stretch in np.split((values - first).T, marks[:-1] + 1 - begin):
        for step in stretch:
            filters.see(step[:, None])
        found.append(first[..., None] + filters.ahead())
    return np.stack(found, axis=1)[:, which]


def _before_a_gap(values: Vector, begin: int) -> Vector:
    """For streams with few values from `begin` on, their last stretch before it. The others get NaN."""
    known = ~np.isnan(values)
    rows = np.flatnonzero((known[:, begin:].sum(axis=1) < _FEW) & known[:, :begin].any(axis=1))
    found = np.full((len(values), _SETTLED if len(rows) else 0), np.nan)
    for row in rows:
        stretch = values[row, : np.flatnonzero(known[row, :begin])[-1] + 1][-_SETTLED:]
        found[row, -len(stretch) :] = stretch
    return found


class _Filters:
    def __init__(self, streams: int, leads: Vector) -> None:
        self._bank = bank = _bank()
        shape = (streams, len(bank.fading))
        self._state, self._age = np.zeros((3, *shape)), np.zeros(streams, np.intp)
        self._errors, self._tests = np.zeros((2, *shape)), np.zeros((2, streams, 1))
        self._vagueness, self._runs = np.zeros(shape), np.zeros((2, *shape))
        left = bank.fading[:, None] ** leads
        self._reach = vector(np.broadcast_arrays(1.0, leads, left))
        self._pairs = (self._reach[:, None] * self._reach).reshape(-1, len(leads))
        growth = np.broadcast_arrays(leads, leads**3 / 3, (1 - left**2) / (1 - bank.fading[:, None] ** 2))
        self._unseen = bank.noise[:, None] + (bank.shocks[..., None] * growth).sum(axis=0)

    def see(self, value: Vector) -> None:
        bank, age, known = self._bank, self._age, ~np.isnan(value)
        level, slope, swing = self._state
        level += slope
        swing *= bank.fading
        miss = np.where(known, value - level - swing, 0.0)
        self._state += bank.gains[age].swapaxes(0, 1) * miss
        spread, tested = bank.spreads[age], known & (age[:, None] > 0)
        miss /= spread
        if (jumped := self._jumped(miss)).any():
            level += np.where(jumped & known, value - level - swing, 0.0)
            self._runs[:, jumped] = 0.0
        self._errors = _KEPT * self._errors + np.abs(miss)
        self._tests = _KEPT * self._tests + tested
        self._vagueness = _KEPT[0] * self._vagueness + tested * np.log(spread)
        self._age = np.minimum(age + known[:, 0], _SETTLED)

    def _jumped(self, miss: Vector) -> NDArray[np.bool_]:
        usual = self._errors[0] * (_DEVIATION / np.maximum(self._tests[0], 1)) + _TINY
        size = np.minimum(np.abs(miss), _SPIKE * usual) / usual * (self._tests[0] > 12)
        size = np.copysign(size, miss)
        self._runs = np.maximum(self._runs + np.array([size, -size]) - _SLACK, 0.0)
        return np.asarray(np.maximum(*self._runs) > _JUMP)

    def ahead(self) -> Vector:
        """Streams by leads by quantiles: those of a normal law with the mean and variance of the mixture."""
        bank, streams = self._bank, len(self._age)
        misfit = self._tests[0] * np.log(self._errors[0] + _TINY) + self._vagueness
        trust = softmax(-_TEMPER * misfit - _AGAINST_SLOPES * bank.sloped, axis=1)
        scale = trust * (_DEVIATION * (self._errors / (self._tests + _TINY)).mean(axis=0)) ** 2
        centre = (trust * self._state[0]).sum(axis=1, keepdims=True)
        state = self._state.swapaxes(0, 1) - centre[..., None] * np.array([[1.0], [0.0], [0.0]])
        weighted = trust[:, None] * state
        middle = weighted.reshape(streams, -1) @ self._reach.reshape(-1, self._reach.shape[-1])
        squares = scale[:, None, None] * bank.doubts[self._age] + weighted[:, None] * state[:, :, None]
        variance = squares.reshape(streams, -1) @ self._pairs + scale @ self._unseen - middle**2
        middle += np.where(self._age[:, None] > 0, centre, np.nan)
        return vector(middle[..., None] + np.sqrt(np.maximum(variance, 0.0))[..., None] * ndtri(LEVELS))
