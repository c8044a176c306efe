"""Places a whole queue, greedily and in its order."""

import warnings
from collections.abc import Sequence

import numpy as np

from fairsteer.advisers.placement.fleet import Fleet, Task
from fairsteer.advisers.placement.ranking import Ranker, Ranking
from fairsteer.model.jobtable import Indices
from fairsteer.model.shares import vector

LARGE = 200
"""A queue with more jobs is clustered."""
_CLUSTERS = 24
_USES = 16
"""After this many jobs, a cluster's ranking is too old."""


def place_all(fleet: Fleet, tasks: Sequence[Task], *, cluster: bool | None = None) -> list[Indices]:
    """Each job's nodes, or none where there is no room. What they take is taken from `fleet`."""
    ranker, placed = Ranker(fleet), []
    shared = _Shared(ranker, tasks) if (len(tasks) > LARGE if cluster is None else cluster) else None
    for number, task in enumerate(tasks):
        if shared:
            chosen = shared.choose(number, task)
        else:
            ranking = ranker.rank(task)
            chosen = ranker.choose(task, ranking.nodes, ranking.scores)
        fleet.take(task, chosen.tolist())
        placed.append(chosen)
    return placed


def clusters_of(tasks: Sequence[Task]) -> list[int]:
    """By k-means on what the jobs ask for and their chances of each class."""
    from scipy.cluster.vq import kmeans2

    asked = np.log1p(vector([(*task.need, task.nodes, task.seconds) for task in tasks]))
    points = np.hstack([asked, vector([task.prediction.probabilities for task in tasks])])
    points = (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-9)
    distinct, of_task = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= _CLUSTERS:
        return list(of_task.ravel().tolist())
    starts = distinct[np.random.default_rng(0).choice(len(distinct), _CLUSTERS, replace=False)]
    with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
        return list(kmeans2(points, starts, minit="matrix")[1].tolist())


class _Shared:
    """Like jobs share one ranking of all nodes. Room and fit are still checked for each."""

    def __init__(self, ranker: Ranker, tasks: Sequence[Task]) -> None:
        self._ranker, self._cluster = ranker, clusters_of(tasks) if tasks else []
        self._rankings: dict[tuple[object, ...], tuple[Ranking, int]] = {}
        self._spreads = ranker.settings.load == "spread"

    def choose(self, number: int, task: Task) -> Indices:
        ranker = self._ranker
        candidates = ranker.candidates(task, ranker.fleet.room(task))
        if np.count_nonzero(candidates) < task.nodes:
            return np.zeros(0, dtype=np.intp)
        key = (self._cluster[number], ranker.placed_as(task), ranker.in_margin(task))
        ranking, uses = self._rankings.get(key, (None, 0))
        if ranking is None or uses == _USES or self._spreads:
            ranking, uses = ranker.rank(task, ranker.fleet.open), 0
        self._rankings[key] = (ranking, uses + 1)
        usable = candidates[ranking.nodes]
        return ranker.choose(task, ranking.nodes[usable], ranking.scores[usable])
