"""Several streams of numbers on one even grid of time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.shares import Vector
from fairsteer.model.times import Span


@dataclass(frozen=True)
class Series:
    names: tuple[str, ...]
    start: int
    step: int
    values: Vector
    """Streams by steps. NaN is a gap."""
    channels: Vector | None = None
    """Streams by channels by steps: what else is known of each stream, in the unit of `values`."""
    capacity: Vector | None = None
    """Streams by steps, where something bounds the values."""
    closing: Vector | None = None
    """Streams by steps: where a value is the mean over its step, how things stood as the step ended."""
    quantity: str = "series"
    dated: bool = True
    """False if times only count steps, and say nothing of the calendar."""

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + self.step * self.length)

    @property
    def channel_count(self) -> int:
        return 0 if self.channels is None else int(self.channels.shape[1])

    def cut(self, first: int, end: int) -> "Series":
        first = max(first, 0)
        arrays: dict[str, Any] = {
            name: array[..., first:end] for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        return replace(self, start=self.start + first * self.step, **arrays)

    def outcomes(self, origins: NDArray[np.intp], leads: NDArray[np.intp], known: int) -> Vector:
        """Streams by origins by leads. An origin is a number of steps seen, and lead 1 the first unseen.

        What lies beyond the first `known` steps is NaN.
        """
        at = origins[:, None] + leads - 1
        return np.where(at < min(known, self.length), self.values[:, np.minimum(at, self.length - 1)], np.nan)
