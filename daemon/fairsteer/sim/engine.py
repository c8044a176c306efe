"""Runs a trace from event to event."""

from collections import deque
from collections.abc import Mapping
from heapq import heappop, heappush

import numpy as np

from fairsteer.errors import InputError
from fairsteer.model.cluster import AccountTree
from fairsteer.model.jobtable import Indices, Mask
from fairsteer.model.knobs import Field, Kind, Knob, Value
from fairsteer.model.times import HOUR
from fairsteer.sim.accounts import Accounts
from fairsteer.sim.backfill import Backfill, NodeBackfill
from fairsteer.sim.conservative import ConservativeBackfill
from fairsteer.sim.jobs import DELAYED, GONE, NOT_STARTED, RUNNING, UNFIT, UNSEEN, WAITING, Jobs, Run
from fairsteer.sim.knobs import Knobs
from fairsteer.sim.lanes import Lanes
from fairsteer.sim.limits import USER_LAYER, Limits
from fairsteer.sim.nodes import Shapes
from fairsteer.sim.priority import Multifactor
from fairsteer.sim.site import Calendar, Site
from fairsteer.sim.trace import NEVER, Integers, Trace

FINISH, _CANCEL, _RETURN = range(3)
_MOST_SITE_FACTOR = 2_147_483_645


