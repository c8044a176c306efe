"""Chooses the nodes for a hinted job, and says that choice in Slurm's terms."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.hints.placing.conflicts import Conflict, settled
from fairsteer.advisers.hints.placing.fitting import Fitting, nodes_needed
from fairsteer.advisers.hints.placing.floor import GATHERS, NODE, OF_GROUP, SPREADS, Floor
from fairsteer.advisers.hints.placing.placements import Placements
from fairsteer.advisers.hints.placing.profiles import LEVELS
from fairsteer.advisers.hints.placing.scoring import Scorer, Scores
from fairsteer.model.cluster import QueuedJob
from fairsteer.model.hints import Intent, IntentName
from fairsteer.model.jobtable import Mask

_MOST_FEATURES = 32
_PLAIN = re.compile(r"\w[\w.:+-]*", re.ASCII)


class Choice(NamedTuple):
    scores: Scores
    """Of the intents that are followed."""
    conflicts: Sequence[Conflict]
    chosen: Mask
    """The nodes on which the job should run. It fits on them."""
    prefer: str = ""
    """Features that all of them have, and that some other candidate lacks."""
    excluded: Sequence[str] = ()
    """The other nodes, unless `prefer` says the choice exactly and nothing is to be avoided."""
    set_aside: Sequence[tuple[Intent, str]] = ()
    """What the scheduler cannot be told for this job, and why."""


class Placer:
    """Give it the jobs of a group in a fixed order: each counts as placed for those that follow."""

    def __init__(
        self, floor: Floor, queue: Sequence[QueuedJob], now: float, *, others_jobs: bool = False
    ) -> None:
        self.floor, self.fitting, self._now = floor, Fitting(floor), now
        self._placements = Placements(floor, queue, others_jobs=others_jobs)
        self._scorer = Scorer(floor, self._placements, now)
        self._named, self._tasks = Counter[tuple[str, str]](), Counter[str]()
        for job in queue:
            self._named[job.user, job.detail.name] += job.tasks * bool(job.detail.name)
            self._tasks[job.handle] += job.tasks

    def place(
        self,
        job: QueuedJob,
        intents: Sequence[Intent],
        excluded: Iterable[str] = (),
        earlier: Mask | None = None,
    ) -> Choice:
        """`excluded` is the job's own list. `earlier` is where it was sent before, which settles ties."""
        candidates, room = self.fitting.candidates(job, excluded), self.fitting.room(job)
        followed, conflicts = settled(intents, self.floor, candidates)
        aside = [(intent, why) for intent in followed if (why := self._out_of_reach(job, intent))]
        followed = [intent for intent in followed if intent.name not in {each.name for each, _ in aside}]
        scores = self._scorer.score(job, followed, candidates, room > 0)
        lasting = [intent for intent in followed if intent.name is not IntentName.FINISH_WITHIN]
        if not lasting or not self.fitting.can_hold(job, candidates):
            return Choice(scores, conflicts, candidates, set_aside=aside)
        # Which nodes have room changes by the minute, and the scheduler sees to that itself.
        steady = self._scorer.score(job, lasting, candidates, room > 0)
        chosen = self._best(job, steady)
        if levels := [OF_GROUP[intent.name] for intent in lasting if intent.name in OF_GROUP]:
            chosen = self._one_place(job, steady, chosen, levels, earlier)
        roomiest = sorted(np.flatnonzero(chosen), key=lambda node: room[node] < 1)[: nodes_needed(job)]
        self._placements.send(job, (self.floor.names[node] for node in roomiest), self._now)
        return Choice(scores, conflicts, chosen, *self._in_slurm(job, steady, chosen), aside)

    def _group_size(self, job: QueuedJob) -> int:
        return max(self._named[job.user, job.detail.name], self._tasks[job.handle])

    def _out_of_reach(self, job: QueuedJob, intent: Intent) -> str:
        level = OF_GROUP.get(intent.name)
        if level and self._group_size(job) < 2:
            return "no other job of yours has its name, and it is no array"
        if level and not any(self.floor.places[each].any() for each in _seen_at(intent, level)):
            return f"no node's {level} is known"
        if intent.name in SPREADS and job.detail.array:
            return "the waiting tasks of an array can only be sent to the same nodes; submit jobs of one name"
        return ""

    def _best(self, job: QueuedJob, scores: Scores) -> Mask:
        """The candidates with the highest total, and the next ones too until the job fits."""
        for total in np.unique(scores.totals[scores.candidates])[::-1]:
            best: Mask = scores.candidates & (scores.totals >= total)
            if self.fitting.can_hold(job, best):
                return best
        return scores.candidates

    def _one_place(
        self, job: QueuedJob, scores: Scores, best: Mask, levels: Sequence[str], earlier: Mask | None
    ) -> Mask:
        """Of places that are equally good one must be picked, or the next job could not reckon with it."""
        order, room = (NODE, *LEVELS), self.fitting.room(job)
        gathers = any(intent.name in GATHERS for intent in scores.intents)
        for level in order[min(map(order.index, levels)) :]:
            places = self.floor.places[level]
            free = np.minimum(np.bincount(places, room * best), self._group_size(job) if gathers else 1)
            kept = np.bincount(places, best & (best if earlier is None else earlier)) > 0
            known = dict.fromkeys(places[best & (places > 0)].tolist())
            for place in sorted(known, key=lambda place: (not kept[place], -free[place])):
                there: Mask = best & (places == place)
                if self.fitting.can_hold(job, there):
                    return there
        return best

    def _in_slurm(self, job: QueuedJob, scores: Scores, chosen: Mask) -> tuple[str, list[str]]:
        """Slurm drops a preference as soon as its nodes are busy, which is too soon for an avoidance, and
        for a group. An avoided node is excluded even while it is down."""
        hits = (scores.fits < 0).any(axis=0)
        others = (scores.candidates | (self.fitting.allowed(job) & hits)) & ~chosen
        if not others.any():
            return "", []
        prefer = "" if job.detail.constraint else features_for(self.floor, chosen, others)
        exact = bool(prefer) and not (self.fitting.having(prefer) & others).any()
        if not exact or any(intent.name in OF_GROUP for intent in scores.intents):
            return prefer, self.floor.listed(others)
        return prefer, self.floor.listed(others & hits)


def _seen_at(intent: Intent, level: str) -> Sequence[str]:
    return LEVELS if intent.name is IntentName.NEAR_GROUP else [level]


def features_for(floor: Floor, chosen: Mask, others: Mask) -> str:
    """Features joined by & or by |, that take in all of `chosen` and as few of `others` as can be."""
    usable = {name: mask for name, mask in floor.features.items() if _PLAIN.fullmatch(name)}
    common = {name: mask for name, mask in usable.items() if mask[chosen].all()}
    all_of, left = _cover(others, {name: ~mask for name, mask in common.items()})
    if left:
        any_of, left = _cover(chosen, {name: mask for name, mask in usable.items() if not mask[others].any()})
        if not left:
            return "|".join(any_of)
    return "&".join(all_of)


def _cover(target: Mask, sets: dict[str, Mask]) -> tuple[list[str], int]:
    """Greedily. Returns the names, and how many nodes they leave."""
    names: list[str] = []
    while sets and target.any() and len(names) < _MOST_FEATURES:
        name = max(sets, key=lambda name: np.count_nonzero(sets[name] & target))
        if not (sets[name] & target).any():
            break
        names.append(name)
        target = target & ~sets[name]
    return sorted(names), int(np.count_nonzero(target))
