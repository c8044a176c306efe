"""The usual guess that the model is measured against: the mean of the user's last two jobs."""

import numpy as np

from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR

_SEARCHED = 200


def last_two(history: History, asks: Asks, now: int) -> dict[str, Vector]:
    """Each way to read it. All stop at the time limit, and give a new user the median before `now`."""
    past = np.flatnonzero(history.stop < now)
    typical = float(np.median(history.seen(past, now)[0])) if len(past) else HOUR
    readings = {}
    for event, words, most in (("stop", "to end", 2), ("submit", "submitted that have ended", _SEARCHED)):
        job, filled = history.order("user", event).latest(asks, most)
        ran, ended = history.seen(job, asks.moment[:, None])
        chosen = filled & ended & ((filled & ended).cumsum(axis=1) <= 2)
        if event == "stop":
            instead = np.maximum(ran, 1.0), chosen
        ran, count = np.maximum(ran, 1.0), chosen.sum(axis=1)
        for mean, there, back in (("mean", vector, vector), ("geometric mean", np.log, np.exp)):
            guess = np.full(len(count), typical)
            for seconds, used in (instead, (ran, chosen)):
                found = used.any(axis=1)
                guess[found] = back((there(seconds) * used).sum(axis=1)[found] / used.sum(axis=1)[found])
            readings[f"{mean} of the last two {words}"] = np.minimum(guess, history.limit[asks.job])
    return readings
