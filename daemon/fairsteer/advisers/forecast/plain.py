"""The forecasters that need no training. Each sees only the steps before an origin, but for the seasons."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import lfilter

from fairsteer.advisers.forecast.adjusted import ADJUSTED, Adjusted
from fairsteer.advisers.forecast.cycles import own_cycles
from fairsteer.advisers.forecast.quantiles import Steps, between, filled, mean_of, quantiles_of
from fairsteer.advisers.forecast.samples import SAMPLES, fading, odd_stride, recent, snapped
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, show_duration

Method = Callable[[Steps, Steps], Vector]
"""From origins and leads to streams by origins by leads, with one more axis if it gives quantiles."""
_SEASONS = {"hour": (HOUR, 12), "day": (DAY, 7), "week": (7 * DAY, 4), "year": (round(365.25 * DAY), 3)}
"""The length of each, and how many of them make a profile."""
_COUNTED = {"24 steps": (24, 7), "168 steps": (168, 4), "288 steps": (288, 7)}
"""For a series with no dates. Most cycles that people meet divide one of these."""
_WINDOWS = (12, 48, 336, 1344)
_ANALOGUES = 40
_FAVOURED = {
    "filters": 4.0,
    "filters, in proportion": 3.0,
    "fading memory": 3.5,
    "adjusted fading memory": 3.5,
    "analogues": 3.0,
}
"""These suit most series, so it takes evidence to turn from them."""
_SLOW = ("seasonal", "recent quantiles", "smoothing, slow", "analogues", "fading memory", "adjusted")
"""These remember a level long after the stream has left it."""


class Plain:
    """Every plain method on one series. `probes` are the leads at which their errors are measured."""

    _ADJUSTED: tuple[str, ...] = ADJUSTED

    def __init__(self, series: Series, probes: Steps, *, find_cycles: bool = False) -> None:
        """`find_cycles` looks at the whole series, so it is only for a forecast from its end."""
        self.series, self.probes = series, probes
        self._seasons = seasons_of(series.step) if series.dated else _COUNTED
        self._lengths = [period for period, _ in self._seasons.values()]
        self._cycles = own_cycles(series.values, self._lengths) if find_cycles else []
        self._raw, self._held = _after_a_gap(series.values), _after_a_gap(filled(series.values))
        self._now = self._held if series.closing is None else _after_a_gap(filled(series.closing))
        self._stride = odd_stride(min(max(672, 8 * int(probes[-1])), series.length) / SAMPLES)
        self._floor = np.where(np.fmin.accumulate(self._raw, axis=1) < 0, -np.inf, 0.0)
        self._periods: dict[str, int] = {}
        self._each = self._methods()
        self.methods = [*self._each, *self._ADJUSTED]

    def _methods(self) -> dict[str, Method]:
        step, seasons = self.series.step, self._seasons
        points: dict[str, Method] = {"last value": partial(_flat, self._now)}
        points["smoothing, quick"] = partial(_flat, _smoothed(self._held, 0.3))
        points["smoothing, slow"] = partial(_flat, _smoothed(self._held, 0.04))
        points["smoothing with trend"] = _trending(self._held, 0.1)
        for name, (period, count) in seasons.items():
            self._periods[f"seasonal, {name}"] = period
            points[f"seasonal, {name}"] = partial(self._seasonal, self._profile(period, count), period)
            points[f"smoothing with {name}"] = self._holt_winters(period, 2 * count)
        if name := next((name for name in seasons if name != "hour"), ""):
            steady = points[f"smoothing with {name}"]
            points[f"smoothing with {name} and trend"] = self._climbing(steady, seasons[name][0])
        methods: dict[str, Method] = {name: partial(self._with_errors, f) for name, f in points.items()}
        for window in _WINDOWS:
            methods[f"recent quantiles, {show_duration(window * step)}"] = partial(recent, self._raw, window)
        if "day" in seasons:
            methods["recent quantiles, by time of day"] = partial(self._same_time, seasons["day"][0])
        return methods | {
            "analogues": self._analogues,
            "fading memory": partial(fading, self._raw, self._now),
        }

    def at(self, origins: Steps, leads: Steps, known: int) -> Vector:
        """Methods by streams by origins by leads by quantiles. NaN before a stream's first value.

        The adjusted methods take the shape of the seasons from the first `known` steps.
        """
        last = self._held[:, origins, None, None]
        found = np.empty((len(self.methods), len(last), len(origins), len(leads), 3))
        for row, method in zip(found, self._each.values(), strict=False):
            row[:] = method(origins, leads)
        if self._ADJUSTED:
            found[len(self._each) :] = self._adjusted(known).at(origins, leads)
        np.copyto(found, last, where=np.isnan(found))
        return self.bounded(found, origins)

    def prior(self, known: int) -> Vector:
        """Streams by probes by methods: the logarithm of each one's weight before any back-test."""
        found = np.tile([_FAVOURED.get(name, 0.0) for name in self.methods], (len(self.probes), 1))
        found[:, [name == "last value" for name in self.methods]] = 4 / self.probes[:, None]
        # Until a season has come round, a back-test says nothing of its method.
        ages = np.count_nonzero(~np.isnan(self._held[:, : known + 1]), axis=1)
        unfit = ages[:, None] <= np.array([self._periods.get(name, -1) for name in self.methods])
        if self._ADJUSTED:
            slow = np.array([name.startswith(_SLOW) for name in self.methods])
            unfit |= self._adjusted(known).shifted()[:, None] & slow
        return np.where(unfit[:, None], -np.inf, found)

    def _adjusted(self, known: int) -> Adjusted:
        return Adjusted(self._raw, self._now, known, self._lengths, self._cycles)

    def finished(self, forecast: Vector, origins: Steps) -> Vector:
        return self.bounded(snapped(forecast, self._raw, origins), origins)

    def bounded(self, forecast: Vector, origins: Steps) -> Vector:
        """A stream that has never been negative stays so, and none passes the capacity last seen."""
        capacity = self.series.capacity
        most = None if capacity is None else np.fmin(capacity[:, origins - 1, None, None], np.inf)
        return np.clip(forecast, self._floor[:, origins, None, None], most, out=forecast)

    def _with_errors(self, point: Method, origins: Steps, leads: Steps) -> Vector:
        """Puts the quantiles of a method's own recent errors around it."""
        stride = self._stride
        block = stride * (8 if self.series.length > SAMPLES else 1)
        marks, which = np.unique(origins // block * block, return_inverse=True)
        targets = np.arange(max(marks[0] - stride * SAMPLES, 0), marks[-1] + 1, stride)
        sample = np.maximum((marks[:, None] - targets[0]) // stride - np.arange(SAMPLES), 0)
        offsets = np.zeros((len(self._raw), len(marks), len(self.probes), 3))
        for n, lead in enumerate(self.probes):
            errors = self._raw[:, targets] - point(np.maximum(targets - lead, 0), np.array([lead]))[..., 0]
            found = quantiles_of(errors[:, sample])
            few = np.count_nonzero(~np.isnan(errors[:, sample]), axis=-1, keepdims=True) < (8 if n else 1)
            grown = offsets[:, :, n - 1] * np.sqrt(lead / self.probes[n - 1]) if n else 0.0
            offsets[:, :, n] = np.where(few, grown, found)
        offsets = np.sort(offsets * [1, 0, 1], axis=-1)
        return vector(point(origins, leads)[..., None] + (between(self.probes, leads) @ offsets)[:, which])

    def _profile(self, period: int, count: int) -> Vector:
        """At each step, the median of it and of the same step in the seasons before."""
        at = np.maximum(np.arange(self._raw.shape[1])[:, None] - period * np.arange(count), 0)
        return np.stack([quantiles_of(stream[at])[:, 1] for stream in self._raw])

    def _seasonal(self, profile: Vector, period: int, origins: Steps, leads: Steps) -> Vector:
        found = profile[:, _season_before(origins, leads, period)]
        return np.where(np.isnan(found), self._held[:, origins, None], found)

    def _holt_winters(self, period: int, count: int) -> Method:
        """A smoothed level, plus the mean by which each step of the season has differed from its season."""
        steps = np.arange(self._raw.shape[1])
        sums = np.nancumsum(self._held, axis=1)
        before = np.maximum(steps - period, 0)
        whole = ~np.isnan(self._held[:, before])
        apart = np.where(whole, self._raw - (sums - sums[:, before]) / period, np.nan)
        at = np.maximum(steps[:, None] - period * np.arange(count), 0)
        shape = np.stack([mean_of(stream[at], 1) for stream in apart])
        # Until a season's shape has been taken out of the level, it must not be added to it either.
        begun = np.logical_or.accumulate(~np.isnan(shape[:, before]), axis=1)
        shape = np.nan_to_num(shape)
        level = _smoothed(np.where(begun, self._held - shape[:, before], np.nan), 0.2)
        level = np.where(begun, level, _smoothed(self._held, 0.2))
        return lambda origins, leads: (
            level[:, origins, None]
            + begun[:, origins, None] * shape[:, _season_before(origins, leads, period)]
        )

    def _climbing(self, steady: Method, period: int) -> Method:
        """Goes on by as much a season as the last few have each lain above the one before."""
        before = np.maximum(np.arange(self._held.shape[1]) - period, 0)
        slope = np.nan_to_num(_smoothed((self._held - self._held[:, before]) / period, 0.25 / period))
        # A level smoothed by 0.2 lags by four steps.
        return lambda origins, leads: steady(origins, leads) + slope[:, origins, None] * (leads + 4)

    def _same_time(self, period: int, origins: Steps, leads: Steps) -> Vector:
        latest = _season_before(origins, leads, period)
        marks, which = np.unique(latest, return_inverse=True)
        near = np.unique(np.array([-1, 0, 1]) * (period // 24))
        back = (period * np.arange(14)[:, None] + near).ravel()
        found = quantiles_of(self._raw[:, np.maximum(marks[:, None] - back[back >= 0], 0)])
        return found[:, which.reshape(latest.shape)]

    def _analogues(self, origins: Steps, leads: Steps) -> Vector:
        """What followed the past moments at which the stream stood most nearly as it does now."""
        past = np.maximum(origins[:, None] - 1 - self._stride * np.arange(2 * SAMPLES), 0)
        found = np.empty((len(self._raw), len(origins), len(leads), 3))
        for row, raw, held, usual in zip(
            found, self._raw, self._now, _smoothed(self._held, 0.1), strict=True
        ):
            unlike = np.abs(held[past] - held[origins, None]) + np.abs(usual[past] - usual[origins, None]) / 2
            order = np.argsort(unlike, axis=1, kind="stable")[:, :_ANALOGUES]
            then = np.take_along_axis(past, order, 1)[:, None]
            at = then + leads[:, None]
            later = raw[np.where((at <= origins[:, None, None]) & (then > 0), at, 0)]
            shift = (held[origins, None, None] - held[then]) * np.exp(-leads[:, None] / 12)
            row[:] = quantiles_of(later + shift)
            few = np.count_nonzero(~np.isnan(later), axis=-1) < 8
            row[few] = np.nan
        return np.where(np.isnan(found), recent(self._raw, _WINDOWS[2], origins, leads), found)


class Drifts(Plain):
    """The methods for a running total: it goes on at the pace of some recent stretch."""

    _ADJUSTED = ()

    def _methods(self) -> dict[str, Method]:
        windows = {days: max(1, days * DAY // self.series.step) for days in (1, 7, 28)}
        return {
            f"pace of {d}d": partial(self._with_errors, partial(self._pace, w)) for d, w in windows.items()
        }

    def _pace(self, window: int, origins: Steps, leads: Steps) -> Vector:
        since = np.maximum(origins - window, 1)
        pace = (self._held[:, origins] - self._held[:, since]) / np.maximum(origins - since, 1)
        return vector(self._held[:, origins, None] + pace[..., None] * leads)


def seasons_of(step: int) -> dict[str, tuple[int, int]]:
    """Those that are a whole number of steps, or nearly, and not thousands of them."""
    periods = {name: (length / step, count) for name, (length, count) in _SEASONS.items()}
    return {
        name: (round(period), count)
        for name, (period, count) in periods.items()
        if 3.5 < period <= (400 if name == "year" else 2100) and abs(period / round(period) - 1) < 0.02
    }


def _after_a_gap(values: Vector) -> Vector:
    """Column `n` is then the last step that origin `n` has seen, and column 0 stands for all earlier time."""
    return np.concatenate([np.full((len(values), 1), np.nan), values], axis=1)


def _season_before(origins: Steps, leads: Steps, period: int) -> Steps:
    return np.asarray(np.maximum(origins[:, None] - (-leads % period), 0), np.intp)


def _flat(levels: Vector, origins: Steps, leads: Steps) -> Vector:
    return np.broadcast_to(levels[:, origins, None], (len(levels), len(origins), len(leads)))


def _smoothed(values: Vector, weight: float) -> Vector:
    first = np.take_along_axis(values, np.argmax(~np.isnan(values), axis=1, keepdims=True), 1)
    level = first + lfilter([weight], [1, weight - 1], np.nan_to_num(values - first), axis=1)
    return np.where(np.isnan(values), np.nan, level)


def _trending(values: Vector, weight: float) -> Method:
    """Brown's double smoothing, with a trend that dies away."""
    once = _smoothed(values, weight)
    twice = _smoothed(once, weight)
    level, slope = 2 * once - twice, (once - twice) * weight / (1 - weight)
    return lambda origins, leads: (
        level[:, origins, None] + slope[:, origins, None] * 200 * -np.expm1(-leads / 200)
    )
