"""Replays a trace on one flat pool of GPUs, from event to event, with EASY backfill."""

import heapq
import math
from bisect import bisect_left, insort
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fairsteer.model.jobs import Job
from fairsteer.model.shares import Vector
from fairsteer.sim.accounts import Accounts
from fairsteer.sim.priority import Multifactor

UNLIMITED = 365 * 86_400
"""How long backfill expects a job without a time limit to run."""


class Engine:
    """Jobs go by their place in the trace, which is in order of eligibility.

    The queue is an array of these numbers, so a scheduling pass is a few vector steps however long it is.
    """

    def __init__(
        self, trace: Sequence[Job], gpus: int, accounts: Accounts, start: int, patience: float | None
    ) -> None:
        self.now = start
        self.capacity = self._free = gpus
        self.records = [job._replace(runtime=None) for job in trace]
        """What accounting knows of each job, apart from the time that a running job has run."""
        self.arrived = 0
        self.waiting: NDArray[np.intp] = np.empty(0, dtype=np.intp)
        self.running: dict[int, int] = {}
        """The start of each running job."""
        self.ended: list[int] = []
        self.end_times: list[int] = []
        self.site_factor = np.zeros(len(trace))
        self.runtime = [round(job.runtime or 0) for job in trace]
        self._accounts = accounts
        self._order = Multifactor()
        self._patience = math.inf if patience is None else math.floor(patience)
        self._arrivals = [*(job.eligible or 0 for job in trace), math.inf]
        self._eligible = np.array(self._arrivals[:-1], dtype=np.float64)
        self._gpus = np.ceil([job.size.gpus for job in trace])
        self._limit = np.ceil([job.timelimit or UNLIMITED for job in trace])
        self._account = np.array([accounts.number[job.account] for job in trace], dtype=np.intp)
        self._finishes: list[tuple[int, int]] = []
        self._deadlines: list[tuple[float, int, int]] = []
        """When each running job reaches its limit, its number and its GPUs: all that backfill may know."""

    def advance(self, to: int) -> None:
        """Handles every event up to and including `to`."""
        while (moment := self._next_event()) <= to:
            self.now = int(moment)
            while self._finishes and self._finishes[0][0] <= moment:
                self._finish(heapq.heappop(self._finishes)[1])
            self._admit()
            self.schedule()
            if self._give_up():
                self.schedule()
        self.now = to

    def priorities(self) -> Vector:
        """Of the waiting jobs."""
        jobs = self.waiting
        factor = self._accounts.factor[self._account[jobs]]
        return self._order.priorities(self.site_factor[jobs], factor, self.now - self._eligible[jobs])

    def capped(self) -> NDArray[np.bool_]:
        """Which waiting jobs would take an account past a cap."""
        return self._gpus[self.waiting] > self._accounts.room()[self._account[self.waiting]]

    def schedule(self) -> None:
        """Starts jobs in order. The first that does not fit gets a reservation that no other may delay."""
        if not self._free or not self.waiting.size:
            return
        gpus = self._gpus[self.waiting]
        if gpus.min() > self._free:
            return
        rank = self.priorities()
        rank[gpus > self.capacity] = -np.inf
        started: list[int] = []
        while (place := self._best(rank)) is not None and gpus[place] <= self._free:
            started.append(self._take(place, rank))
        if place is not None:
            started += self._backfill(int(gpus[place]), gpus, rank)
        if started:
            stays = np.ones(len(rank), dtype=np.bool_)
            stays[started] = False
            self.waiting = self.waiting[stays]

    def _backfill(self, needed: int, gpus: Vector, rank: Vector) -> list[int]:
        """Starts jobs that end before `needed` GPUs come free, or that use only GPUs to spare then."""
        moment, spare = self._reservation(needed)
        lasting = np.where(self._limit[self.waiting] > moment - self.now, gpus, 0.0)
        started = []
        while self._free:
            rank[(gpus > self._free) | (lasting > spare)] = -np.inf
            if (place := self._best(rank)) is None:
                break
            spare -= int(lasting[place])
            started.append(self._take(place, rank))
        return started

    def _reservation(self, needed: int) -> tuple[float, int]:
        """When `needed` GPUs are sure to be free, and how many more will be free by then."""
        moment, free = float(self.now), self._free
        for deadline, _, gpus in self._deadlines:
            if free >= needed and deadline > moment:
                break
            moment, free = deadline, free + gpus
        return moment, free - needed

    def _best(self, rank: Vector) -> int | None:
        if self._accounts.has_caps:
            rank[self.capped()] = -np.inf
        place = int(rank.argmax())
        return place if rank[place] > -np.inf else None

    def _take(self, place: int, rank: Vector) -> int:
        rank[place] = -np.inf
        self._start(int(self.waiting[place]))
        return place

    def _next_event(self) -> float:
        finish = self._finishes[0][0] if self._finishes else math.inf
        return min(self._arrivals[self.arrived], finish, self._next_giving_up())

    def _next_giving_up(self) -> float:
        return self._arrivals[self.waiting[0]] + self._patience if self.waiting.size else math.inf

    def _admit(self) -> None:
        queued = []
        while self._arrivals[self.arrived] <= self.now:
            if self._gpus[self.arrived]:
                queued.append(self.arrived)
            else:
                self._start(self.arrived)
            self.arrived += 1
        if queued:
            self.waiting = np.concatenate((self.waiting, queued))

    def _give_up(self) -> bool:
        before = self.waiting.size
        while self._next_giving_up() <= self.now:
            self._close(int(self.waiting[0]), "CANCELLED", 0)
            self.waiting = self.waiting[1:]
        return self.waiting.size < before

    def _start(self, job: int) -> None:
        gpus, limit = int(self._gpus[job]), int(self._limit[job])
        self._free -= gpus
        self._accounts.in_use[self._account[job]] += gpus
        self.running[job] = self.now
        self.records[job] = self.records[job]._replace(start=self.now, state="RUNNING")
        heapq.heappush(self._finishes, (self.now + min(self.runtime[job], limit), job))
        insort(self._deadlines, (self.now + limit, job, gpus))

    def _finish(self, job: int) -> None:
        start, limit = self.running.pop(job), int(self._limit[job])
        _, _, gpus = self._deadlines.pop(bisect_left(self._deadlines, (start + limit, job)))
        self._free += gpus
        self._accounts.in_use[self._account[job]] -= gpus
        self._close(job, "TIMEOUT" if self.runtime[job] > limit else "COMPLETED", self.now - start)

    def _close(self, job: int, state: str, elapsed: int) -> None:
        self.records[job] = self.records[job]._replace(end=self.now, state=state, elapsed=float(elapsed))
        self.ended.append(job)
        self.end_times.append(self.now)
