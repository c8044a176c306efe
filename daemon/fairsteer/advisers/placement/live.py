"""A cluster's snapshot as placement sees it, and the pool that a waiting job should prefer."""

import math
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.classify.request import by_request
from fairsteer.advisers.placement.fleet import Fleet, Task, fewest_nodes, spread
from fairsteer.advisers.placement.ranking import LONG, Ranker
from fairsteer.model.classes import Classes, JobClass, Prediction
from fairsteer.model.cluster import QueuedJob, Snapshot, Standing
from fairsteer.model.forecast import DemandForecast
from fairsteer.model.hints import hint_in
from fairsteer.model.hostlist import expand
from fairsteer.model.jobtable import Mask
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.settings.advisers.classify import Labels
from fairsteer.settings.advisers.placement import POOLS, NodePool, Placement

_PLAIN_CONSTRAINT = re.compile(r"[\w.-]+(?:(?:[&,][\w.-]+)*|(?:\|[\w.-]+)*)")


class Preference(NamedTuple):
    pool: NodePool
    features: str
    """As Slurm's `Prefer` takes them."""
    nodes: Mask
    """Those that have one of the features and could hold the job."""
    placed_as: JobClass


def margin_from(forecast: DemandForecast | None, now: int) -> float:
    """How many more GPUs than expected may be wanted in the next step, one time in ten.

    Domains seldom all surge at once, so their excesses add as independent errors do.
    """
    if (
        forecast is None
        or forecast.resource != "gpu"
        or not forecast.start - forecast.step <= now < forecast.end
    ):
        return 0.0
    step = min((now - forecast.start) // forecast.step + 1, forecast.steps - 1)
    return math.hypot(*(d.demand.p90[step] - d.demand.p50[step] for d in forecast.domains.values()))


def own_choice(job: QueuedJob) -> str:
    """Why a job may not be given a preference. Empty if it may."""
    detail = job.detail
    reasons = {
        "it asks for features, which a preference would override": detail.constraint,
        "it names its nodes": detail.required,
        "it runs in a reservation": detail.reservation,
        "it is part of a heterogeneous job": detail.heterogeneous,
        "its comment holds a hint": hint_in(detail.comment) is not None,
        "it asks for shards of a GPU": job.size.shards,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


class Scene:
    def __init__(
        self, snapshot: Snapshot, settings: Placement, classes: Classes, labels: Labels, margin: float = 0.0
    ) -> None:
        self.snapshot, self._classes, self._labels = snapshot, classes, labels
        self.fleet = Fleet(snapshot.nodes, settings)
        self.fleet.margin = margin
        self._number = {name: number for number, name in enumerate(self.fleet.names)}
        self._known: dict[tuple[str, str], Mask] = {}
        for number, node in enumerate(snapshot.nodes):
            traits = {
                "partition": node.partitions,
                "feature": node.detail.features,
                "gpu": node.size.typed_gpus(),
            }
            for key in ((kind, name) for kind, names in traits.items() for name in names):
                if key not in self._known:
                    self._known[key] = self._nodes(())
                self._known[key][number] = True

    def prediction(self, job: QueuedJob) -> Prediction:
        return self._classes.jobs.get(job.handle) or by_request(job, self._labels)

    def task(self, job: QueuedJob) -> Task:
        """A job that runs is expected to go on for as long again, within its limit."""
        on = tuple(self._number[name] for name in job.detail.nodes if name in self._number)
        total, limit = (job.size.gpus, job.size.cpus, job.detail.memory), job.timelimit or math.inf
        nodes = len(on) or max(int(job.size.nodes), fewest_nodes(total, self.fleet))
        task = Task(job.job_id, spread(total, nodes), self.prediction(job), min(limit, LONG), nodes)
        if job.standing is not Standing.RUNNING:
            return task._replace(allowed=self._allowed(job))
        ran = max(self.snapshot.taken - (job.start or self.snapshot.taken), 0)
        left, movable = max(min(ran, limit - ran), 0), job.requeueable and not own_choice(job)
        return task._replace(seconds=left, allowed=self._allowed(job), on=on, ran=ran, movable=movable)

    def running(self) -> list[Task]:
        return [self.task(job) for job in self.snapshot.queue if job.standing is Standing.RUNNING]

    def waiting(self) -> list[Task]:
        """Those that wait only for room, in the scheduler's order."""
        ready = (job for job in self.snapshot.queue if job.standing is Standing.READY)
        return [self.task(job) for job in sorted(ready, key=lambda job: (-job.priority, job.eligible))]

    def preference(self, job: QueuedJob, prediction: Prediction | None = None) -> Preference | None:
        """The pool of the best node on an empty cluster, so that it holds however long the job waits.

        Slurm holds a job whose preference can never be met, so the pool must be able to run it in each
        of its partitions. There is none where it would change nothing.
        """
        task, ranker = self.task(job), self._on_empty
        task = task._replace(prediction=prediction or task.prediction)
        able = ranker.fleet.room(task)
        ranking = ranker.rank(task)
        best = ranker.choose(task, ranking.nodes, ranking.scores)
        if not len(best) or ranking.relaxed[ranking.nodes == best[0]].any():
            return None
        pool = POOLS[self.fleet.pool[best[0]]]
        marks = set(map(str.lower, self.fleet.settings.features_of(pool)))
        spelt = (name for kind, name in self._known if kind == "feature" and name.lower() in marks)
        features = sorted(name for name in spelt if (self.having("feature", [name]) & able).any())
        nodes = self.having("feature", features) & able
        each = (nodes & self.having("partition", [name]) for name in job.partition.split(","))
        if any(np.count_nonzero(there) < task.nodes for there in each) or (nodes == able).all():
            return None
        return Preference(pool, "|".join(features), nodes, ranking.placed_as)

    @cached_property
    def _on_empty(self) -> Ranker:
        """The margin and the worth of the best pool still count what is in use."""
        fleet = self.fleet.copy()
        fleet.free, fleet.wake = fleet.size.copy(), np.zeros(len(fleet))
        return Ranker(fleet, self.fleet)

    def _allowed(self, job: QueuedJob) -> Mask:
        """Of constraints, only lists of features are followed."""
        allowed, detail = self.having("partition", job.partition.split(",")), job.detail
        for kind in job.size.typed_gpus():
            allowed &= self.having("gpu", [kind])
        if _PLAIN_CONSTRAINT.fullmatch(detail.constraint):
            for part in re.split("[&,]", detail.constraint):
                allowed &= self.having("feature", part.split("|"))
        if len(detail.required) >= max(job.size.nodes, 1):
            allowed &= self._nodes(detail.required)
        if excluded := self.snapshot.values.get(Knob(Kind.JOB, job.handle, Field.EXCLUDED)):
            allowed &= ~self._nodes(expand(str(excluded)))
        return allowed

    def having(self, kind: str, names: Iterable[str]) -> Mask:
        """The nodes that have any of these."""
        found = self._nodes(())
        for name in names:
            found |= self._known.get((kind, name), False)
        return found

    def _nodes(self, names: Iterable[str]) -> Mask:
        found = np.zeros(len(self.fleet), dtype=np.bool_)
        found[[self._number[name] for name in names if name in self._number]] = True
        return found
