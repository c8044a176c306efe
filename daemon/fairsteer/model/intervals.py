"""How sure the mean of a few repeats is."""

import math
from collections.abc import Sequence
from statistics import stdev


def margin(values: Sequence[float]) -> float | None:
    """Half the width of Student's 95% interval. None for fewer than two values."""
    if len(values) < 2:
        return None
    from scipy.special import stdtrit  # A single replay should not have to wait for scipy.

    return float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
