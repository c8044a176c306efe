"""The places that a ready task could go to, each with its expected time and energy."""

import math
from dataclasses import dataclass

from fairsteer.advisers.workflow.floor import Floor, Flow, Host, Slot
from fairsteer.advisers.workflow.platform import HostType, SlotType

MOST_HOSTS = 3
"""Of those that are on, so many are offered for a new slot."""


@dataclass(slots=True, eq=False)
class Option:
    """Without a slot it asks for a new one, and without a host for a new one of those too."""

    slot: Slot | None
    slot_type: SlotType
    host: Host | None
    host_type: HostType
    received: float
    start: float
    end: float
    exposed: float
    """The seconds that noise acts on: its own, and those of a task that it queues behind."""
    own: float
    """Joules in the slot."""
    stay: float
    """Static joules for keeping the host on longer."""
    room: float
    """The work that the host could do in that time, if it were full of such slots."""
    fair: float
    """Its cores' part of the host's static joules."""
    company: int
    """How many of the ready tasks could share that longer stay."""

    def joules(self, blame: float = 0.5) -> float:
        """`blame` is the weight of the stay that it causes, against its fair part."""
        return self.own + blame * self.stay / self.company + (1 - blame) * self.fair

    def safe_end(self, spread: float) -> float:
        return self.end + spread * (self.end - self.start)


class Offer:
    """One decision: the most urgent ready task of one workflow. Every method gets the same shortlist."""

    def __init__(self, floor: Floor, flow: Flow) -> None:
        self.floor, self.flow = floor, flow
        self.task = flow.ready[0][1]
        self.work = flow.request.work[self.task]
        self.may_wait = flow.flying > 0
        self.source: Slot | None = None
        """The slot of the critical parent. All parents have ended, so it is the one that sends most."""
        self._inputs: dict[int, list[tuple[int, int]]] = {}
        self._largest: list[tuple[int, int]] = []
        self._hosts: list[Host] | None = None
        self._sort_inputs()

    def _sort_inputs(self) -> None:
        """Only the largest input from elsewhere counts, so two per host and two hosts are enough."""
        edges = self.flow.request.workflow.incoming[self.task]
        for parent, _, size in sorted(edges, key=lambda edge: -edge.bytes):
            slot = self.flow.placed[parent]
            assert slot
            self.source = self.source or slot
            here = self._inputs.setdefault(slot.host.id, [])
            if not here and len(self._largest) < 2:
                self._largest.append((slot.host.id, size))
            if not here or (len(here) == 1 and here[0][0] != slot.id):
                here.append((slot.id, size))

    def transfers(self, host: Host | None, slot: Slot | None) -> tuple[float, float]:
        """Seconds to fetch the inputs from other hosts, and from other slots of this one."""
        platform, far, near = self.floor.platform, 0.0, 0.0
        for source, size in self._largest:
            if not host or source != host.id:
                far = size / platform.between_hosts
                break
        if host:
            if far and host.receiving:
                far *= 1 + host.receivers(self.floor.now)
            for source, size in self._inputs.get(host.id, ()):
                if not slot or source != slot.id:
                    near = size / platform.within_host
                    break
        return far, near

    @property
    def sub_deadline(self) -> float:
        return self.flow.arrival + self.flow.request.timing.sub_deadline[self.task]

    @property
    def latest_end(self) -> float:
        return self.flow.arrival + self.flow.request.timing.latest_end[self.task]

    @property
    def longest_wait(self) -> float:
        """After so many seconds, a workflow that waits is asked about again even if nothing has happened."""
        request = self.flow.request
        return max(
            request.deadline / 40, (self.sub_deadline - self.floor.now - request.reference[self.task]) / 4
        )

    @property
    def backlog(self) -> float:
        """Seconds in which the workflow's slots would clear its ready tasks. It must have some."""
        flow = self.flow
        return max(flow.expected_ends / flow.flying - self.floor.now, 0) + flow.ready_work / flow.speed

    def due(self, borrow: float) -> float:
        """The sub-deadline, put off by this part of the slack of the tasks that follow."""
        return self.sub_deadline + borrow * (self.latest_end - self.sub_deadline)

    def everywhere(self) -> list[Option]:
        return self.reuses() + [
            option for kind in self.floor.platform.slots for option in self.openings(kind)
        ]

    def reuses(self) -> list[Option]:
        slots, source = list(self.floor.open_slots()), self.source
        if source and source.id in source.host.slots and len(source.runs) < 2 and source not in slots:
            slots.append(source)
        return [self._option(slot, slot.type, slot.host, slot.host.type) for slot in slots]

    def openings(self, kind: SlotType) -> list[Option]:
        """A new slot on hosts that have room for it, and on a new host of each type."""
        if self._hosts is None:
            self._hosts = self.floor.roomy_hosts()
            if self.source and (home := self.source.host).slots:
                self._hosts = [home, *(host for host in self._hosts if host is not home)]
        fit = [host for host in self._hosts if host.cores >= kind.cores and host.memory_gb >= kind.memory_gb]
        return [self._option(None, kind, host, host.type) for host in fit[:MOST_HOSTS]] + [
            self._option(None, kind, None, host_type) for host_type in self.floor.platform.hosts
        ]

    def _option(self, slot: Slot | None, kind: SlotType, host: Host | None, machine: HostType) -> Option:
        p, now = self.floor.platform, self.floor.now
        up = now + p.host_boot if host is None else host.up if host.up > now else now
        received = up + max(self.transfers(host, slot)) if self._largest else up
        if slot is None:
            ready, since = up + p.slot_boot, now - p.linger
        elif slot.runs:
            # A task that is overdue is not about to end for that.
            ready, since = max(slot.free, now + self.floor.noise * slot.runs[0].takes / 2), slot.free
        else:
            ready, since = now, slot.free
        start = ready if ready > received else received
        takes = self.work / (kind.speed * machine.speed)
        end = start + takes
        watts = machine.watts * kind.cores / machine.cores
        own = watts * (1 - p.static) * (takes + p.idle * (start - since))
        exposed = math.hypot(takes, slot.runs[0].takes) if slot and slot.runs else takes
        until = host.until if host else now - p.linger
        longer = end - until if end > until else 0.0
        stay = machine.watts * p.static * longer
        places = machine.cores // kind.cores
        room, company = longer * places * kind.speed * machine.speed, min(len(self.flow.ready), places)
        fair = watts * p.static * (end - since)
        return Option(
            slot, kind, host, machine, received, start, end, exposed, own, stay, room, fair, company
        )
