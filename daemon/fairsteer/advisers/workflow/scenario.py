"""What is simulated, and the record of what happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.workflow.platform import HostType, Platform, SlotType
from fairsteer.advisers.workflow.timing import Timing, remaining, time_workflow, widths
from fairsteer.model.workflow import Workflow

DEADLINES = {"tight": 1.5, "medium": 3.0, "loose": 6.0}
"""As multiples of the reference length."""
NOISES = (0.05, 0.15, 0.3)
PLATFORM = Platform()


class Ahead(NamedTuple):
    """What comes after a task, at the reference speed."""

    seconds: float
    work: float
    """Of the tasks that need not start until it must have ended."""
    exposed: float
    """The seconds that noise acts on. A wide stage counts for more, as its slowest task ends it."""


@dataclass(frozen=True, eq=False)
class Request:
    """A workflow, due `stretch` times its reference length after it arrives."""

    workflow: Workflow
    stretch: float
    platform: Platform = PLATFORM

    @cached_property
    def work(self) -> Sequence[float]:
        return [task.runtime for task in self.workflow.tasks]

    @cached_property
    def total_work(self) -> float:
        return sum(self.work)

    @cached_property
    def reference(self) -> Sequence[float]:
        """Each task's time in a new slot of the fastest kind. Entry tasks wait for a host too."""
        p = self.platform
        return [
            work / p.top_speed + p.slot_boot + (0 if parents else p.host_boot)
            for work, parents in zip(self.work, self.workflow.incoming, strict=True)
        ]

    @cached_property
    def deadline(self) -> float:
        bandwidth = self.platform.between_hosts
        return self.stretch * time_workflow(self.workflow, None, self.reference, bandwidth).length

    @cached_property
    def timing(self) -> Timing:
        return time_workflow(self.workflow, self.deadline, self.reference, self.platform.between_hosts)

    @cached_property
    def ahead(self) -> Sequence[Ahead]:
        work, starts, ends = map(np.array, (self.work, self.timing.latest_start, self.timing.latest_end))
        order = starts.argsort()
        after = np.append(work[order][::-1].cumsum()[::-1], 0)[starts[order].searchsorted(ends - 1e-6)]
        slowest = work / self.platform.top_speed * np.sqrt(1 + 2 * np.log(widths(self.timing)))
        exposed = remaining(self.workflow, slowest.tolist())
        return list(map(Ahead, (self.deadline - ends).tolist(), after.tolist(), exposed))

    @cached_property
    def usual_joules(self) -> float:
        """A rough cost of running it, which makes the energies of large and small workflows comparable."""
        p = self.platform
        return 1.5 * self.total_work * p.least_joules + max(h.watts for h in p.hosts) * self.timing.length / 4


class Episode(NamedTuple):
    requests: Sequence[Request]
    arrivals: Sequence[float]
    """In rising order."""
    noise: float
    seed: int
    """Of the speeds. A task has the same luck under every method."""

    @property
    def platform(self) -> Platform:
        return self.requests[0].platform

    @property
    def tasks(self) -> int:
        return sum(len(request.work) for request in self.requests)


def stream(requests: Sequence[Request], noise: float, rng: np.random.Generator) -> Episode:
    """They arrive at random, on average half a deadline apart, so that they overlap."""
    gaps = [0.0, *(rng.exponential(request.deadline / 2) for request in requests[:-1])]
    return Episode(requests, np.cumsum(gaps).tolist(), noise, int(rng.integers(1 << 62)))


class HostRecord(NamedTuple):
    type: HostType
    on: float
    off: float


class SlotRecord(NamedTuple):
    type: SlotType
    host: int
    opened: float
    closed: float


class RunRecord(NamedTuple):
    flow: int
    task: int
    slot: int
    assigned: float
    start: float
    end: float


class Schedule(NamedTuple):
    """Runs are in the order of assignment. Hosts, slots, workflows and tasks are named by position."""

    hosts: Sequence[HostRecord]
    slots: Sequence[SlotRecord]
    runs: Sequence[RunRecord]
    paces: Sequence[Sequence[float]]
    """The factor that each task's run time drew."""
    met: int
    """How many workflows ended by their deadlines."""
    utilisation: float
    """The part of their lives that slots spent running tasks."""
    joules: float
