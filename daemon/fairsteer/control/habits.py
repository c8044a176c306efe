"""How long a job is likely to run, judged from past jobs. Time limits overstate it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fairsteer.model.grouping import grouped, numbered
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR

Likeness = Sequence[Sequence[str]]
"""The columns in which a past job must agree to count, from the closest match to the loosest."""
BY_OWNER: Likeness = (("user", "account"), ("user",))
"""For reports, whose demand must not depend on how other people's jobs went."""
BY_SHAPE: Likeness = (("user", "account", "shape"), ("shape",), *BY_OWNER)
"""For the controller. A user's many trial runs say little about the few wide, long jobs that take hours."""
KEYS = ["user", "account", "shape"]


class Habits:
    """The typical run time of each of some kinds of job: the mean of the closest past jobs, else of all."""

    def __init__(self, kinds: pa.Table, likeness: Likeness) -> None:
        """`kinds` has the columns in `KEYS`."""
        self._levels = [numbered(kinds, names)[0] for names in reversed(likeness)]

    def typical(self, ended: Vector, seconds: Vector) -> Vector:
        """From the number and total run time of each kind's past jobs. NaN while none has ended."""
        count = ended.sum()
        means = np.full(len(ended), seconds.sum() / count if count else np.nan)
        for group in self._levels:
            alike = np.bincount(group, ended)[group]
            np.divide(np.bincount(group, seconds)[group], alike, out=means, where=alike > 0)
        return means


def typical_of(jobs: pa.Table, past: pa.Table, likeness: Likeness) -> Vector:
    """For each row of `jobs`. `past` is a tally's owners, and both have the columns in `KEYS`."""
    kinds = grouped(jobs, *KEYS)
    both = pa.concat_tables([kinds.keys, past.select(KEYS)])
    sums = (np.append(np.zeros(len(kinds)), past[name].to_numpy()) for name in ("ended", "ended_seconds"))
    return Habits(both, likeness).typical(*sums)[kinds.of_row]


def shapes(size: Vector, limit: Vector) -> pa.Array:
    """Jobs have the same shape if their sizes are within a factor of 4, and their limits of about 1.4."""
    wide = np.ceil(np.log2(np.clip(size, 1, 4**15)) / 2)
    long = np.floor(2 * np.log2(np.clip(limit, 1, 2**31)))
    return pa.array((16 * long + wide).astype(np.int64))


def runtime(typical: Vector, limit: Vector) -> Vector:
    """`limit` is infinite where there is none."""
    guess = np.fmin(typical, limit)
    return vector(np.where(np.isfinite(guess), guess, HOUR))


def remainder(typical: Vector, limit: Vector, ran: Vector, tail: float = 0.5) -> Vector:
    """Run times have a long tail, so a job has at least `tail` times what it has run still to go."""
    left = np.maximum(runtime(typical, limit) - ran, ran * tail)
    return np.maximum(np.minimum(left, limit - ran), 0.0)
