"""How methods are judged."""

import math
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from fairsteer.advisers.workflow.checker import refuse, violations
from fairsteer.advisers.workflow.scenario import Episode, Schedule

MISS = 3.0
"""In tuning and training alike, one deadline in a hundred is worth 3% of the energy."""
_LEVEL = 1e-9


class Score(NamedTuple):
    met: float
    utilisation: float
    joules: float

    @property
    def cost(self) -> float:
        return math.log(self.joules) + MISS * (1 - self.met)


def checked_score(episode: Episode, schedule: Schedule) -> Score:
    refuse(violations(episode, schedule))
    return Score(schedule.met / len(episode.requests), schedule.utilisation, schedule.joules)


def mean_score(scores: Sequence[Score]) -> Score:
    """Episodes count alike. The mean of energy is geometric, or the longest workflow would decide it."""
    joules = math.exp(fmean(math.log(score.joules) for score in scores))
    return Score(fmean(s.met for s in scores), fmean(s.utilisation for s in scores), joules)


def best_baseline(scores: Mapping[str, Score], learned: Collection[str]) -> str:
    """Deadlines come first. Of those that meet the most, it is the one with least energy."""
    plain = {name: score for name, score in scores.items() if name not in learned}
    most = max(score.met for score in plain.values())
    return min((name for name in plain if plain[name].met >= most - _LEVEL), key=lambda n: plain[n].joules)


def winner(scores: Mapping[str, Score], learned: Collection[str]) -> str:
    """A learned method must meet as many deadlines as the best baseline, and on less energy."""
    baseline = best_baseline(scores, learned)
    level = [name for name in learned if scores[name].met >= scores[baseline].met - _LEVEL]
    return min([baseline, *level], key=lambda name: scores[name].joules)
