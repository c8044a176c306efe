"""Chooses the job to start next: by priority, with EASY backfill on time limits."""

from bisect import bisect_left, insort

import numpy as np

from fairsteer.model.jobtable import Mask
from fairsteer.sim.lanes import Lanes
from fairsteer.sim.limits import Limits
from fairsteer.sim.nodes import Placement, Shapes, place
from fairsteer.sim.trace import Integers, Trace


class Backfill:
    """For one pool of GPUs, which a cluster is when no job has a node count. It knows no run time."""

    def __init__(self, trace: Trace, lanes: Lanes, limits: Limits, depth: int | None, gpus: int) -> None:
        self.free = gpus
        self.contested = False
        """Whether a change in the order alone could let a job start."""
        self._lanes, self._limits, self._depth = lanes, limits, depth
        self._gpus: list[int] = trace.gpus.tolist()
        self._association: list[int] = trace.association.tolist()
        self._deadlines: list[tuple[int, int, int]] = []
        """When each running job reaches its limit, its number and its GPUs, in order."""

    def choose(self, now: int) -> int | None:
        """The first job within its limits if it fits, else the first that fits and cannot delay that one."""
        self.contested = False
        if self._lanes.narrowest > self.free:
            return None
        first, ranks = self._best(self._lanes.ranks())
        if first is None or self._fits(first):
            return first
        self.contested = True
        job = self._best(ranks * self._harmless(first, now))[0]
        return job if job is None or self._within_depth(job) else None

    def occupy(self, job: int, deadline: int) -> None:
        """For the job that was chosen last."""
        self.free -= self._gpus[job]
        insort(self._deadlines, (deadline, job, self._gpus[job]))

    def vacate(self, job: int, deadline: int) -> None:
        self.free += self._deadlines.pop(bisect_left(self._deadlines, (deadline, job)))[2]

    def _best(self, ranks: Integers) -> tuple[int | None, Integers]:
        """Also returns `ranks` without the lanes that were found to be at a limit."""
        lanes, limits = self._lanes, self._limits
        while ranks.item(lane := int(ranks.argmax())):
            job = lanes.head(lane)
            layer = limits.binding(self._association[job], self._gpus[job]) if limits.in_force else None
            if layer is None:
                return job, ranks
            ranks = ranks * limits.allow(layer, lanes.association, lanes.gpus)
        return None, ranks

    def _within_depth(self, job: int) -> bool:
        """Jobs at a limit do not count."""
        everyone, limits = self._lanes.everyone, self._limits
        if self._depth is None or everyone.taken <= self._depth + 1:
            return True
        ahead = everyone.ranks() > self._lanes.rank(job)
        if limits.in_force and np.count_nonzero(ahead) > self._depth:
            ahead = limits.allow_all(everyone.association[ahead], everyone.gpus[ahead])
        return bool(np.count_nonzero(ahead) <= self._depth)

    def _fits(self, job: int) -> bool:
        return self._gpus[job] <= self.free

    def _harmless(self, first: int, now: int) -> Mask:
        """The lanes that fit, and either end before `first` can start or take only GPUs that it leaves."""
        moment, spare = self._reservation(self._gpus[first], now)
        lanes = self._lanes
        harmless = lanes.gpus <= self.free
        if spare < self.free:
            harmless &= lanes.limit <= moment - now
            if spare >= lanes.narrowest:
                harmless |= lanes.gpus <= spare
        return harmless

    def _reservation(self, needed: int, now: int) -> tuple[int, int]:
        """When `needed` GPUs are sure to be free, and how many more will be free by then."""
        moment, free = now, self.free
        for deadline, _, gpus in self._deadlines:
            if free >= needed and deadline > moment:
                break
            moment, free = deadline, free + gpus
        return moment, free - needed


class NodeBackfill(Backfill):
    """A reservation for a job with a node count holds GPUs on certain nodes."""

    def __init__(
        self, trace: Trace, lanes: Lanes, limits: Limits, depth: int | None, free: Integers, shapes: Shapes
    ) -> None:
        super().__init__(trace, lanes, limits, depth, int(free.sum()))
        self.placements: dict[int, Placement] = {}
        self._free, self._shapes, self._nodes = free, shapes, shapes.nodes.tolist()
        self._fitting = shapes.fitting(free)
        self._reserved: tuple[int, Integers] | None = None
        """From when, and the GPUs on each node that a job may still hold then."""

    def occupy(self, job: int, deadline: int) -> None:
        super().occupy(job, deadline)
        moment, spare = self._reserved or (deadline, self._free)
        placement = self._place(job, spare if deadline > moment else self._free)
        assert placement is not None
        self.placements[job] = placement
        for node, gpus in placement:
            self._free[node] -= gpus
        self._fitting = self._shapes.fitting(self._free)

    def vacate(self, job: int, deadline: int) -> None:
        super().vacate(job, deadline)
        for node, gpus in self.placements.pop(job):
            self._free[node] += gpus
        self._fitting = self._shapes.fitting(self._free)

    def _place(self, job: int, room: Integers) -> Placement | None:
        return place(room, self._gpus[job], self._nodes[job])

    def _fits(self, job: int) -> bool:
        self._reserved = None
        return bool(self._fitting[self._shapes.of_job[job]])

    def _harmless(self, first: int, now: int) -> Mask:
        lanes = self._lanes
        fits: Mask = self._fitting[lanes.shape]
        if not self._nodes[first]:
            return fits & super()._harmless(first, now)
        moment, spare = self._reserved = self._reserve_nodes(self._gpus[first], self._nodes[first], now)
        return np.where(lanes.limit <= moment - now, fits, self._shapes.fitting(spare)[lanes.shape])

    def _reserve_nodes(self, needed: int, nodes: int, now: int) -> tuple[int, Integers]:
        each, with_more = divmod(needed, nodes)
        lacking = nodes - int(np.count_nonzero(self._free >= each))
        lacking_more = with_more - int(np.count_nonzero(self._free > each))
        moment, later = now, self._free.copy()
        free = later.data
        for deadline, job, _ in self._deadlines:
            if lacking <= 0 and lacking_more <= 0 and deadline > moment:
                break
            moment = deadline
            for node, gpus in self.placements[job]:
                before = free[node]
                free[node] = before + gpus
                lacking -= before < each <= before + gpus
                lacking_more -= before <= each < before + gpus
        for node, gpus in place(later, needed, nodes) or ():
            free[node] -= gpus
        return moment, np.minimum(later, self._free)
