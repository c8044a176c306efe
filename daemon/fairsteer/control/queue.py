"""The queue as the controller sees it: by domain, and only what is in scope."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from fairsteer.control.meter import Meter
from fairsteer.model.cluster import Node, QueuedJob, Snapshot, Standing, lineage
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.shares import Vector, vector
from fairsteer.policy.matching import Matcher, partition_in_scope


@dataclass(frozen=True)
class Queue:
    snapshot: Snapshot
    meter: Meter
    matcher: Matcher
    our_caps: Collection[Knob] = ()
    """A job that waits at a cap of ours is demand; one at the site's own limit is not."""
    _at_our_cap: dict[tuple[str, str], bool] = field(default_factory=dict, init=False, repr=False)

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
        return self._by_domain([job for job in self.counted if job.standing == Standing.RUNNING])

    @cached_property
    def waiting(self) -> list[list[QueuedJob]]:
        """By domain, with `unassigned` last. Only jobs that would run if there were room."""
        return self._by_domain([job for job in self.counted if self.wants_room(job)])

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
        if (job.account, job.qos) not in self._at_our_cap:
            over_it = [(Kind.ACCOUNT, name) for name in lineage(job.account, self.snapshot.accounts)]
            knobs = (Knob(*on, Field.GPU_CAP) for on in [*over_it, (Kind.QOS, job.qos)])
            self._at_our_cap[job.account, job.qos] = any(knob in self.our_caps for knob in knobs)
        return self._at_our_cap[job.account, job.qos]

    def widths(self, jobs: Iterable[QueuedJob]) -> list[float]:
        amount = self.meter.amount
        return [amount(job.size) * job.tasks for job in jobs]

    def amounts(self, by_domain: list[list[QueuedJob]]) -> Vector:
        return vector([sum(self.widths(jobs)) for jobs in by_domain])

    def domain_of(self, job: QueuedJob) -> int:
        return self.matcher.index(job.account, "", "", job.partition)

    def _by_domain(self, jobs: list[QueuedJob]) -> list[list[QueuedJob]]:
        groups: list[list[QueuedJob]] = [[] for _ in range(self.matcher.unassigned + 1)]
        for job in jobs:
            groups[self.domain_of(job)].append(job)
        return groups
