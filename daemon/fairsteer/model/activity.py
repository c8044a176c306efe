"""How many jobs came and went on each day, which shows where records are missing."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

import numpy as np

from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import DAY, Span

_LONG_SILENCE = 3
_BUSY_DAY = 100


@dataclass
class Activity:
    """By the moment at which the day starts in UTC."""

    submitted: Counter[int] = field(default_factory=Counter)
    ended: Counter[int] = field(default_factory=Counter)

    def add(self, jobs: JobTable, sign: int = 1) -> None:
        for counts, name in ((self.submitted, "submit"), (self.ended, "end")):
            moments = jobs.numbers(name, 0).astype(np.int64)
            days, numbers = np.unique(moments[moments > 0] // DAY * DAY, return_counts=True)
            counts.update(dict(zip(days.tolist(), (sign * numbers).tolist(), strict=True)))

    def gaps(self) -> list[Span]:
        """Whole days on which nothing was submitted or ended: three in a row, or one on a busy cluster.

        A dump also holds long jobs that came well before its start or went well after its end, so the
        silence before the first end and after the last submission is no gap.
        """
        submitted, ended = +self.submitted, +self.ended
        if not submitted or not ended:
            return []
        first, last = min(ended), max(submitted)
        days = sorted(day for day in submitted | ended if first <= day <= last)
        least = 1 if days and median(submitted[day] for day in days) >= _BUSY_DAY else _LONG_SILENCE
        return [Span(one + DAY, next_) for one, next_ in pairwise(days) if next_ - one > least * DAY]
