"""The controller: puts the domains in order of need. It never sees a true run time in advance.

It works on plain lists, which for a handful of domains are far quicker than arrays. A replay calls it
thousands of times.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from fairsteer.control.caps import allocate
from fairsteer.control.foresight import Ahead
from fairsteer.control.outlook import Outlook
from fairsteer.control.pressure import Pressure
from fairsteer.model.plan import Position
from fairsteer.model.shares import normalise, vector, water_level
from fairsteer.model.times import DAY, HOUR, show_duration
from fairsteer.settings.config import Controller

HORIZON = 14 * DAY
"""How far ahead the controller looks, if the period lasts that long."""
_TRUST = 0.35
"""The part of a domain's expected work that counts as if it were booked, at the full horizon."""
_MOST_EXPECTED = 0.2
"""Of the cluster. A flood of submissions says little about the weeks to come."""
_MOST_REACH = 3.0
"""Times the stretch that has been booked. Early in a period, a forecast must not drown what is known."""
_MOST_LAG = 7 * DAY
"""However much a domain submits, it is asked to wait for no more than this much of its target."""
_MOST_REMEMBERED = 2.0
"""Times the cluster. One huge array, submitted by mistake, is then forgotten within days."""
_TIME_TO_SPARE = 1.5
"""Near a period's end, others cannot make up for waiting behind a queue that is this many times as long."""
_CROWDED = 0.95
"""On a cluster that has been less busy in the period, old jobs get their turn without help."""
_AGE_MARGIN = HOUR
_FAR_PAST = 2.0
"""At this many times its target, a domain is past its due so far, however much of the period is left."""
_GAIN = 4
"""A domain 10% behind is given about 1.5 times its target's weight."""
_MOST_BOOST = 10.0
_FAR_AHEAD = 1000.0
_TINY = 1e-9


class Tier(IntEnum):
    STARVED = 0
    OVERDUE = 1
    CLAIMING = 2


class Elsewhere(NamedTuple):
    """Another cluster under the same policy. The lists are those of `Pressure`."""

    capacity: float
    committed: Sequence[float]
    at_most: Sequence[float]
    arriving: Sequence[float]


class Situation(NamedTuple):
    domains: Sequence[str]
    target: Sequence[float]
    hours: Sequence[float]
    """Delivered in the open period, over all the clusters. It has `unassigned` as an extra, last entry."""
    time_gone: int
    time_left: int
    capacity: float
    pressure: Pressure
    previous: Sequence[Position] = ()
    """The last cycle's."""
    elsewhere: Sequence[Elsewhere] = ()
    outlook: Outlook | None = None
    """Only the `paper` strategy needs it."""
    work: Ahead | None = None
    """A forecast of the hours that will be submitted here. It goes before the recent rate."""


class _Standing(NamedTuple):
    """What a strategy makes of one domain."""

    ratio: float
    """What it has, over what it should have."""
    weight: float
    short: bool
    lent_hours: float
    tier: Tier
    reason: str


def steer(situation: Situation, settings: Controller) -> list[Position]:
    """Positions in the policy's order of domains."""
    load, capacity = situation.pressure, max(situation.capacity, _TINY)
    booked = _added(situation.hours[:-1], load.committed, *(other.committed for other in situation.elsewhere))
    standings = (_by_window if settings.strategy == "paper" else _by_period)(situation, booked, settings)
    # Only while it holds no more than its target, so that a flooded queue cannot live off the guard.
    starved = [
        waited >= settings.starvation and held <= share * capacity
        for waited, held, share in zip(load.passed_over, load.running, situation.target, strict=True)
    ]
    heaviest = max(standing.weight for standing in standings)
    weights = normalise([heaviest if lift else s.weight for lift, s in zip(starved, standings, strict=True)])
    tiers = [Tier.STARVED if lift else s.tier for lift, s in zip(starved, standings, strict=True)]
    order = _order(situation, tiers, [standing.ratio for standing in standings], settings.hysteresis)
    return [
        Position(
            domain=situation.domains[i],
            rank=order.index(i) + 1,
            target_share=situation.target[i],
            delivered_hours=situation.hours[i],
            booked_hours=booked[i],
            lent_hours=standing.lent_hours,
            need=1 - standing.ratio,
            short=standing.short,
            weight=weights.item(i),
            starved=starved[i],
            passed_over=load.passed_over[i],
            running=load.running[i],
            waiting=load.waiting[i],
            waiting_jobs=load.waiting_jobs[i],
            arriving=min(load.arriving[i], _MOST_REMEMBERED * capacity),
            reason=standing.reason + (_passed_over(load.passed_over[i]) if starved[i] else ""),
        )
        for i, standing in enumerate(standings)
    ]


