"""The paper's model as an event loop. Every method, learned or not, is run by this one engine."""

import heapq
import math
from bisect import insort
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Protocol

import numpy as np

from fairsteer.advisers.workflow.floor import Floor, Flow, Host, Run, Slot
from fairsteer.advisers.workflow.luck import draw_paces
from fairsteer.advisers.workflow.offer import Offer, Option
from fairsteer.advisers.workflow.platform import HostType, SlotType
from fairsteer.advisers.workflow.scenario import Episode, HostRecord, RunRecord, Schedule, SlotRecord
from fairsteer.advisers.workflow.timing import ORDERS


class Method(Protocol):
    @property
    def order(self) -> str:
        """Which of `ORDERS` ranks a workflow's ready tasks."""

    def choose(self, offer: Offer) -> Option | None:
        """None waits, until a task of the workflow ends, a slot falls empty or `longest_wait` is up."""


def simulate(episode: Episode, method: Method) -> Schedule:
    engine = Engine(episode, method.order)
    while offer := engine.advance():
        engine.take(offer, method.choose(offer))
    return engine.schedule()


class Engine:
    def __init__(self, episode: Episode, order: str) -> None:
        self.floor = Floor(episode.platform, episode.noise)
        self.flows = [Flow.of(at, each, episode.arrivals[at]) for at, each in enumerate(episode.requests)]
        self.pledged = 0.0
        """Joules spent, and expected for the tasks that have a slot."""
        rng = np.random.default_rng(episode.seed)
        self._paces = [draw_paces(rng, episode.noise, len(request.work)) for request in episode.requests]
        self._order = ORDERS[order]
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._ties, self._host_ids, self._slot_ids, self._run_ids = count(), count(), count(), count()
        self._hosts: dict[int, HostRecord] = {}
        self._slots: dict[int, SlotRecord] = {}
        self._runs: dict[int, RunRecord] = {}
        self._met = 0
        self._joules = self._busy = self._lived = 0.0
        for flow in self.flows:
            self._at(flow.arrival, partial(self._arrive, flow))

    def advance(self) -> Offer | None:
        """Lets time pass until there is something to decide. None once everything has ended."""
        floor, events = self.floor, self._events
        while True:
            for flow in floor.flows:
                if flow.ready and flow.held_until <= floor.now:
                    self._project(flow, flow.ready[0][1], floor.now)
                    return Offer(floor, flow)
            if not events:
                return None
            floor.now = events[0][0]
            while events and events[0][0] <= floor.now:
                heapq.heappop(events)[2]()

    def take(self, offer: Offer, option: Option | None) -> None:
        flow, task, now = offer.flow, offer.task, self.floor.now
        if option is None:
            if not offer.may_wait:
                raise ValueError("a workflow that has nothing in a slot cannot wait")
            flow.held_until = now + offer.longest_wait if now < flow.due else math.inf
            if now < flow.due:
                self._at(flow.held_until, lambda: None)
            return
        slot = option.slot or self._open(option.slot_type, option.host or self._switch_on(option.host_type))
        if far := offer.transfers(slot.host, slot)[0]:
            heapq.heappush(slot.host.receiving, max(now, slot.host.up) + far)
        heapq.heappop(flow.ready)
        flow.placed[task] = slot
        flow.ready_work -= offer.work
        flow.unassigned_work -= offer.work
        run = Run(next(self._run_ids), flow, task, now, option.received, offer.work / slot.speed, option.end)
        self._count(run, slot, 1)
        self._project(flow, task, option.end)
        self.pledged += option.own
        slot.runs.append(run)
        if len(slot.runs) == 1:
            self._start(slot, option.start)
        slot.free = option.end
        self._changed(slot)

    def schedule(self) -> Schedule:
        return Schedule(
            [self._hosts[at] for at in range(len(self._hosts))],
            [self._slots[at] for at in range(len(self._slots))],
            [self._runs[at] for at in range(len(self._runs))],
            self._paces,
            self._met,
            self._busy / self._lived,
            self._joules,
        )

    def _at(self, moment: float, event: Callable[[], None]) -> None:
        heapq.heappush(self._events, (moment, next(self._ties), event))

    def _project(self, flow: Flow, task: int, end: float) -> None:
        rest = flow.request.deadline - flow.request.timing.latest_end[task]
        flow.projected = max(flow.projected, end + rest)

    def _arrive(self, flow: Flow) -> None:
        insort(self.floor.flows, flow, key=lambda each: each.due)
        self._release(flow, [task for task, parents in enumerate(flow.awaited) if not parents])

    def _release(self, flow: Flow, tasks: Sequence[int]) -> None:
        urgency = self._order(flow.request.timing)
        for task in tasks:
            heapq.heappush(flow.ready, (urgency[task], task))
            flow.ready_work += flow.request.work[task]

    def _switch_on(self, kind: HostType) -> Host:
        p, now = self.floor.platform, self.floor.now
        self.floor.hosts_on += 1
        up, until = now + p.host_boot, now - p.linger
        return Host(next(self._host_ids), kind, now, up, until, kind.cores, kind.memory_gb)

    def _open(self, kind: SlotType, host: Host) -> Slot:
        watts = host.type.watts * (1 - self.floor.platform.static) * kind.cores / host.type.cores
        now = self.floor.now
        slot = Slot(next(self._slot_ids), kind, host, now, kind.speed * host.type.speed, watts, now)
        host.slots[slot.id] = slot
        host.cores -= kind.cores
        host.memory_gb -= kind.memory_gb
        self.floor.note_host(host)
        return slot

    def _count(self, run: Run, slot: Slot, step: int) -> None:
        flow = run.flow
        flow.flying += step
        flow.expected_ends += step * run.expected_end
        before = flow.slots.pop(slot.id, 0)
        if before + step:
            flow.slots[slot.id] = before + step
        if not before or not before + step:
            flow.speed += step * slot.speed

    def _changed(self, slot: Slot) -> None:
        self.floor.note_slot(slot)
        host = slot.host
        until = slot.free if slot.free >= host.until else max(each.free for each in host.slots.values())
        self.pledged += (until - host.until) * host.type.watts * self.floor.platform.static
        host.until = until

    def _start(self, slot: Slot, moment: float) -> None:
        run = slot.runs[0]
        run.start, slot.free = moment, moment + run.takes
        self._at(moment + run.takes * self._paces[run.flow.id][run.task], partial(self._end, slot))

    def _end(self, slot: Slot) -> None:
        floor, run = self.floor, slot.runs.pop(0)
        flow, now = run.flow, floor.now
        self._runs[run.number] = RunRecord(flow.id, run.task, slot.id, run.assigned, run.start, now)
        self._busy += now - run.start
        # Power follows speed, so luck changes how long a task runs and not what it costs.
        self._joules += slot.watts * (run.takes - floor.platform.idle * (now - run.start))
        self._count(run, slot, -1)
        if slot.runs:
            self._start(slot, max(now, slot.runs[0].received))
            self._changed(slot)
        else:
            slot.free = now
            self._changed(slot)
            self._at(now + floor.platform.linger, partial(self._lapse, slot, slot.stamp))
            for each in floor.flows:
                each.held_until = 0.0
        self._done(flow, run.task)

    def _done(self, flow: Flow, task: int) -> None:
        flow.held_until = 0.0
        flow.unfinished -= 1
        self._project(flow, task, self.floor.now)
        children = [edge.child for edge in flow.request.workflow.outgoing[task]]
        for child in children:
            flow.awaited[child] -= 1
        self._release(flow, [child for child in children if not flow.awaited[child]])
        if not flow.unfinished:
            self._met += self.floor.now <= flow.due
            self.floor.flows.remove(flow)

    def _lapse(self, slot: Slot, stamp: int) -> None:
        if slot.stamp != stamp:
            return
        floor, host = self.floor, slot.host
        slot.stamp += 1
        self._slots[slot.id] = SlotRecord(slot.type, host.id, slot.opened, floor.now)
        self._lived += floor.now - slot.opened
        self._joules += slot.watts * floor.platform.idle * (floor.now - slot.opened)
        del host.slots[slot.id]
        host.cores += slot.type.cores
        host.memory_gb += slot.type.memory_gb
        floor.note_host(host)
        if not host.slots:
            floor.hosts_on -= 1
            self._hosts[host.id] = HostRecord(host.type, host.on, floor.now)
            self._joules += host.type.watts * floor.platform.static * (floor.now - host.on)
