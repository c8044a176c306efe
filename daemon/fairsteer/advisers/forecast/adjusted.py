"""Methods that take the seasons out of a series, forecast the rest, and put them back."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.forecast.filters import filtered
from fairsteer.advisers.forecast.quantiles import Steps, filled, mean_of
from fairsteer.advisers.forecast.samples import fading, recent
from fairsteer.advisers.forecast.seasons import own_part, seasonal_part
from fairsteer.model.shares import Vector, vector

ADJUSTED = ("filters", "filters, in proportion", "adjusted fading memory", "adjusted recent quantiles")
_CUSHION = 0.2
"""The part of a stream's mean that is added to it, so that 0 has a logarithm."""
_HEADROOM = 0.5
"""By how much a forecast's logarithm may pass the highest so far."""
_WINDOW = 336
_SHIFT = 4.5
"""In deviations of the noisier side."""


class Adjusted:
    """Column `n` is the last step that origin `n` has seen. The seasons are measured up to origin `known`."""

    def __init__(
        self, values: Vector, now: Vector, known: int, periods: Sequence[int], cycles: Sequence[float]
    ) -> None:
        self._now, self._known, self._periods, self._cycles = now, known, periods, cycles
        self._least = np.fmin(np.fmin.reduce(values[:, : known + 1], axis=1), 0)[:, None]
        mean = mean_of(values[:, : known + 1] - self._least, 1)[:, None]
        self._unit = np.where(mean > 0, mean, 1.0)
        self._both = np.vstack([values, np.log(np.maximum(values - self._least, 0) / self._unit + _CUSHION)])

    def at(self, origins: Steps, leads: Steps) -> Vector:
        """`ADJUSTED` by streams by origins by leads by quantiles."""
        count, end = self._now.shape
        seasons = self._seasons(end + int(leads.max()))
        rest, ahead = self._both - seasons[:, :end], seasons[:, origins[:, None] + leads, None]
        plain, logs = np.split(filtered(rest, origins, leads) + ahead, 2)
        most = np.fmax.accumulate(self._both[count:], axis=1)[:, origins, None, None] + _HEADROOM
        grown = (np.exp(np.minimum(logs, most)) - _CUSHION) * self._unit[..., None, None]
        last = self._now - filled(self._both - rest)[:count]
        return vector(
            [
                plain,
                grown + self._least[..., None, None],
                fading(rest[:count], last, origins, leads) + ahead[:count],
                recent(rest[:count], _WINDOW, origins, leads) + ahead[:count],
            ]
        )

    def shifted(self) -> NDArray[np.bool_]:
        """The streams that have lately moved to a new level, far beyond their noise."""
        seen = self._both[: len(self._now), : self._known + 1]
        rest = (seen - self._seasons(seen.shape[1])[: len(seen)])[:, -3 * _WINDOW :]
        return np.array([_has_shifted(stream[~np.isnan(stream)]) for stream in rest])

    def _seasons(self, length: int) -> Vector:
        seen = self._both[:, : self._known + 1]
        found = seasonal_part(seen, self._periods, length)
        for row, cycle in enumerate([*self._cycles, *self._cycles]):
            if cycle:
                found[row] = own_part(seen[row], cycle, self._periods, length)
        return found


def _has_shifted(stream: Vector) -> bool:
    if len(stream) < 24:
        return False
    sums, counts = (stream - stream.mean()).cumsum()[:-1], np.arange(1, len(stream))
    before, after = np.split(stream, [(sums**2 / (counts * counts[::-1])).argmax() + 1])
    gap = abs(np.median(after) - np.median(before))
    return bool(4 <= len(after) <= len(before) and gap > _SHIFT * max(before.std(), after.std()))
