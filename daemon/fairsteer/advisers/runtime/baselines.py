"""The usual guess that the model is measured against: the mean of the user's last two jobs."""

import numpy as np

from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR

_ORDERS = (("stop", "to end", 2), ("submit", "submitted that have ended", 100))
"""By which event jobs are the last, in words, and how many are searched for two that have ended."""


def last_two(history: History, asks: Asks, now: int) -> dict[str, Vector]:
    """Each way to read it. All stop at the time limit, and give a new user the median before `now`."""
    past = np.flatnonzero(history.stop < now)
    typical = float(np.median(history.seen(past, now)[0])) if len(past) else HOUR
    readings = {}
    for mean, there, back in (("mean", vector, vector), ("geometric mean", np.log, np.exp)):
        guess = np.full(len(asks.job), typical)
        # Where a search finds none, the guess of the one before it stays.
        for event, words, most in _ORDERS:
            job, filled = history.order("user", event).latest(asks, most)
            ran, ended = history.seen(job, asks.moment[:, None])
            used = filled & ended & ((filled & ended).cumsum(axis=1) <= 2)
            total, count = (there(np.maximum(ran, 1.0)) * used).sum(axis=1), used.sum(axis=1)
            guess = np.where(count > 0, back(total / np.maximum(count, 1)), guess)
            readings[f"{mean} of the last two {words}"] = np.minimum(guess, history.limit[asks.job])
    return readings
