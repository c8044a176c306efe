"""The engine on nodes of several kinds. The queue and backfill are the same; only nodes and pace differ."""

from collections.abc import Callable
from heapq import heappush
from typing import Any

from fairsteer.errors import InputError
from fairsteer.sim.backfill import Backfill, NodeBackfill
from fairsteer.sim.engine import FINISH, Engine
from fairsteer.sim.floor import Floor
from fairsteer.sim.jobs import RUNNING
from fairsteer.sim.nodes import Placement, Shapes
from fairsteer.sim.trace import Integers


class _OnFloor(NodeBackfill):
    def __init__(self, floor: Floor, now: Callable[[], int], *parts: Any) -> None:
        super().__init__(*parts)
        self._floor, self._now = floor, now

    def _place(self, job: int, room: Integers) -> Placement | None:
        placement = self._floor.choose(job, room, self._nodes[job], self._now())
        assert placement is not None
        self._floor.begin(job, placement, self._now())
        return placement


class MixedEngine(Engine):
    """As in Slurm, a job holds its nodes while they power up, and its time limit runs from then on."""

    def __init__(self, floor: Floor, *parts: Any) -> None:
        self.floor = floor
        super().__init__(*parts)

    def _backfill_for(self, free: Integers, shapes: Shapes) -> Backfill:
        if self.site.reservations > 1:
            raise InputError(
                f"backfill with {self.site.reservations} reservations cannot follow nodes: give 1"
            )
        parts = (self.trace, self._lanes, self.limits, self.site.depth, free, shapes)
        return _OnFloor(self.floor, lambda: self.now, *parts)

    def _begin(self, job: int) -> None:
        if not self._gpus[job]:
            super()._begin(job)
            return
        self._state[job], self._start[job] = RUNNING, self.now
        seconds = min(self.floor.seconds_for(job, self._left[job]), self._limit[job])
        heappush(self._events, (self.floor.pace(job)[0] + seconds, FINISH, job, self.now))

    def _progress(self, job: int) -> tuple[int, int]:
        if not self._gpus[job]:
            return super()._progress(job)
        (working, slowness), interval = self.floor.pace(job), self.site.checkpoint
        ran = max(self.now - working, 0)
        lost = ran % interval if interval else ran
        return min(int((ran - lost) / slowness), self._left[job]), lost

    def _leave(self, job: int, outcome: str) -> None:
        if self._state[job] == RUNNING and self._gpus[job]:
            if outcome in ("COMPLETED", "TIMEOUT"):
                too_long = self.floor.seconds_for(job, self._left[job]) > self._limit[job]
                outcome = "TIMEOUT" if too_long else "COMPLETED"
            self.floor.end(job, self.now, finished=outcome != "REQUEUED")
        super()._leave(job, outcome)
