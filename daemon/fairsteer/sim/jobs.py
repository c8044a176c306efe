"""Where each simulated job stands, and what has become of those that have left."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.jobtable import Indices, Mask
from fairsteer.sim.trace import Trace

UNSEEN, WAITING, RUNNING, UNFIT, DELAYED, GONE = range(6)
"""A job is `UNFIT` if the empty cluster could not hold it, and `DELAYED` just after a requeue."""
NOT_STARTED = -1


class Run(NamedTuple):
    """A run that has ended, or a wait that ended without one."""

    job: int
    eligible: int
    start: int | None
    end: int
    submit: int
    state: str
    blocked: bool = False
    """It waited for something other than free GPUs or a cap."""


class Jobs:
    """Columns with a place for each job. Only the engine writes to them."""

    def __init__(self, trace: Trace, unfit: Mask) -> None:
        self.trace, self.unfit = trace, unfit
        self.gpus, self.limit = trace.gpus, trace.limit
        self.association, self.associations = trace.association, trace.associations
        self.submit, self.eligible = trace.submit.copy(), trace.eligible.copy()
        """Of the present wait or run."""
        self.start = np.full(len(trace), NOT_STARTED, dtype=np.int64)
        self.restarts = np.zeros(len(trace), dtype=np.int64)
        self.left = trace.runtime.copy()
        """The true run time from the last checkpoint on. No scheduler or controller may look at it."""
        self.state = np.full(len(trace), UNSEEN, dtype=np.int8)
        self.arrived = 0
        """Jobs from this number on are yet to come."""
        self.log: list[Run] = []
        """In order of `end`. It only grows, so a reader can go on from where it stopped."""
        self._state = self.state.data
        self._oldest = 0

    @property
    def running(self) -> Indices:
        return self.standing(RUNNING)

    @property
    def waiting(self) -> Indices:
        """Without the jobs that can never fit, or that wait out the delay after a requeue."""
        return self.standing(WAITING)

    @property
    def alive(self) -> Indices:
        found: Indices = (self._window() != GONE).nonzero()[0]
        return found + self._oldest

    @property
    def has_queue(self) -> bool:
        """Whether a job that could start waits, or will after its requeue."""
        return bool(len(self.waiting) or len(self.standing(DELAYED)))

    def ended_before(self, moment: int) -> int:
        """How many entries of the log did."""
        return bisect_left(self.log, moment, key=lambda run: run.end)

    def standing(self, state: int) -> Indices:
        found: Indices = (self._window() == state).nonzero()[0]
        return found + self._oldest

    def _window(self) -> NDArray[np.int8]:
        while self._oldest < self.arrived and self._state[self._oldest] == GONE:
            self._oldest += 1
        return self.state[self._oldest : self.arrived]
