"""The controller: puts the domains in order of need. It never sees a true run time in advance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fairsteer.control.caps import Caps, allocate
from fairsteer.control.deviation import Book, Deviation, domains_of
from fairsteer.control.habits import remainder, runtime
from fairsteer.control.queue import Queue
from fairsteer.control.runs import Runs, total_by
from fairsteer.model.plan import Position
from fairsteer.model.shares import Vector, normalise, vector, water_fill
from fairsteer.model.times import HOUR, show_duration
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
    book: Book
    """This cluster's open period."""
    recent: Runs
    """This cluster's records that were still open at `recent_from`."""
    recent_from: int
    deviation: Deviation
    """Over all the clusters."""
    queue: Queue
    outlook: Outlook
    hard_ceiling: Vector
    """1 for a domain that has none."""
    previous: Sequence[Position] = ()
    """The last cycle's, in order of rank."""
    previous_at: int = 0
    elsewhere: Sequence[Book] = ()
    """The other clusters' open period."""
    capacity_elsewhere: float = 0.0

    @property
    def time_left(self) -> int:
        return max(self.book.span.end - self.now, 0)

    @property
    def now(self) -> int:
        return self.queue.snapshot.taken


def steer(situation: Situation, settings: Controller) -> list[Position]:
    """Positions in the policy's order of domains."""
    queue, deviation, caps = situation.queue, situation.deviation, situation.outlook.caps
    target, capacity = deviation.target, max(queue.capacity, 1e-9)
    running, waiting = queue.held.totals[:-1], queue.asked.totals[:-1]
    committed, queued = _ahead(situation)
    booked = deviation.hours + committed
    claim = np.maximum(caps.cap, target)
    due = _due(situation, booked, queued, claim)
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
    previous = [position.domain for position in situation.previous]
    order = _order(names, tiers.tolist(), ratio, target, previous, settings.hysteresis)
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


def _ahead(situation: Situation) -> tuple[Vector, Vector]:
    """The hours that running jobs, and that waiting ones, are expected to use before the period ends."""
    queue, now, left = situation.queue, situation.now, situation.time_left
    totals = []
    for side in (queue.held, queue.asked):
        typical = situation.book.habits.of_jobs(side.jobs)
        limit = vector([job.timelimit or math.inf for job in side.jobs])
        if side is queue.held:
            seconds = remainder(typical, limit, vector([max(now - (j.start or now), 0) for j in side.jobs]))
        else:
            seconds = runtime(typical, limit)
        totals.append(total_by(side.domain, side.width * np.minimum(seconds, left) / HOUR, len(side.totals)))
    committed, queued = sum((vector(book.ahead(left)) for book in situation.elsewhere), vector(totals))
    return committed[:-1], queued[:-1]


def _due(situation: Situation, booked: Vector, queued: Vector, claim: Vector) -> Vector:
    """The period's hours are shared out by target, giving no domain more than it is expected to ask for."""
    to_come = (situation.queue.capacity + situation.capacity_elsewhere) * situation.time_left / HOUR
    asked = np.minimum(queued + situation.outlook.forecast * to_come, claim * to_come)
    fair = water_fill(situation.deviation.total + to_come, situation.deviation.target, booked + asked)
    return np.maximum(fair - booked, 0.0)


def _passed_over(situation: Situation) -> Vector:
    """How long each domain's oldest waiting job has been its oldest.

    For the time before the recent records it relies on the last cycle, and claims no more than that saw.
    """
    runs, queue, now = situation.recent, situation.queue, situation.now
    oldest = vector([min((job.eligible for job in jobs), default=now) for jobs in queue.waiting])
    domain, since = domains_of(runs.jobs.arrow, queue.matcher), oldest.copy()
    left_queue = np.minimum(runs.start, runs.gone)
    elders = runs.asking & (runs.eligible <= oldest[domain]) & np.isfinite(left_queue)
    np.maximum.at(since, domain[elders], left_queue[elders])
    before = {position.domain: position.passed_over for position in situation.previous}
    watched = now - max(situation.previous_at, situation.recent_from)
    most = [
        max(before.get(name, 0.0) + watched, now - situation.recent_from) for name in queue.matcher.domains
    ]
    return vector(np.clip(now - since[:-1], 0, most))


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
