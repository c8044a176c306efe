"""How the earlier jobs fared, as far as that was certain when each job was submitted.

A fate is what a job did, whatever its size. With the size it gives the class, so jobs of every size learn
from each other. A job that is still running counts as soon as it has outlasted the rules.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.classify.history import HISTORY, NEVER, Lives, Submitted, Whole
from fairsteer.control.outcomes import ABNORMAL, LIGHT
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, MINUTE

FATES = ("long", "brief", "abnormal")
LONG, BRIEF, FAILED = range(len(FATES))
_EACH = np.eye(len(FATES), dtype=np.int64)
_PACES = (10, 2 * MINUTE, 30 * MINUTE)
_OCCASIONS = HISTORY - 2 * DAY
"""A day less for a job's wait and a day for the job before it, so that nothing is older than `HISTORY`."""
_LATEST, _FADING, _FRESH = 12, 0.75, 2 * HOUR


class Tally(NamedTuple):
    """The fates of the last jobs that are alike in one way."""

    topic: str
    last: int
    within: int = HISTORY
    occasion: tuple[str, ...] = ()
    """What must also have been the same of the user's job before: its `state`, `size`, or the `pace`."""


TALLIES = {
    "cluster.last_300": Tally("cluster", 300),
    "cluster.just_now": Tally("cluster", 10, 10 * MINUTE),
    "account.last_100": Tally("account", 100),
    "user.last_100": Tally("user", 100),
    "user.last_10": Tally("user", 10),
    "user.just_now": Tally("user", 3, 5 * MINUTE),
    "user.after_state": Tally("user", 20, _OCCASIONS, ("state",)),
    "size.last_30": Tally("size", 30),
    "size.last_3": Tally("size", 3),
    "size.last_1": Tally("size", 1),
    "size.at_pace": Tally("size", 20, _OCCASIONS, ("pace",)),
    "size.after_state": Tally("size", 20, _OCCASIONS, ("state",)),
    "size.after_state_at_pace": Tally("size", 20, _OCCASIONS, ("state", "pace")),
    "size.after_size": Tally("size", 20, _OCCASIONS, ("size",)),
    "name.last_20": Tally("name", 20),
    "name.last_2": Tally("name", 2),
}
_BY_SUBMISSION = ("user", "size", "name")
COUNTED = (*TALLIES, *(f"{topic}.latest" for topic in _BY_SUBMISSION))


def fates_of(label: Indices, brief: Mask, small: Mask) -> Indices:
    """Of a small job the label alone decides."""
    return np.select([label == ABNORMAL, (label == LIGHT) | (brief & ~small)], [FAILED, BRIEF], LONG)


def class_chances(chances: Vector, possible: Mask) -> Vector:
    """From those of the fates. A brief job that is not small is of the same class as a long one."""
    long, brief, failed = chances.T
    heavy = long + brief * ~possible[:, LIGHT]
    return vector(np.column_stack([heavy, heavy, brief, failed]) * possible)


class _Certain:
    """The jobs of each group in the order in which their fates became certain."""

    def __init__(self, group: Indices, rows: Indices, moment: Whole, fate: Indices) -> None:
        keys = group[rows] * NEVER + moment[rows]
        order = np.argsort(keys, kind="stable")
        self._group, self._keys = group, keys[order]
        self._sums = np.vstack([0 * _EACH[0], _EACH[fate[rows[order]]].cumsum(axis=0)])

    def counts(self, rows: Indices, now: Whole, tally: Tally) -> Whole:
        base = self._group[rows] * NEVER
        stop, oldest = (np.searchsorted(self._keys, base + np.maximum(now - s, 0)) for s in (0, tally.within))
        counts: Whole = self._sums[stop] - self._sums[np.maximum(stop - tally.last, oldest)]
        return counts


class Fates:
    def __init__(self, lives: Lives, fate: Indices, submitted: Mapping[str, Submitted], telling: int) -> None:
        """Time since its start decides that a job is long: its record may hold suspensions yet to come."""
        self._lives, self._submitted, self._telling = lives, submitted, telling
        self._fate = np.where(lives.end > lives.start + telling, LONG, fate)
        self._moment = np.where(lives.ran, np.minimum(lives.end, lives.start + telling), NEVER)
        before, certain = self._job_before(), self._moment < NEVER
        prompt = self._moment - lives.submit <= DAY
        self._certain = {}
        for topic, occasion in {(tally.topic, tally.occasion) for tally in TALLIES.values()}:
            group = submitted[topic].group
            rows = np.flatnonzero(certain & (group >= 0) & (prompt if occasion else True))
            for part in occasion:
                group = np.unique(group * NEVER + before[part], return_inverse=True)[1]
            self._certain[topic, occasion] = _Certain(group, rows, self._moment, self._fate)

    def _job_before(self) -> dict[str, Indices]:
        """The user's, within a day, as it stood at each submission. 0 where there is none."""
        lives, now = self._lives, self._lives.submit
        earlier, there = (a[:, 0] for a in self._submitted["user"].before(np.arange(len(now)), 1, DAY))
        fate = np.where(self._moment[earlier] < now, self._fate[earlier], len(FATES))
        parts = {
            "state": 2 * fate + (lives.end[earlier] < now),
            "size": self._submitted["size"].group[earlier],
            "pace": np.digitize(now - now[earlier], _PACES),
        }
        return {name: np.where(there, part + 1, 0) for name, part in parts.items()}

    def counts(self, rows: Indices) -> NDArray[np.float32]:
        """For each row, each of `COUNTED` and each fate."""
        now = self._lives.submit[rows]
        found = [self._certain[t.topic, t.occasion].counts(rows, now, t) for t in TALLIES.values()]
        return np.stack([*found, *(self._latest(t, rows) for t in _BY_SUBMISSION)], axis=1, dtype=np.float32)

    def _latest(self, topic: str, rows: Indices) -> Vector:
        """Each job weighs less than the one after it. One that has run for a while is partly a long one."""
        earlier, there = self._submitted[topic].before(rows, _LATEST, _FRESH)
        now, weight = self._lives.submit[rows, None], there * _FADING ** np.arange(_LATEST)
        certain, fate = self._moment[earlier] < now, self._fate[earlier]
        ran = np.where(certain, 0, np.maximum(now - self._lives.start[earlier], 0))
        counts = np.column_stack([(weight * (certain & (fate == f))).sum(axis=1) for f in range(len(FATES))])
        progress = np.log1p(ran) / np.log1p(self._telling)
        counts[:, LONG] += (weight * progress * progress * progress).sum(axis=1)
        return counts
