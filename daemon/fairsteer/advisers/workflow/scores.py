"""How methods are judged."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from fairsteer.advisers.workflow.checker import violations
from fairsteer.advisers.workflow.scenario import Episode, Schedule
from fairsteer.errors import FairsteerError

MISS = 3.0
"""In tuning and training alike, one deadline in a hundred is worth 3% of the energy."""
_LEVEL = 0.01


class Score(NamedTuple):
    met: float
    utilisation: float
    joules: float

    @property
    def cost(self) -> float:
        return math.log(self.joules) + MISS * (1 - self.met)


def checked_score(episode: Episode, schedule: Schedule) -> Score:
    if found := violations(episode, schedule):
        raise FairsteerError(f"a simulated schedule is unsound, a fault in fairsteer: {found[0].detail}")
    return Score(schedule.met / len(episode.requests), schedule.utilisation, schedule.joules)


def mean_score(scores: Sequence[Score]) -> Score:
    """Episodes count alike. The mean of energy is geometric, or the longest workflow would decide it."""
    joules = math.exp(fmean(math.log(score.joules) for score in scores))
    return Score(fmean(s.met for s in scores), fmean(s.utilisation for s in scores), joules)


def winner(scores: Mapping[str, Score]) -> str:
    """Deadlines come first. Of the methods within a point of the most, it is the one with least energy."""
    most = max(score.met for score in scores.values())
    return min((name for name in scores if scores[name].met >= most - _LEVEL), key=lambda n: scores[n].joules)
