"""What the daemon would know of a simulated cluster, kept up to date without a store.

It reads only what a queue and accounting show: sizes, limits, and times that have passed. A test holds it
to the daemon's own way, through snapshots and the store.
"""

import numpy as np
import pyarrow as pa

from fairsteer.control.habits import BY_SHAPE, KEYS, Habits, shapes
from fairsteer.control.meter import Meter
from fairsteer.control.pressure import Memory, Pressure, Recent, Running, Waiting, pressure
from fairsteer.control.runs import limits_of
from fairsteer.control.tally import LOOKBACK
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import Vector, vector
from fairsteer.model.times import HOUR, Span
from fairsteer.policy.matching import Matcher
from fairsteer.sim.engine import Engine
from fairsteer.sim.jobs import NOT_STARTED, Run


class Ledger:
    """Of one period."""

    def __init__(self, engine: Engine, meter: Meter, matcher: Matcher, span: Span) -> None:
        self._engine, self._domains, self._span = engine, matcher.domains, span
        jobs = engine.trace.table
        self._width, self._limit = meter.amounts(jobs), limits_of(jobs)
        of_association = [matcher.index(association.account) for association in engine.associations]
        self._domain = np.array(of_association, dtype=np.intp)[engine.association]
        shape = shapes(self._width, self._limit)
        kinds = grouped(pa.table([jobs.arrow["user"], jobs.arrow["account"], shape], KEYS), *KEYS)
        self._kind, self._habits = kinds.of_row, Habits(kinds.keys, BY_SHAPE)
        self._all_count = bool((self._width > 0).all())
        self._ended, self._seconds = np.zeros((2, len(kinds)))
        self._settled = np.zeros(len(self._domains) + 1)
        """Of runs that have ended, in GPU-seconds."""
        self._read = engine.ended_before(span.start - LOOKBACK)

    def observe(self, memory: Memory, run_times: Vector | None = None) -> tuple[list[float], Pressure]:
        """The hours delivered so far, with `unassigned` last, and the pressure.

        `run_times` go by job number.
        """
        engine, now = self._engine, self._engine.now
        gone = [run for run in self._catch_up() if run.end >= memory.seen_from and _was_demand(run)]
        running, waiting = self._counting(engine.running), self._counting(engine.waiting)
        typical = self._habits.typical(self._ended, self._seconds)
        domain, width, limit = self._domain, self._width, self._limit
        start, eligible = vector(engine.start[running]), vector(engine.eligible[waiting])
        held = Running(domain[running], width[running], limit[running], typical[self._kind[running]], start)
        held = held if run_times is None else held._replace(run_times=run_times[running])
        asked = Waiting(domain[waiting], width[waiting], limit[waiting], eligible)

        begun, come = running[start >= memory.seen_from], waiting[eligible > memory.seen_from]
        jobs = np.concatenate([np.array([run.job for run in gone], dtype=np.intp), begun, come])
        since, left_queue = vector(engine.eligible[jobs]), vector(engine.start[jobs])
        left_queue[left_queue == NOT_STARTED] = np.inf
        since[: len(gone)] = [run.eligible for run in gone]
        left_queue[: len(gone)] = [run.end if run.start is None else run.start for run in gone]
        recent = Recent(domain[jobs], width[jobs], limit[jobs], typical[self._kind[jobs]], since, left_queue)

        so_far = held.width * (now - np.maximum(start, self._span.start))
        hours = (self._settled + np.bincount(held.domain, so_far, len(self._settled))) / HOUR
        load = pressure(self._domains, (held, asked, recent), now, self._span.end - now, memory)
        return hours.tolist(), load

    def within_reach(self, capacity: float, recalls: int) -> Indices:
        """The running jobs, and the waiting ones down to the last that this many recalls could make room for.

        Leaving out the rest makes loans far quicker to replay. With partitions or limits, any may matter.
        """
        engine = self._engine
        if len(engine.accounts.partitions) > 1 or engine.limits.in_force:
            return engine.alive
        running, waiting = engine.running, engine.waiting
        held, priorities = np.sort(self._width[running]), engine.priorities(waiting)
        order = np.argsort(-priorities)
        last = np.searchsorted(
            self._width[waiting[order]].cumsum(), capacity - held[:-recalls].sum(), "right"
        )
        head = waiting[priorities >= priorities[order[last]]] if last < len(order) else waiting
        return np.sort(np.concatenate([running, head]))

    def _counting(self, jobs: Indices) -> Indices:
        return jobs if self._all_count else jobs[self._width[jobs] > 0]

    def _catch_up(self) -> list[Run]:
        runs = self._engine.log[self._read :]
        self._read += len(runs)
        for job, _, start, end, *_ in runs:
            if start is not None and (width := self._width.item(job)):
                kind = self._kind.item(job)
                self._ended[kind] += 1
                self._seconds[kind] += end - start
                self._settled[self._domain.item(job)] += width * max(end - max(start, self._span.start), 0)
        return runs


def _was_demand(run: Run) -> bool:
    return run.start is not None or not (run.blocked or run.end <= run.eligible + HOUR)
