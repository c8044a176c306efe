"""What an owner's earlier jobs say of a job: the per-user fallback, and the features of the trees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.advisers.runtime import curves
from fairsteer.advisers.runtime.history import Asks, History
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import DAY, HOUR, MINUTE


class _View(NamedTuple):
    """Some of the owner's latest jobs."""

    group: str
    event: str
    jobs: int
    fading: float
    """What a job weighs against the one after it."""
    doubt: float
    """How many jobs the view before it is worth."""
    after: float = 0.0


_FALLBACK = (
    _View("user", "start", 96, 0.98, 4.0),
    _View("user", "start", 32, 0.92, 4.0, after=HOUR),
    _View("kind", "start", 192, 0.995, 5.0),
    _View("kind", "start", 32, 0.85, 4.0),
    _View("user", "start", 8, 0.6, 8.0),
)
"""From the broadest to the closest. They go by start, since the jobs that end first are the short ones."""
_MORE = (_View("user", "stop", 8, 0.6, 1.0), _View("kind", "stop", 16, 0.8, 1.0))
_BLUR = 0.15
_LAST = 3
_BY_LIMIT = 0.7
"""The say of a job's time limit, against that of the site's jobs, before the owner's are heard."""


def site_hazards(history: History, now: int) -> Vector:
    """Of all the jobs that had started by `now`."""
    job = np.flatnonzero(history.start < now)
    ran, ended = history.seen(job, now)
    ends, lived = curves.counts(
        curves.place(ran)[None], (ended & history.whole[job])[None], np.ones((1, len(job)))
    )
    return vector(
        (curves.blurred(ends, _BLUR)[0] + curves.UNINFORMED) / (curves.blurred(lived, _BLUR)[0] + 1)
    )


class Evidence:
    """For some asks. `hazards` is the fallback's answer."""

    def __init__(self, history: History, asks: Asks, site: Vector) -> None:
        self._history, self._asks = history, asks
        self.ran = history.seen(*asks)[0]
        self._counts = [self._count(view) for view in _FALLBACK]
        limit = history.limit[asks.job]
        self.hazards = site + _BY_LIMIT * np.isfinite(limit)[:, None] * (curves.within(limit) - site)
        for view, (ends, lived) in zip(_FALLBACK, self._counts, strict=True):
            ends, lived = curves.blurred(ends, _BLUR), curves.blurred(lived, _BLUR)
            self.hazards = (ends + view.doubt * self.hazards) / (lived + view.doubt)

    def _count(self, view: _View) -> tuple[Vector, Vector]:
        history, asks = self._history, self._asks
        job, filled = history.order(view.group, view.event, view.after).latest(asks, view.jobs)
        ran, ended = history.seen(job, asks.moment[:, None])
        weight = filled * view.fading ** np.arange(view.jobs)
        ends, lived = curves.counts(curves.place(ran), ended & history.whole[job], weight)
        counted = np.arange(curves.STEPS) > (curves.place(view.after) if view.after else -1)
        return ends * counted, lived * counted

    def rows(self, ask: Indices, step: Indices) -> NDArray[np.float32]:
        """The features of each of these pairs."""
        history, expected = self._history, self.hazards[ask, step]
        by_step = [step, np.log(expected)]
        for ends, lived in (*self._counts, *map(self._count, _MORE)):
            by_step += [(ends[ask, step] + 0.3) / (lived[ask, step] * expected + 0.3), lived[ask, step]]
        limit = history.limit[self._asks.job]
        marks = [curves.place(self.ran), np.where(np.isfinite(limit), curves.place(limit), np.nan)]
        facts = [marks[0], *history.requests[self._asks.job].T, *self._pace()]
        for group in ("user", "kind"):
            for event in ("stop", "start"):
                more_marks, more_facts = self._last(group, event)
                marks, facts = marks + more_marks, facts + more_facts
        parts = (
            np.stack(by_step, axis=1),
            np.stack(marks, axis=1)[ask] - step[:, None],
            np.stack(facts, axis=1)[ask],
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _last(self, group: str, event: str) -> tuple[list[Vector], list[Vector]]:
        """How long the very latest jobs ran; and how they fared, and how long ago that was."""
        history, (_, moment) = self._history, self._asks
        job, filled = history.order(group, event).latest(self._asks, _LAST)
        ran, ended = history.seen(job, moment[:, None])
        places = np.where(filled, curves.place(ran), np.nan)
        fate = np.where(filled, ended * np.where(history.completed[job], 1.0, -1.0), np.nan)
        ago = np.where(filled[:, 0], moment - getattr(history, event)[job[:, 0]], np.nan)
        return list(places.T[: _LAST if event == "stop" else 1]), [fate[:, 0], fate.sum(axis=1), ago]

    def _pace(self) -> list[Vector]:
        """How its owner was submitting before it, and how many of the owner's jobs run."""
        history, (job, moment) = self._history, self._asks
        submit, came = history.submit[job], history.order("user", "submit")
        recent = [came.before(job, submit) - came.before(job, submit - span) for span in (MINUTE, HOUR, DAY)]
        previous, filled = came.latest(Asks(job, submit), 1)
        gap = np.where(filled, submit[:, None] - history.submit[previous], np.nan)[:, 0]
        started, ended = (history.order("user", event) for event in ("start", "stop"))
        lately = [order.before(job, moment) - order.before(job, moment - HOUR) for order in (started, ended)]
        return [*map(vector, (*recent, *lately)), gap, submit % DAY]
