"""A heuristic that prices each place in joules: its energy, and what its delay costs the tasks to come."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairsteer.advisers.workflow.offer import Offer, Option


class Prices(NamedTuple):
    options: Sequence[Option]
    joules: Sequence[float]
    best: Option
    can_wait: bool
    """Whether the best place would still be in time after a wait."""
    wait: bool
    """Whether waiting is better still."""


@dataclass(frozen=True)
class Lookahead:
    """A task has two due times. The soft one shares out the slack, and the hard one guards the deadline.

    The defaults are the tuned settings.
    """

    slack: float = 0.75
    """How much of their share of the slack the later tasks keep, at the soft due time."""
    boots: float = 1.5
    """Hosts' starts kept in hand at the hard one, if the later tasks are many."""
    reserve: float = 0.2
    """And this part of their time."""
    later: float = 2.0
    """And so many standard deviations of it."""
    safety: float = 4.0
    """Standard deviations added to this task's time. Half of them count against the soft due time."""
    soft_price: float = 1.0
    hard_price: float = 40.0
    """Of a second past each due time, as multiples of the workflow's usual power."""
    fair: float = 0.25
    """The weight of its cores' part of the host's static energy."""
    stay: float = 0.05
    """The weight of the host's whole longer stay, beside its own part of that."""
    vacancy: float = 1.0
    """The weight of the part of that stay which the ready tasks cannot fill."""
    delay: float = 10.0
    """Joules for each second until the task starts."""
    patience: float = 1.0
    """It waits rather than start a host, if its slots can clear the ready tasks in this part of the time."""
    order: str = "heft"

    def choose(self, offer: Offer) -> Option | None:
        prices = self.price(offer)
        return None if prices.wait else prices.best

    def price(self, offer: Offer) -> Prices:
        request, now, noise = offer.flow.request, offer.floor.now, offer.floor.noise
        options, (soft, hard) = offer.everywhere(), self._dues(offer)
        later = self.later * noise * request.ahead[offer.task].exposed
        doubts = [(option.end, self.safety * noise * option.exposed) for option in options]
        soft_ends = [end + doubt / 2 for end, doubt in doubts]
        hard_ends = [end + math.hypot(doubt, later) for end, doubt in doubts]
        joules = [self._energy(option, now, offer.flow.ready_work) for option in options]
        for ends, due, rate in ((soft_ends, soft, self.soft_price), (hard_ends, hard, self.hard_price)):
            limit, watts = max(due, min(ends)), rate * request.usual_joules / request.deadline
            for at, end in enumerate(ends):
                if end > limit:
                    joules[at] += watts * (end - limit)
        at = joules.index(min(joules))
        best = options[at]
        safe_left = hard - (hard_ends[at] - best.end) - now
        left, takes = min(soft - now, safe_left), best.end - now
        can_wait = offer.may_wait and takes < safe_left
        wait = can_wait and not best.host and offer.backlog + takes < self.patience * left
        return Prices(options, joules, best, can_wait, wait)

    def _dues(self, offer: Offer) -> tuple[float, float]:
        p, ahead, latest = offer.floor.platform, offer.flow.request.ahead[offer.task], offer.latest_end
        crowd = ahead.work / (ahead.work + p.top_speed * ahead.seconds + 1e-6)
        return (
            latest - self.slack * max(latest - offer.sub_deadline, 0),
            latest - self.boots * p.host_boot * crowd - self.reserve * ahead.seconds,
        )

    def _energy(self, option: Option, now: float, ready_work: float) -> float:
        joules = option.own + self.fair * option.fair + self.delay * (option.start - now)
        if not option.stay:
            return joules
        vacant = 1 - ready_work / option.room if option.room > ready_work else 0.0
        return joules + option.stay * (1 / option.company + self.stay + self.vacancy * vacant)
