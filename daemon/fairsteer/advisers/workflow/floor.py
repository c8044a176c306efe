"""All that a method may know of a simulation. The speeds that were drawn are not here, but in the engine."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from fairsteer.advisers.workflow.platform import HostType, Platform, SlotType
from fairsteer.advisers.workflow.scenario import Request

_HOSTS_SEEN = 12


@dataclass(slots=True, eq=False)
class Host:
    id: int
    type: HostType
    on: float
    up: float
    until: float
    """When its last task is expected to end."""
    cores: int
    memory_gb: int
    """Both are what is free."""
    slots: dict[int, "Slot"] = field(default_factory=dict)
    receiving: list[float] = field(default_factory=list)
    """A heap of the ends of transfers from other hosts."""

    def receivers(self, now: float) -> int:
        while self.receiving and self.receiving[0] <= now:
            heapq.heappop(self.receiving)
        return len(self.receiving)


@dataclass(slots=True, eq=False)
class Slot:
    id: int
    type: SlotType
    host: Host
    opened: float
    speed: float
    watts: float
    free: float
    """When the tasks that it holds are expected to end, or when they did."""
    runs: list["Run"] = field(default_factory=list)
    """The task that runs or is about to, and perhaps one that waits."""
    stamp: int = 0
    """Rises with each change, which voids what was noted of it before."""


@dataclass(slots=True, eq=False)
class Flow:
    """A workflow on its way."""

    id: int
    request: Request
    arrival: float
    awaited: list[int]
    placed: list[Slot | None]
    unassigned_work: float
    unfinished: int
    projected: float
    """The latest end that it has been heading for, if all the rest ran at the reference speed."""
    ready: list[tuple[float, int]] = field(default_factory=list)
    ready_work: float = 0.0
    slots: dict[int, int] = field(default_factory=dict)
    """How many of its tasks each slot holds."""
    speed: float = 0.0
    """Of those slots together."""
    flying: int = 0
    expected_ends: float = 0.0
    """Summed over its tasks that are in slots."""
    held_until: float = 0.0

    @classmethod
    def of(cls, number: int, request: Request, arrival: float) -> "Flow":
        awaited = [len(edges) for edges in request.workflow.incoming]
        size = len(awaited)
        return cls(number, request, arrival, awaited, [None] * size, request.total_work, size, arrival)

    @property
    def due(self) -> float:
        return self.arrival + self.request.deadline


@dataclass(slots=True, eq=False)
class Run:
    number: int
    flow: Flow
    task: int
    assigned: float
    received: float
    takes: float
    expected_end: float
    start: float = 0.0


@dataclass(eq=False)
class Floor:
    platform: Platform
    noise: float
    now: float = 0.0
    flows: list[Flow] = field(default_factory=list)
    """Those that are unfinished, the soonest due first."""
    hosts_on: int = 0
    roomy: dict[int, Host] = field(default_factory=dict)
    """Hosts with a core free, the latest to change last."""
    _open: dict[tuple[int, str], list[tuple[float, int, int, Slot]]] = field(default_factory=dict)

    def note_slot(self, slot: Slot) -> None:
        slot.stamp += 1
        if len(slot.runs) < 2:
            # Of empty slots the freshest comes first, so that the others can lapse.
            key = slot.free if slot.runs else -slot.free
            heap = self._open.setdefault((slot.type.cores, slot.host.type.name), [])
            heapq.heappush(heap, (key, slot.id, slot.stamp, slot))

    def note_host(self, host: Host) -> None:
        self.roomy.pop(host.id, None)
        if host.slots and host.cores:
            self.roomy[host.id] = host

    def open_slots(self) -> Iterator[Slot]:
        """For each type of slot on each type of host, the one with no task waiting that is free soonest."""
        for heap in self._open.values():
            while heap and heap[0][2] != heap[0][3].stamp:
                heapq.heappop(heap)
            if heap:
                yield heap[0][3]

    def roomy_hosts(self) -> list[Host]:
        """A bounded number, so that a decision costs the same at any size. Those that stay on come first."""
        return sorted(islice(reversed(self.roomy.values()), _HOSTS_SEEN), key=lambda host: -host.until)
