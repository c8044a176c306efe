"""What each domain holds, waits for and keeps submitting: the jobs, summed up for the controller.

The daemon and the simulator both hand their jobs to these functions as columns.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairsteer.control.foresight import expected_rest
from fairsteer.control.habits import remainder, runtime
from fairsteer.control.runs import total_by
from fairsteer.model.jobtable import Indices
from fairsteer.model.plan import Position
from fairsteer.model.shares import Vector
from fairsteer.model.times import DAY, HOUR

MEMORY = 1.5 * DAY
"""The time constant of the mean rate at which work arrives."""
TAIL = 1.0
"""A running job is booked for at least as long again, since hours once given cannot be taken back."""


class Running(NamedTuple):
    domain: Indices
    width: Vector
    limit: Vector
    typical: Vector
    start: Vector
    run_times: Vector | None = None
    """Predictions, as `expected_rest` takes them. They go before `typical`."""


class Waiting(NamedTuple):
    """Only jobs that would run if there were room."""

    domain: Indices
    width: Vector
    limit: Vector
    eligible: Vector


class Recent(NamedTuple):
    """At least the jobs that became eligible or left the queue since the last cycle, if they are demand."""

    domain: Indices
    width: Vector
    limit: Vector
    typical: Vector
    eligible: Vector
    left_queue: Vector
    """Infinite while it waits."""


class Memory(NamedTuple):
    """The last cycle."""

    positions: Sequence[Position] = ()
    at: int = 0
    seen_from: int = 0
    """From when on `Recent` is complete."""

    def of(self, domains: Sequence[str]) -> list[Position | None]:
        known = {position.domain: position for position in self.positions}
        return [known.get(name) for name in domains]


class Pressure(NamedTuple):
    """Each has an entry for each domain."""

    running: list[float]
    waiting: list[float]
    waiting_jobs: list[int]
    committed: list[float]
    """The hours that running jobs are expected to use before the period ends."""
    at_most: list[float]
    """The hours that waiting jobs could use by then, going by their time limits."""
    arriving: list[float]
    """How much of the cluster the work submitted lately would keep busy."""
    longest_wait: list[float]
    passed_over: list[float]
    """How long its oldest waiting job has been its oldest."""


def pressure(
    domains: Sequence[str], jobs: tuple[Running, Waiting, Recent], now: int, left: int, memory: Memory
) -> Pressure:
    """`left` is the time to the period's end. Jobs may also be in the domain after the last, `unassigned`."""
    (running, waiting, recent), count = jobs, len(domains)

    def total(domain: Indices, values: Vector, scale: float = 1.0) -> list[float]:
        return list((total_by(domain, values, count + 1)[:count] * scale).tolist())

    ran = np.maximum(now - running.start, 0.0)
    to_run = remainder(running.typical, running.limit, ran, TAIL)
    if running.run_times is not None:
        foreseen = expected_rest(running.run_times, ran, np.minimum(running.limit - ran, left))
        to_run = np.where(np.isnan(foreseen), to_run, foreseen)
    oldest = np.full(count + 1, float(now))
    np.minimum.at(oldest, waiting.domain, waiting.eligible)
    before = memory.of(domains)
    since, fading = max(memory.at, memory.seen_from), faded(now - memory.at)
    work = recent.width * runtime(recent.typical, recent.limit) * (recent.eligible > since)
    fresh = total(recent.domain, work * np.exp(np.minimum(recent.eligible - now, 0.0) / MEMORY), 1 / MEMORY)
    # For the time before the recent records it relies on the last cycle, and claims no more than that saw.
    most = [max((p.passed_over if p else 0.0) + now - since, now - memory.seen_from) for p in before]
    return Pressure(
        running=total(running.domain, running.width),
        waiting=total(waiting.domain, waiting.width),
        waiting_jobs=np.bincount(waiting.domain, minlength=count)[:count].tolist(),
        committed=total(running.domain, running.width * np.minimum(to_run, left), 1 / HOUR),
        at_most=total(waiting.domain, waiting.width * np.minimum(waiting.limit, left), 1 / HOUR),
        arriving=[more + (p.arriving * fading if p else 0.0) for p, more in zip(before, fresh, strict=True)],
        longest_wait=(now - oldest[:count]).tolist(),
        passed_over=[
            max(min(now - first, bound), 0.0)
            for first, bound in zip(_first_in_line_since(oldest, recent), most, strict=False)
        ],
    )


def faded(seconds: float) -> float:
    """How much of a rate of arrival still counts after this long."""
    return math.exp(-max(seconds, 0) / MEMORY)


def _first_in_line_since(oldest: Vector, recent: Recent) -> list[float]:
    """When the last job that was at least as old as a domain's oldest left the queue."""
    since = oldest.copy()
    elders = (recent.eligible <= oldest[recent.domain]) & (recent.left_queue < np.inf)
    np.maximum.at(since, recent.domain[elders], recent.left_queue[elders])
    return list(since.tolist())
