"""The machines of the paper's model. The paper gives no figures, so these are ours."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, slots=True)
class HostType:
    name: str
    cores: int
    memory_gb: int
    speed: float
    watts: float
    """At full load."""


@dataclass(frozen=True, slots=True)
class SlotType:
    cores: int
    memory_gb: int
    speed: float
    """A task runs at this times its host's speed."""


@dataclass(frozen=True)
class Platform:
    """There is no limit to the number of hosts. Every type of slot fits every type of host."""

    hosts: tuple[HostType, ...] = (
        HostType("frugal", 8, 32, 0.8, 100),
        HostType("standard", 16, 56, 1.0, 270),
        HostType("fast", 32, 128, 1.25, 760),
    )
    slots: tuple[SlotType, ...] = (
        SlotType(1, 4, 1.0),
        SlotType(2, 6, 1.8),
        SlotType(4, 12, 3.1),
        SlotType(8, 24, 5.0),
    )
    static: float = 0.4
    """The part of its full power that a host draws for being on. Busy slots draw the rest, by cores."""
    idle: float = 0.3
    """The part of its busy power that a slot draws while it runs nothing."""
    host_boot: float = 10.0
    slot_boot: float = 2.0
    linger: float = 2.0
    """An empty slot is given up after so many seconds, and a host goes off with its last slot."""
    within_host: float = 1.25e9
    between_hosts: float = 1.25e8
    """Bytes a second, shared by the tasks that a host is receiving for."""

    @cached_property
    def top_speed(self) -> float:
        return max(host.speed for host in self.hosts) * max(slot.speed for slot in self.slots)

    @cached_property
    def least_joules(self) -> float:
        """For a second of work, on the best machine when it is full."""
        per_core = min(host.watts / host.cores / host.speed for host in self.hosts)
        return per_core * min(slot.cores / slot.speed for slot in self.slots)