def _by_period(situation: Situation, booked: list[float], settings: Controller) -> list[_Standing]:
    """The `steer` strategy.

    A domain that keeps submitting will get its hours later too, and one that seldom does must be served
    when it asks. So a part of the work expected of each is counted beforehand. Among domains that are all
    short, it does not matter who is served first, as long as none runs out of work: there the oldest job
    decides, so that fewer give up and the queue lasts through quiet spells.
    """
    load, others, target = situation.pressure, situation.elsewhere, situation.target
    capacity = situation.capacity + sum(other.capacity for other in others)
    expected = _added(booked, _expected(situation, capacity, sum(booked)))
    total, all_booked = sum(expected) or 1.0, sum(booked) or 1.0
    # Time limits overstate the queues, so the level is too low if anything, and nobody is short by mistake.
    could_use = _added(expected, load.at_most, *(other.at_most for other in others))
    level = water_level(total, target, could_use) / total
    crowded = sum(situation.hours) >= _CROWDED * capacity * situation.time_gone / HOUR
    whole_period = sum(situation.hours[:-1]) + capacity * situation.time_left / HOUR
    standings = []
    for share, mine, hours, waited in zip(target, booked, expected, load.longest_wait, strict=True):
        ratio = _ratio(hours / total, share)
        short = ratio < level - _TINY
        overdue = crowded and short and settings.long_wait < waited < situation.time_left / _TIME_TO_SPARE
        reason = f"has {mine / all_booked:.1%} of the booked hours against a target of {share:.1%}"
        if abs(hours / total - mine / all_booked) >= 0.001:
            reason += f", or {hours / total:.1%} with the work expected"
        if overdue:
            reason += f"; it is short of its due, and its oldest job has waited {waited / HOUR:.0f} hours"
        weight = share * min(max(max(ratio, 1e-3) ** -_GAIN, 1 / _MOST_BOOST), _MOST_BOOST)
        due = level * share * (all_booked if mine > _FAR_PAST * share * all_booked else whole_period)
        lent = 0.0 if short or mine - due < _TINY * due else mine - due
        standings.append(
            _Standing(ratio, weight, short, lent, Tier.OVERDUE if overdue else Tier.CLAIMING, reason)
        )
    return standings


def _expected(situation: Situation, capacity: float, booked: float) -> list[float]:
    """The hours of each domain's future work that are counted beforehand."""
    reach = (min(situation.time_left, HORIZON) / HORIZON) ** 1.5 * HORIZON / HOUR
    reach = min(reach, _MOST_REACH * booked / max(capacity, _TINY))
    here = (
        situation.work.rate(situation.time_left).tolist() if situation.work else situation.pressure.arriving
    )
    arriving = _added(here, *(other.arriving for other in situation.elsewhere))
    return [
        min(reach * min(_TRUST * rate, _MOST_EXPECTED * capacity), share * capacity * _MOST_LAG / HOUR)
        for rate, share in zip(arriving, situation.target, strict=True)
    ]


def _by_window(situation: Situation, booked: list[float], settings: Controller) -> list[_Standing]:
    """The `paper` strategy."""
    load, outlook, capacity = situation.pressure, situation.outlook, max(situation.capacity, _TINY)
    assert outlook is not None
    demand = vector(_added(load.running, load.waiting)) / capacity
    cap, target = outlook.caps.cap, vector(situation.target)
    allocation = allocate(outlook.estimate, target, demand, cap, outlook.hard_ceiling).share.tolist()
    standings = []
    for running, fair in zip(load.running, allocation, strict=True):
        held = running / capacity
        ratio = _ratio(held, fair)
        reason = f"holds {held:.1%} of the cluster against an allocation of {fair:.1%}"
        standings.append(_Standing(ratio, fair, ratio < 1, 0.0, Tier.CLAIMING, reason))
    return standings


def _order(situation: Situation, tiers: list[Tier], ratios: list[float], hysteresis: float) -> list[int]:
    """Starts from last cycle's order. A domain overtakes only from a better tier or by more than a margin."""
    waits, names = situation.pressure.longest_wait, situation.domains
    keys = [(tier, -waits[i] if tier is Tier.OVERDUE else ratios[i]) for i, tier in enumerate(tiers)]
    place = {position.domain: position.rank for position in situation.previous}
    first_guess = [
        (place.get(name, len(place) + 1), keys[i], -situation.target[i], i) for i, name in enumerate(names)
    ]
    order: list[int] = []
    for _, (tier, key), _, i in sorted(first_guess):
        at, handicapped = len(order), (tier, key + (_AGE_MARGIN if tier is Tier.OVERDUE else hysteresis))
        while at and handicapped < keys[order[at - 1]]:
            at -= 1
        order.insert(at, i)
    return order


def _passed_over(seconds: float) -> str:
    return f"; its oldest job has been passed over for {show_duration(seconds)}"


def _ratio(has: float, fair: float) -> float:
    return min(has / fair, _FAR_AHEAD) if fair > 0 else _FAR_AHEAD


def _added(*lists: Sequence[float]) -> list[float]:
    return list(map(sum, zip(*lists, strict=True)))
