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
"""The value, the closing value, the room under the capacity, whether the step is known, and the level."""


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
        moves = rows[..., :2] - level[..., None, None]
        spread = np.sqrt(mean_of(moves[..., 0] ** 2, 2)) + self._spread[streams, origins[:, None] - 1]
        usable = (self._coverage[streams, origins[:, None]] >= LEAST_COVERAGE) & (
            spread > 1e-9 * np.abs(level)
        )
        scale = np.where(usable, spread / 2, 1.0)
        room, height = (
            rows[..., 2:3] - rows[..., 1:2],
            np.broadcast_to(level[..., None, None], moves[..., :1].shape),
        )
        amounts = np.concatenate([moves, room, height, rows[..., 3:-1]], axis=-1) / scale[..., None, None]
        past = np.concatenate([np.arcsinh(amounts), rows[..., -1:]], axis=-1)
        ends = origins[:, None] + np.arange(self._patch - self._window, 1, self._patch)
        far = np.broadcast_to(
            np.stack([np.log(leads) / 3 - 1, leads / (leads + 8)], -1), (len(origins), len(leads), 2)
        )
        asked = np.concatenate([far, self._calendar(origins[:, None] + leads)], axis=-1)
        said = (plain - level[..., None, None, None]) / scale[..., None, None, None]
        past, said = (
            np.where(usable.reshape(*usable.shape, *[1] * (a.ndim - 2)), a, 0.0) for a in (past, said)
        )
        first, calendar, asked, said = (
            np.nan_to_num(a).astype(np.float32) for a in (past, self._calendar(ends), asked, said)
        )
        capacity = np.fmin((rows[:, :, -1, 2] - level) / scale, 1e6)
        return View(
            (first, calendar, usable, asked, said, weights.astype(np.float32)), level, scale, usable, capacity
        )

    def _calendar(self, steps: Steps) -> Vector:
        turns = 2 * np.pi * (self._series.start + self._series.step * steps)
        return np.stack(
            [wave(turns / period) for period in (DAY, 7 * DAY) for wave in (np.sin, np.cos)], axis=-1
        )
