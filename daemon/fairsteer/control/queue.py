"""The queue as the controller sees it: by domain, and only what is in scope."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fairsteer.control.meter import Meter
from fairsteer.control.runs import total_by
from fairsteer.model.cluster import Node, QueuedJob, Snapshot, Standing, caps_over
from fairsteer.model.jobtable import Indices
from fairsteer.model.knobs import Knob
from fairsteer.model.shares import Vector, vector
from fairsteer.policy.matching import Matcher, partition_in_scope

_names = attrgetter("account", "project", "group", "partition")


class Side(NamedTuple):
    """The running jobs or the waiting ones, as columns."""

    jobs: list[QueuedJob]
    domain: Indices
    width: Vector
    totals: Vector
    """Of `width`, by domain."""


@dataclass(frozen=True)
class Queue:
    snapshot: Snapshot
    meter: Meter
    matcher: Matcher
    our_caps: Collection[Knob] = ()
    """A job that waits at a cap of ours is demand; one at the site's own limit is not."""
    _at_our_cap: dict[tuple[str, ...], bool] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def nodes(self) -> list[Node]:
        scope = self.meter.scope
        up = (node for node in self.snapshot.nodes if node.up)
        return [node for node in up if any(partition_in_scope(scope, name) for name in node.partitions)]

    @cached_property
    def capacity(self) -> float:
        return self.meter.capacity(self.nodes)

    @cached_property
    def running(self) -> list[list[QueuedJob]]:
        """By domain, with `unassigned` last."""
        return self._sorted[0]

    @cached_property
    def waiting(self) -> list[list[QueuedJob]]:
        """By domain, with `unassigned` last. Only jobs that would run if there were room."""
        return self._sorted[1]

    @cached_property
    def unassigned_accounts(self) -> set[str]:
        """Of the jobs that count, whatever their standing."""
        return {names[0] for names, domain in self._domains.items() if domain == self.matcher.unassigned}

    @cached_property
    def counted(self) -> list[QueuedJob]:
        covers, amount = self.meter.covers, self.meter.amount
        return [job for job in self.snapshot.queue if amount(job.size) > 0 and covers(job.partition, job.qos)]

    @property
    def blocked(self) -> frozenset[str]:
        """The ids of waiting jobs that are no demand, in scope or not."""
        free = (Standing.RUNNING, Standing.READY)
        held = (job for job in self.snapshot.queue if job.standing not in free)
        return frozenset(job.job_id for job in held if not self.wants_room(job))

    def wants_room(self, job: QueuedJob) -> bool:
        if job.standing != Standing.CAPPED:
            return job.standing == Standing.READY
        if (names := (job.qos, *_names(job))) not in self._at_our_cap:
            knobs = caps_over(job, self.snapshot.accounts)
            self._at_our_cap[names] = any(knob in self.our_caps for knob in knobs)
        return self._at_our_cap[names]

    @cached_property
    def held(self) -> Side:
        return self._side(self.running)

    @cached_property
    def asked(self) -> Side:
        return self._side(self.waiting)

    def _side(self, by_domain: list[list[QueuedJob]]) -> Side:
        jobs, amount = list(chain.from_iterable(by_domain)), self.meter.amount
        domain = np.repeat(np.arange(len(by_domain)), [len(group) for group in by_domain])
        width = vector([amount(job.size) * job.tasks for job in jobs])
        return Side(jobs, domain, width, total_by(domain, width, len(by_domain)))

    def domain_of(self, job: QueuedJob) -> int:
        """Of a job that counts."""
        return self._domains[_names(job)]

    @cached_property
    def _domains(self) -> dict[tuple[str, ...], int]:
        return {names: self.matcher.index(*names) for names in set(map(_names, self.counted))}

    @cached_property
    def _sorted(self) -> tuple[list[list[QueuedJob]], ...]:
        running: list[list[QueuedJob]] = [[] for _ in range(self.matcher.unassigned + 1)]
        waiting: list[list[QueuedJob]] = [[] for _ in running]
        domains, ready, runs = self._domains, Standing.READY, Standing.RUNNING
        for job in self.counted:
            if job.standing is runs:
                running[domains[_names(job)]].append(job)
            elif job.standing is ready or self.wants_room(job):
                waiting[domains[_names(job)]].append(job)
        return running, waiting
