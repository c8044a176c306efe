"""How long a job is likely to run, judged from its owner's past jobs. Time limits overstate it."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from fairsteer.control.runs import Runs
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.times import DAY, HOUR, Span

LOOKBACK = 7 * DAY
"""How long before a period's start a finished job still tells of its owner's habits."""


class Habits:
    def __init__(self, runs: Runs, span: Span) -> None:
        last = min(span.end, runs.as_of.moment)
        ended = runs.started & (runs.gone >= span.start - LOOKBACK) & (runs.gone <= last)
        samples: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for index in np.flatnonzero(ended & (runs.amount > 0) & ~runs.runaway).tolist():
            job = runs.jobs[index]
            if job.state != RESERVATION:
                samples[job.user, job.account].append(job.elapsed)
        for (user, _), times in list(samples.items()):
            samples[user,].extend(times)
            samples[()].extend(times)
        self._mean = {owner: fmean(times) for owner, times in samples.items()}

    def runtime(self, user: str, account: str, limit: float | None) -> float:
        """The mean of the user's jobs in that account, else of the user's, else of everybody's."""
        for owner in ((user, account), (user,), ()):
            if owner in self._mean:
                return min(self._mean[owner], limit or np.inf)
        return limit or HOUR

    def remainder(self, user: str, account: str, limit: float | None, elapsed: float) -> float:
        """Run times have a long tail, so a job that has outlived the mean is given half as long again."""
        left = max(self.runtime(user, account, limit) - elapsed, elapsed / 2)
        return max(0.0, min(left, (limit or np.inf) - elapsed))
