"""What the network is shown at an origin. Nothing in it comes from that step or a later one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.forecast.quantiles import Steps, filled, mean_of
from fairsteer.model.series import Series
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY

LEAST_COVERAGE = 0.8
OWN_CHANNELS = 5
"""The value, the closing value, the room under the capacity, the level, and whether the step is known."""
LEVEL = 3


class View(NamedTuple):
    """Origins by streams."""

    arrays: tuple[NDArray[Any], ...]
    """The fields of the network's `Batch`."""
    level: Vector
    scale: Vector
    usable: NDArray[np.bool_]
    capacity: Vector


def coverage(series: Series, origins: Steps, window: int) -> Vector:
    """Streams by origins: the part of the window that is known."""
    known = np.pad(np.cumsum(~np.isnan(series.values), axis=1), ((0, 0), (1, 0)))
    return vector((known[:, origins] - known[:, np.maximum(origins - window, 0)]) / window)


class Windows:
    def __init__(self, series: Series, window: int, patch: int) -> None:
        self._series, self._window, self._patch = series, window, patch
        values = series.values
        closing = values if series.closing is None else series.closing
        capacity = np.full_like(values, np.nan) if series.capacity is None else series.capacity
        rows = np.stack([values, closing, capacity], axis=1)
        rows = filled(rows if series.channels is None else np.concatenate([rows, series.channels], axis=1))
        rows = np.concatenate([rows, ~np.isnan(values[:, None])], axis=1).transpose(0, 2, 1)
        self._rows = np.pad(rows, ((0, 0), (window, 0), (0, 0)), constant_values=np.nan)
        count = np.maximum(np.cumsum(~np.isnan(values), axis=1), 1)
        usual = np.nancumsum(values, axis=1) / count
        self._spread = np.sqrt(np.nancumsum((values - usual) ** 2, axis=1) / count)
        self._coverage = coverage(series, np.arange(series.length + 1), window)

    def view(self, origins: Steps, streams: Steps, leads: Steps, plain: Vector, weights: Vector) -> View:
        """`streams` has a row for each origin. The last two are shaped as in the network's `Batch`."""
        rows = self._rows[streams[..., None], origins[:, None, None] + np.arange(self._window)]
        level = np.nan_to_num(rows[:, :, -1, 1])
        lately = np.sqrt(mean_of((rows[..., 0] - level[..., None]) ** 2, 2))
        spread = (lately + self._spread[streams, origins[:, None] - 1]) / 2
        covered = self._coverage[streams, origins[:, None]] >= LEAST_COVERAGE
        usable = covered & (spread > 1e-9 * np.abs(level))
        scale = np.where(usable, spread, np.nan)
        ends = origins[:, None] + np.arange(self._patch - self._window, 1, self._patch)
        said = (plain - level[..., None, None, None]) / scale[..., None, None, None]
        parts = (
            _relative(rows, level, scale),
            self._calendar(ends),
            self._asked(origins, leads),
            said,
            weights,
        )
        past, calendar, *rest = (np.nan_to_num(part).astype(np.float32) for part in parts)
        capacity = np.fmin((rows[:, :, -1, 2] - level) / scale, 1e6)
        return View((past, calendar, usable, *rest), level, np.where(usable, scale, 1.0), usable, capacity)

    def _asked(self, origins: Steps, leads: Steps) -> Vector:
        far = np.stack([np.log(leads) / 3 - 1, leads / (leads + 8)], axis=-1)
        return np.concatenate(
            [np.tile(far, (len(origins), 1, 1)), self._calendar(origins[:, None] + leads)], -1
        )

    def _calendar(self, steps: Steps) -> Vector:
        turns = 2 * np.pi * (self._series.start + self._series.step * steps)
        return np.stack(
            [wave(turns / period) for period in (DAY, 7 * DAY) for wave in (np.sin, np.cos)], axis=-1
        )


def _relative(rows: Vector, level: Vector, scale: Vector) -> Vector:
    """The channels of `OWN_CHANNELS` around the series' own, squeezed so that a spike does not swamp them."""
    height = np.broadcast_to(level[..., None, None], rows[..., :1].shape)
    amounts = [rows[..., :2] - height, rows[..., 2:3] - rows[..., 1:2], height, rows[..., 3:-1]]
    return np.concatenate(
        [np.arcsinh(np.concatenate(amounts, -1) / scale[..., None, None]), rows[..., -1:]], -1
    )
