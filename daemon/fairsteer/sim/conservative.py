"""Backfill that makes reservations for several jobs, as Slurm's does."""

from heapq import heapify, heappop, heappush

from fairsteer.sim.backfill import Backfill
from fairsteer.sim.lanes import Lanes
from fairsteer.sim.limits import Limits
from fairsteer.sim.trace import NEVER, Trace


class _Outlook:
    """The GPUs that are sure to be free from each of some moments up to the next."""

    def __init__(self, now: int, free: int, deadlines: list[tuple[int, int, int]]) -> None:
        steps = {now: free}
        for deadline, _, gpus in deadlines:
            steps[deadline] = free = free + gpus
        self._moments, self._free = [*steps, NEVER], list(steps.values())

    def fits_now(self, gpus: int, seconds: int) -> bool:
        end, step = self._moments[0] + seconds, 0
        while self._moments[step] < end:
            if self._free[step] < gpus:
                return False
            step += 1
        return True

    def reserve(self, gpus: int, seconds: int) -> None:
        """As early as there is room."""
        moments, free, first, step = self._moments, self._free, 0, 0
        while moments[step] < (end := moments[first] + seconds):
            step += 1
            if free[step - 1] < gpus:
                first = step
        if moments[step] > end:
            moments.insert(step, end)
            free.insert(step, free[step - 1])
        free[first:step] = [left - gpus for left in free[first:step]]


class ConservativeBackfill(Backfill):
    """For one pool of GPUs. It starts nothing that EASY would not, so it plans only where EASY backfills."""

    def __init__(
        self, trace: Trace, lanes: Lanes, limits: Limits, depth: int | None, gpus: int, reservations: int
    ) -> None:
        super().__init__(trace, lanes, limits, depth, gpus)
        self._limit: list[int] = trace.limit.tolist()
        self._reservations = reservations

    def choose(self, now: int) -> int | None:
        easy = super().choose(now)
        if easy is None or not self.contested:
            return easy
        lanes, outlook, left = self._lanes, _Outlook(now, self.free, self._deadlines), self._reservations
        ahead = [(-rank, lane, 0) for lane, rank in enumerate(lanes.ranks().tolist()) if rank]
        heapify(ahead)
        while ahead:
            _, lane, depth = heappop(ahead)
            job = lanes.line(lane)[depth]
            gpus, limit = self._gpus[job], self._limit[job]
            if self._limits.binding(self._association[job], gpus) is not None:
                continue
            if outlook.fits_now(gpus, limit):
                return job if self._within_depth(job) else None
            if left:
                left -= 1
                outlook.reserve(gpus, limit)
                if depth + 1 < len(lanes.line(lane)):
                    heappush(ahead, (-lanes.rank(lanes.line(lane)[depth + 1]), lane, depth + 1))
        return None