class Engine(Jobs):
    """Within one moment: priorities are calculated, jobs end, are cancelled, come, start, and give up."""

    def __init__(
        self,
        trace: Trace,
        free: Integers,
        tree: AccountTree,
        site: Site,
        calendar: Calendar | None,
        start: int,
        patience: int | None,
    ) -> None:
        """`free` has the GPUs of each node."""
        shapes = Shapes(trace)
        super().__init__(trace, ~shapes.fitting(free)[shapes.of_job])
        self.now, self.capacity, self.site = start, int(free.sum()), site
        self.requeues, self.lost_hours = 0, 0.0
        self.accounts = Accounts(tree, trace.associations, site)
        self.limits = Limits(self.accounts, site)
        self._multifactor = Multifactor(self.accounts, site, start)
        self._fair_tree = self._multifactor.fair_tree
        self._knobs = Knobs(self.accounts, self._multifactor, self.limits)
        self.values: Mapping[Knob, Value] = self._knobs.values
        """What is set on every knob but those of jobs. It is always up to date."""
        self._lanes = Lanes(trace, shapes.of_job, self._multifactor)
        self.site_factor = self._lanes.site_factor
        self.backfill = self._backfill_for(free, shapes)
        self._gpus, self._limit, self._association, self._unfit, self._cancelled = (
            column.tolist()
            for column in (self.gpus, self.limit, self.association, self.unfit, trace.cancelled)
        )
        self._submit, self._eligible = self.submit.data, self.eligible.data
        self._start, self._left = self.start.data, self.left.data
        self._arrivals: list[int] = [*trace.eligible.tolist(), NEVER]
        self._events = [(NEVER, FINISH, 0, 0)]
        """A heap of moment, kind, job and, for a finish, the start of its run."""
        self._patience = patience
        self._impatient: deque[tuple[int, int]] = deque()
        """When each job would give up, in order. Some have started since."""
        self._due = False
        self._calendar, self._turn = calendar, NEVER
        """`_turn` is the first calculation of the next period."""
        self._shares: Mapping[str, int] = {}
        if calendar:
            self._begin_period(start)
        self._calculate()

    def advance(self, to: int) -> None:
        """Handles every event up to and including `to`, after a pass for what has been written."""
        self._run(to)
        self.now = to
        if to >= self._next_tick:
            self._calculate()

    @property
    def next_arrival(self) -> int:
        return self._arrivals[self.arrived]

    def finish(self) -> None:
        """Runs until nothing more can happen. Jobs that would wait for ever are cancelled then."""
        self._run(NEVER - 1)
        for job in self.alive.tolist():
            self._leave(job, "CANCELLED")

    def set(self, knob: Knob, value: Value) -> bool:
        """For any knob but a job's. Returns whether it was taken.

        As in Slurm, jobs that already wait feel a new priority at the next calculation, which may be now.
        """
        self._due = True
        taken = self._knobs.set(knob, value)
        if self.now == self._multifactor.tick:
            self._multifactor.catch_up()
        return taken

    def set_site_factor(self, job: int, value: int) -> bool:
        """Returns whether it was taken, which it is only for a job in the queue that does not run."""
        if self._state[job] in (UNSEEN, RUNNING, GONE) or abs(value) > _MOST_SITE_FACTOR:
            return False
        if self._state[job] == WAITING:
            self._lanes.set_site_factor(job, value)
        else:
            self._lanes.extra[job] = value
        self.site_factor[job], self._due = value, True
        return True

    def requeue(self, job: int) -> bool:
        """Returns whether the job was running. It keeps the work up to its last checkpoint."""
        if self._state[job] != RUNNING:
            return False
        saved, lost = self._progress(job)
        self._leave(job, "REQUEUED")
        self._left[job] -= saved
        self.lost_hours += lost * self._gpus[job] / HOUR
        self.requeues += 1
        self.restarts[job] += 1
        # Records are told apart by their submit times, so Slurm never gives a job the same one twice.
        self._submit[job] = max(self.now, self._submit[job] + 1)
        self._eligible[job] = self.now + self.site.requeue_delay
        self._state[job], self._due = DELAYED, True
        heappush(self._events, (self._eligible[job], _RETURN, job, 0))
        return True

    def priorities(self, jobs: Indices) -> Integers:
        factors = np.array([self._lanes.extra[job] for job in jobs.tolist()], dtype=np.float64)
        return self._multifactor.of_jobs(self.association[jobs], factors, self.eligible[jobs].astype(float))

    def at_site_limit(self, jobs: Indices) -> Mask:
        """Which of these waiting jobs the site's limit for each user holds back."""
        return ~self.limits.allow(USER_LAYER, self.association[jobs], self.gpus[jobs])

    def _progress(self, job: int) -> tuple[int, int]:
        """The work that a running job has saved, and the seconds that it has run since."""
        ran, interval = self.now - self._start[job], self.site.checkpoint
        lost = ran % interval if interval else ran
        return ran - lost, lost

    def _backfill_for(self, free: Integers, shapes: Shapes) -> Backfill:
        parts, reservations = (self.trace, self._lanes, self.limits, self.site.depth), self.site.reservations
        if reservations == 1:
            return (
                NodeBackfill(*parts, free, shapes) if shapes.nodes.any() else Backfill(*parts, self.capacity)
            )
        if shapes.nodes.any():
            raise InputError(f"backfill with {reservations} reservations cannot follow node counts: give 1")
        return ConservativeBackfill(*parts, self.capacity, reservations)

    def _run(self, to: int) -> None:
        if self._due:
            self._due = False
            self._schedule()
        events, arrivals, backfill = self._events, self._arrivals, self.backfill
        giving_up = self._next_giving_up()
        while True:
            tick = self._next_tick if backfill.contested else NEVER
            now = min(events[0][0], arrivals[self.arrived], giving_up, tick)
            if now > to:
                return
            self.now = now
            if now >= self._next_tick:
                self._calculate()
            while events[0][0] == now:
                self._handle(*heappop(events)[1:])
            while arrivals[self.arrived] == now:
                self._arrive()
            self._schedule()
            giving_up = self._next_giving_up()
            # A job of no length that has just started must first end, and give the others their last chance.
            if giving_up == now and events[0][0] > now:
                while (giving_up := self._next_giving_up()) == now:
                    self._leave(self._impatient[0][1], "CANCELLED")
                self._schedule()
                giving_up = self._next_giving_up()

    def _calculate(self) -> None:
        """Catches up with the calculations that were due, and with the periods that began before them."""
        step = self.site.calc_period
        tick = self.now - self.now % step
        while self._turn <= tick:
            self._begin_period(self._turn)
        self._multifactor.calculate(tick)
        self._lanes.end_head_starts()
        self._next_tick = tick + step

    def _begin_period(self, moment: int) -> None:
        assert self._calendar
        period, step = self._calendar(moment), self.site.calc_period
        for account, share in period.shares.items():
            if share != self._shares.get(account):
                self._knobs.set(Knob(Kind.ACCOUNT, account, Field.FAIRSHARE), share)
        self._multifactor.calculate(moment - moment % step)
        if period.reset:
            self._fair_tree.reset()
        self._shares, self._turn = period.shares, -(-max(period.end, moment + 1) // step) * step

    def _handle(self, kind: int, job: int, start: int) -> None:
        state = self._state[job]
        if kind == FINISH:
            if state == RUNNING and self._start[job] == start:
                self._leave(job, "TIMEOUT" if self._left[job] > self._limit[job] else "COMPLETED")
        elif state not in (GONE, RUNNING):
            if kind == _CANCEL:
                self._leave(job, "CANCELLED")
            else:
                self._admit(job)

    def _arrive(self) -> None:
        job = self.arrived
        self.arrived += 1
        if (cancelled := self._cancelled[job]) == self.now:
            self._leave(job, "CANCELLED")
            return
        if cancelled != NEVER:
            heappush(self._events, (cancelled, _CANCEL, job, 0))
        self._admit(job)

    def _admit(self, job: int) -> None:
        if not self._gpus[job]:
            self._begin(job)
            return
        if self._unfit[job]:
            self._state[job] = UNFIT
        else:
            self._state[job] = WAITING
            self._lanes.add(job, self.now)
        if self._patience is not None:
            self._impatient.append((self.now, job))

    def _next_giving_up(self) -> int:
        impatient = self._impatient
        while impatient:
            since, job = impatient[0]
            if self._state[job] in (WAITING, UNFIT) and self._eligible[job] == since:
                return since + (self._patience or 0)
            impatient.popleft()
        return NEVER

    def _schedule(self) -> None:
        backfill, now = self.backfill, self.now
        while (job := backfill.choose(now)) is not None:
            self._lanes.remove(job)
            backfill.occupy(job, now + self._limit[job])
            self._hold(job, self._gpus[job])
            self._begin(job)

    def _begin(self, job: int) -> None:
        self._state[job], self._start[job] = RUNNING, self.now
        heappush(self._events, (self.now + min(self._left[job], self._limit[job]), FINISH, job, self.now))

    def _hold(self, job: int, gpus: int) -> None:
        association = self._association[job]
        self.limits.hold(association, gpus)
        self._fair_tree.hold(association, gpus, self.now)

    def _leave(self, job: int, outcome: str) -> None:
        state, start = self._state[job], None
        blocked = state == UNFIT
        if state == RUNNING:
            start, self._start[job] = self._start[job], NOT_STARTED
            if gpus := self._gpus[job]:
                self.backfill.vacate(job, start + self._limit[job])
                self._hold(job, -gpus)
        elif state == WAITING:
            self._lanes.remove(job)
            blocked = self.limits.binding(self._association[job], self._gpus[job]) == USER_LAYER
        self._state[job], eligible = GONE, min(self._eligible[job], self.now)
        self.log.append(Run(job, eligible, start, self.now, self._submit[job], outcome, blocked))
