"""How far run times stray from what was expected."""

import math

import numpy as np


def draw_paces(rng: np.random.Generator, noise: float, count: int) -> list[float]:
    """Factors on run times: log-normal, with a mean of 1 and a standard deviation of `noise`."""
    variance = math.log1p(noise**2)
    paces: list[float] = rng.lognormal(-variance / 2, math.sqrt(variance), count).tolist()
    return paces


def chance_of_over(pace: float, noise: float) -> float:
    """That a drawn factor is above this one."""
    if pace <= 0 or not noise:
        return float(pace < 1)
    variance = math.log1p(noise**2)
    return math.erfc((math.log(pace) + variance / 2) / math.sqrt(2 * variance)) / 2
