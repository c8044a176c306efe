"""The methods that learn nothing. `benchmarks/workflow_tuning.py` tunes their settings."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from random import Random

import numpy as np

from fairsteer.advisers.workflow.engine import Method
from fairsteer.advisers.workflow.heft import heft
from fairsteer.advisers.workflow.lookahead import Lookahead
from fairsteer.advisers.workflow.offer import Offer, Option
from fairsteer.advisers.workflow.platform import HostType, SlotType
from fairsteer.advisers.workflow.scenario import Request
from fairsteer.advisers.workflow.timing import remaining

_POOL_TRIES = 4


@dataclass(frozen=True)
class Thrifty:
    """Takes the cheapest place that ends a task by its own due time, or else the quickest."""

    order: str
    share: float = 1.0
    """The part of the deadline that it plans to use."""
    safety: float = 1.0
    """Standard deviations added to a run time."""
    blame: float = 0.5
    patience: float = 0.5
    """It waits rather than start a host, if its slots can clear the ready tasks in this part of the time."""
    hurry: float = 0.0
    """A late task takes the cheapest place that is within this part of the quickest's time."""
    lag: float = 1.0
    """For earliest deadline first: how many times the reference time it leaves for what follows."""

    def due(self, offer: Offer) -> float:
        request = offer.flow.request
        rest = request.deadline - request.timing.latest_end[offer.task]
        return self.share * request.deadline - min(self.lag, self.share * request.stretch) * rest

    def choose(self, offer: Offer) -> Option | None:
        flow, now, options = offer.flow, offer.floor.now, offer.everywhere()
        due, spread = flow.arrival + self.due(offer), self.safety * offer.floor.noise
        ends = [option.safe_end(spread) for option in options]
        limit = max(due, min(ends) + self.hurry * (min(ends) - now))
        timely = (option for option, end in zip(options, ends, strict=True) if end <= limit)
        best = min(timely, key=lambda option: option.joules(self.blame))
        if offer.may_wait and not best.host and offer.backlog + best.end - now < self.patience * (due - now):
            return None
        return best


@dataclass(frozen=True)
class PartialPaths(Thrifty):
    """The due times are the sub-deadlines."""

    borrow: float = 0.0
    """The part that it takes of the slack of the tasks that follow."""

    def due(self, offer: Offer) -> float:
        return self.share * (offer.due(self.borrow) - offer.flow.arrival)


@dataclass(frozen=True)
class Heft:
    """Finds the cheapest pool of like slots on which HEFT ends in time, and runs HEFT's rule in it."""

    share: float = 0.8
    safety: float = 1.0
    spare: float = 1.0
    """A factor on the size of the pool."""
    order: str = "heft"

    def choose(self, offer: Offer) -> Option | None:
        request = offer.flow.request
        budget = self.share * request.deadline / (1 + self.safety * offer.floor.noise)
        kind, machine, size = _pool(request, budget)
        options = [o for o in offer.reuses() if o.slot_type is kind and o.host_type.speed >= machine.speed]
        if len(offer.flow.slots) < self.spare * size:
            fresh = [o for o in offer.openings(kind) if o.host_type.speed >= machine.speed]
            options += [o for o in fresh if o.host] or [o for o in fresh if o.host_type is machine]
        return min(options, key=lambda option: (option.end, option.joules()), default=None)


@lru_cache(maxsize=64)
def _pool(request: Request, budget: float) -> tuple[SlotType, HostType, int]:
    p, tasks = request.platform, len(request.work)
    budget -= p.host_boot + p.slot_boot

    def joules(pair: tuple[SlotType, HostType]) -> float:
        kind, machine = pair
        speed = kind.speed * machine.speed
        full = request.total_work / speed * kind.cores / machine.cores
        return machine.watts * ((1 - p.static) * full + p.static * max(full, _shortest(request, speed)))

    for kind, machine in sorted(product(p.slots, p.hosts), key=joules):
        speed, per_host = kind.speed * machine.speed, machine.cores // kind.cores
        if _shortest(request, speed) < budget:
            hosts = max(1, math.ceil(request.total_work / speed / budget / per_host))
            for _ in range(_POOL_TRIES):
                if _makespan(request, speed, min(tasks, hosts * per_host)) <= budget:
                    return kind, machine, hosts * per_host
                hosts = math.ceil(1.6 * hosts)
            return kind, machine, tasks
    return max(p.slots, key=lambda kind: kind.speed), max(p.hosts, key=lambda machine: machine.speed), tasks


@lru_cache(maxsize=4096)
def _shortest(request: Request, speed: float) -> float:
    takes = [work / speed for work in request.work]
    after = remaining(request.workflow, takes, request.platform.between_hosts)
    return max(own + rest for own, rest in zip(takes, after, strict=True))


@lru_cache(maxsize=4096)
def _makespan(request: Request, speed: float, slots: int) -> float:
    costs = np.broadcast_to(np.array(request.work)[:, None] / speed, (len(request.work), slots))
    return max(end for _, _, end in heft(request.workflow, costs, request.platform.between_hosts))


@dataclass(frozen=True)
class Chance:
    """Any slot that is offered, or any new one on any host."""

    reuse: float = 0.5
    """How often it takes a slot that exists, and then how often a host that is on."""
    order: str = "edf"
    rng: Random = field(default_factory=Random, compare=False, repr=False)

    def choose(self, offer: Offer) -> Option | None:
        if (old := offer.reuses()) and self.rng.random() < self.reuse:
            return self.rng.choice(old)
        fresh = offer.openings(self.rng.choice(offer.floor.platform.slots))
        if (hosted := [option for option in fresh if option.host]) and self.rng.random() < self.reuse:
            return self.rng.choice(hosted)
        return self.rng.choice([option for option in fresh if not option.host])


def baselines(seed: int = 0) -> dict[str, Method]:
    """`edf` and `pcp` are more cautious than the tuner would have them, which suits real workflows better."""
    return {
        "heft": Heft(share=0.9, safety=2.0, spare=1.0),
        "edf": Thrifty("edf", share=0.9, safety=4.0, blame=0.75, patience=1.0, hurry=0.0, lag=5.0),
        "pcp": PartialPaths("heft", share=0.95, safety=4.0, blame=0.9, patience=1.0, hurry=0.0, borrow=0.0),
        "lookahead": Lookahead(),
        "random": Chance(reuse=1.0, rng=Random(seed)),
    }
