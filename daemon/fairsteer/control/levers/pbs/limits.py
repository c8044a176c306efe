"""Caps on PBS, whose limits know projects, groups and queues, but no accounts and no tree."""

from collections.abc import Iterable
from functools import cached_property

from fairsteer.control.levers.gpu_caps import GpuCaps
from fairsteer.control.levers.pbs.names import sole_names, strays
from fairsteer.model.cluster import QueuedJob, Standing, caps_over
from fairsteer.model.findings import Finding
from fairsteer.model.knobs import Field, Kind, Knob


class RunLimits(GpuCaps):
    by_account = False
    needs = "one project, group or queue of its own"
    remedy = "give each exactly one name under `projects`, `groups` or `queues`, or use domain_priority"

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        for domain, (kind, name) in sole_names(self.ground).items():
            if kind != "account":
                yield Knob(Kind(kind), name, Field.GPU_CAP), domain

    def _widest(self, knob: Knob) -> float:
        return self._widest_under.get(knob, 0)

    @cached_property
    def _widest_under(self) -> dict[Knob, float]:
        ready = (
            j for j in self.ground.queue.snapshot.queue if j.standing in (Standing.READY, Standing.CAPPED)
        )
        kinds = {(job.size.gpus, job.project, job.group, job.partition): job for job in ready}
        return {knob: key[0] for key in sorted(kinds) for knob in caps_over(kinds[key], {})}

    def check_bounds(self) -> Iterable[Finding]:
        ground = self.ground
        queues = {knob.name for knob in self.knobs if knob.kind == Kind.QUEUE}
        bound = queues if len(queues) == len(self.knobs) else ground.queue.snapshot.gpu_partitions
        yield from self.leak([name for name in ground.other_partitions if name in bound], [])
        owners = {knob[:2]: domain for knob, domain in self.knobs.items()}

        def owner(job: QueuedJob) -> str | None:
            over = ((Kind.PROJECT, job.project), (Kind.GROUP, job.group), (Kind.QUEUE, job.partition))
            return " and ".join(owners[each] for each in over if each in owners) or None

        yield from strays(self, owner, "capped")
