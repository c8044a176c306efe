"""The controller: puts the domains in order of need. It never sees a true run time in advance."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fairsteer.control.caps import Caps, allocate
from fairsteer.control.deviation import Book, Deviation
from fairsteer.control.habits import Habits
from fairsteer.control.queue import Queue
from fairsteer.model.plan import Position
from fairsteer.model.shares import Vector, normalise, vector, water_fill
from fairsteer.model.times import HOUR, Span, show_duration
from fairsteer.settings.config import Controller

_GAIN = 4
"""A domain 10% behind is given about 1.5 times its target's weight."""
_MOST_BOOST = 10.0
_FAR_AHEAD = 1000.0


class Tier(IntEnum):
    STARVED = 0
    CLAIMING = 1
    PAST_CAP = 2


@dataclass(frozen=True)
class Outlook:
    """What past windows say. It changes once a window."""

    caps: Caps
    forecast: Vector
    """Each domain's expected demand, as a share of capacity."""
    estimate: Vector
    """The static estimator's shares, from which the `paper` strategy starts."""


@dataclass(frozen=True)
class Situation:
    period: Span
    book: Book
    habits: Habits
    deviation: Deviation
    queue: Queue
    outlook: Outlook
    hard_ceiling: Vector
    """1 for a domain that has none."""
    previous_order: Sequence[str] = ()

    @property
    def now(self) -> int:
        return self.queue.snapshot.taken


def steer(situation: Situation, settings: Controller) -> list[Position]:
    """Positions in the policy's order of domains."""
    queue, deviation, caps = situation.queue, situation.deviation, situation.outlook.caps
    target, capacity = deviation.target, max(queue.capacity, 1e-9)
    running, waiting = queue.amounts(queue.running)[:-1], queue.amounts(queue.waiting)[:-1]
    booked = deviation.hours + _committed(situation)
    claim = np.maximum(caps.cap, target)
    due = _due(situation, booked, claim)
    passed_over = _passed_over(situation)
    # Only while it holds no more than its target, so that a flooded queue cannot live off the guard.
    starved = (passed_over >= settings.starvation) & (running <= target * capacity)

    if settings.strategy == "paper":
        demand = (running + waiting) / capacity
        weight = allocate(situation.outlook.estimate, target, demand, caps.cap, situation.hard_ceiling).share
        held, fair = running / capacity, weight
    else:
        held, fair = booked / (booked.sum() or 1.0), target
    ratio = np.minimum(np.divide(held, fair, out=np.full(len(fair), _FAR_AHEAD), where=fair > 0), _FAR_AHEAD)
    past_cap = running > claim * capacity + 1e-9
    tiers = np.where(starved, Tier.STARVED, np.where(past_cap & (ratio > 1), Tier.PAST_CAP, Tier.CLAIMING))
    if settings.strategy == "steer":
        weight = target * np.clip(np.maximum(ratio, 1e-3) ** -_GAIN, 1 / _MOST_BOOST, _MOST_BOOST)
    weight = normalise(np.where(starved, np.maximum(weight, weight.max()), weight))

    names = queue.matcher.domains
    order = _order(names, tiers.tolist(), ratio, target, situation.previous_order, settings.hysteresis)
    measure = "holds {:.1%} of the cluster against an allocation of {:.1%}"
    if settings.strategy == "steer":
        measure = "has {:.1%} of the booked hours against a target of {:.1%}"
    asides = {
        Tier.STARVED: "; its oldest job has been passed over for {waited}",
        Tier.CLAIMING: "",
        Tier.PAST_CAP: "; it holds more than its cap of {claim:.0%}",
    }
    return [
        Position(
            domain=name,
            rank=order.index(i) + 1,
            target_share=float(target[i]),
            attainable_share=float(deviation.attainable[i]),
            delivered_share=float(deviation.delivered[i]),
            delivered_hours=float(deviation.hours[i]),
            booked_hours=float(booked[i]),
            due_hours=float(due[i]),
            need=float(1 - ratio[i]),
            weight=float(weight[i]),
            cap=float(caps.cap[i]),
            triggered=bool(caps.triggered[i]),
            starved=bool(starved[i]),
            passed_over=float(passed_over[i]),
            running=float(running[i]),
            waiting=float(waiting[i]),
            waiting_jobs=len(queue.waiting[i]),
            reason=measure.format(held[i], fair[i])
            + asides[Tier(tiers[i])].format(waited=show_duration(passed_over[i]), claim=claim[i]),
        )
        for i, name in enumerate(names)
    ]


def _committed(situation: Situation) -> Vector:
    """The hours that running jobs are expected to use before the period ends."""
    queue, habits, now = situation.queue, situation.habits, situation.now
    left = max(situation.period.end - now, 0)
    totals = np.zeros(queue.matcher.unassigned)
    for index, jobs in enumerate(queue.running[:-1]):
        for job in jobs:
            remainder = habits.remainder(
                job.user, job.account, job.timelimit, max(now - (job.start or now), 0)
            )
            totals[index] += queue.meter.amount(job.size) * min(remainder, left) / HOUR
    return totals


def _due(situation: Situation, booked: Vector, claim: Vector) -> Vector:
    """The period's hours are shared out by target, giving no domain more than it is expected to ask for."""
    queue, habits = situation.queue, situation.habits
    left = max(situation.period.end - situation.now, 0)
    queued = np.zeros(len(booked))
    for index, jobs in enumerate(queue.waiting[:-1]):
        for job in jobs:
            seconds = min(habits.runtime(job.user, job.account, job.timelimit), left)
            queued[index] += queue.meter.amount(job.size) * job.tasks * seconds / HOUR
    to_come = queue.capacity * left / HOUR
    asked = np.minimum(queued + situation.outlook.forecast * to_come, claim * to_come)
    fair = water_fill(situation.deviation.total + to_come, situation.deviation.target, booked + asked)
    return np.maximum(fair - booked, 0.0)


def _passed_over(situation: Situation) -> Vector:
    """How long each domain's oldest waiting job has been its oldest."""
    book, runs = situation.book, situation.book.runs
    waits = []
    for index, jobs in enumerate(situation.queue.waiting[:-1]):
        oldest = min((job.eligible for job in jobs), default=situation.now)
        elders = (book.domain == index) & runs.started & (runs.eligible <= oldest)
        waits.append(max(situation.now - runs.start[elders].max(initial=oldest), 0))
    return vector(waits)


def _order(
    names: Sequence[str],
    tiers: list[int],
    ratio: Vector,
    target: Vector,
    previous: Sequence[str],
    margin: float,
) -> list[int]:
    """Starts from last cycle's order. A domain overtakes only from a better tier or by more than `margin`."""
    place = {name: rank for rank, name in enumerate(previous)}
    order: list[int] = []
    for i in sorted(range(len(names)), key=lambda i: (place.get(names[i], len(place)), ratio[i], -target[i])):
        at = len(order)
        while at and (tiers[i], ratio[i] + margin) < (tiers[order[at - 1]], ratio[order[at - 1]]):
            at -= 1
        order.insert(at, i)
    return order
