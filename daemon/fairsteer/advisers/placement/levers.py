"""The levers that act on classes: a waiting job's preferred pool, and the priorities of partitions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from statistics import fmean

import numpy as np

from fairsteer.advisers.placement.files import unknown_features
from fairsteer.advisers.placement.live import Preference, Scene, own_choice
from fairsteer.control.levers.base import Ground, Lever, Wish
from fairsteer.control.levers.priorities import Normalised
from fairsteer.model.classes import CLASSES
from fairsteer.model.cluster import QueuedJob, Standing, prefer_knob
from fairsteer.model.findings import Finding, Level
from fairsteer.model.knobs import Field, Kind, Knob, amount
from fairsteer.model.plan import Position
from fairsteer.model.text import listed
from fairsteer.settings.advisers.placement import POOLS, ClassPriority

_UNMEETABLE = "BadConstraints"
_LOOKED_AT = 5
"""For each job that may be set, how many of the queue's are tried."""


class PreferredPool(Lever):
    """A job that it no longer covers has its preference taken back, which frees it if Slurm held it."""

    name = "job_placement"
    acts_when_idle = True
    looks_at_jobs = True

    def __init__(self, ground: Ground, scene: Scene, most: int, given_up: Collection[Knob] = ()) -> None:
        super().__init__(ground)
        self._scene, self._most, self._given_up = scene, most, given_up

    @cached_property
    def _advice(self) -> dict[Knob, tuple[QueuedJob, Preference]]:
        """For the jobs set earlier, and then the queue's head. Ready jobs go before blocked ones."""
        held, snapshot = self.ground.holdings, self.ground.queue.snapshot
        waiting = [job for job in snapshot.queue if job.standing is not Standing.RUNNING]
        stuck = {job.handle for job in waiting if job.reason == _UNMEETABLE}
        waiting.sort(
            key=lambda job: (prefer_knob(job) not in held, job.standing is Standing.BLOCKED, -job.priority)
        )
        jobs = {prefer_knob(job): job for job in waiting if job.handle not in stuck and self._may_touch(job)}
        advice: dict[Knob, tuple[QueuedJob, Preference]] = {}
        for knob, job in list(jobs.items())[: self._most * _LOOKED_AT]:
            if len(advice) < self._most and (preference := self._scene.preference(job)):
                advice[knob] = (job, preference)
        return advice

    def _may_touch(self, job: QueuedJob) -> bool:
        ground, knob = self.ground, prefer_knob(job)
        if knob not in ground.values or ground.original(knob) or knob in self._given_up or own_choice(job):
            return False
        return all(ground.queue.meter.covers(name, job.qos) for name in job.partition.split(","))

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        return [(knob, self.ground.queue.matcher.name_of(job)) for knob, (job, _) in self._advice.items()]

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        for knob, (job, preference) in self._advice.items():
            found = self._scene.prediction(job)
            kind = f"{found.job_class} ({found.confidence:.0%} sure)"
            if preference.placed_as is not found.job_class:
                kind += f", but with more at stake as {preference.placed_as},"
            reason = f"{kind} suits the pool {preference.pool}"
            yield Wish(knob, preference.features, self.name, self.knobs[knob], reason, 0)

    def check(self) -> Iterable[Finding]:
        nodes, settings = self.ground.queue.snapshot.nodes, self._scene.fleet.settings
        for message in unknown_features(nodes, settings):
            yield self.finding(Level.WARNING, "features", message, "correct it under advisers.placement")
        marks = {name.lower() for pool in POOLS for name in settings.features_of(pool)}
        if not any(name.lower() in marks for node in nodes for name in node.detail.features):
            message = f"no node has a feature that marks a pool ({listed(sorted(marks))})"
            fix = "name your nodes' features under advisers.placement.pools, or add these in slurm.conf"
            yield self.finding(Level.NO_EFFECT, "pools", message, fix)


class PartitionsByClass(Normalised):
    """A partition in which a domain waits that is short of its due always has the top value."""

    name = "class_priority"
    kinds = (Kind.PARTITION,)
    acts_when_idle = True
    looks_at_jobs = True

    def __init__(self, ground: Ground, scene: Scene, settings: ClassPriority, rival: bool) -> None:
        """`rival` tells whether the partition_priority lever is on too."""
        super().__init__(ground, settings.top)
        self._scene, self._partitions, self._rival = scene, settings.partitions, rival

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        return [(Knob(Kind.PARTITION, name, Field.PRIORITY), "") for name in self._partitions]

    def wishes(self, positions: Sequence[Position]) -> Iterable[Wish]:
        queue, short = self.ground.queue, {p.domain for p in positions if p.short or p.starved}
        waiting: defaultdict[str, list[QueuedJob]] = defaultdict(list)
        for job in filter(queue.wants_room, queue.snapshot.queue):
            for name in job.partition.split(","):
                waiting[name].append(job)
        worth = [self._scene.fleet.settings.priority_of(each) for each in CLASSES]
        for knob in self.knobs:
            jobs, part = waiting[knob.name], 1.0
            if due := sorted(short.intersection(map(queue.matcher.name_of, jobs))):
                reason = f"{listed(due)}, short of its due, waits there"
            elif jobs:
                part = round(
                    fmean(np.dot(self._scene.prediction(job).probabilities, worth) for job in jobs), 1
                )
                reason = f"the classes of the jobs that wait there have a mean priority of {part:g}"
            else:
                reason = "no job waits there"
            wish = self.wish(knob, max(round(self.top * part), 1), reason)
            # Coming up in steps would keep a domain from its due for longer.
            yield wish._replace(span=2**31) if amount(wish.value) > amount(self.ground.values[knob]) else wish

    def check(self) -> Iterable[Finding]:
        ground, ours = self.ground, set(self._partitions)
        if self._rival:
            message = "the partition_priority lever sets partitions' priorities too"
            yield self.finding(Level.HARM, "objects", message, "keep one of the two")
        if missing := sorted(ours - {knob.name for knob in self.knobs}):
            fix = f"correct it under levers.{self.name}"
            yield self.finding(Level.NO_EFFECT, "objects", f"there is no partition {listed(missing)}", fix)
        sharing = {
            name for n in ground.queue.snapshot.nodes if ours & {*n.partitions} for name in n.partitions
        }
        factor = {
            name: amount(ground.values.get(Knob(Kind.PARTITION, name, Field.PRIORITY))) for name in sharing
        }
        if behind := sorted(n for n in sharing - ours - {*ground.other_partitions} if factor[n] < self.top):
            message = f"jobs in {listed(behind)}, on the same nodes, would fall behind whatever their due"
            yield self.finding(Level.HARM, "left-behind", message, "add each to this lever's `partitions`")
        yield from self.check_scale()
        yield from self.leak([name for name in ground.other_partitions if name in ours], [])
