"""The lever that adds priority points to single waiting jobs."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest

from fairsteer.control.levers.base import Ground, Lever
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.findings import Finding
from fairsteer.model.knobs import Field, Kind, Knob
from fairsteer.model.plan import Position


class JobSiteFactor(Lever):
    name = "job_site_factor"
    looks_at_jobs = True

    def __init__(self, ground: Ground, top: int, jobs_per_domain: int) -> None:
        super().__init__(ground, top)
        self.jobs_per_domain = jobs_per_domain

    def candidates(self) -> Iterable[tuple[Knob, str]]:
        """The head of each domain's queue, then the jobs set earlier, which must follow the order too."""
        queue, holdings = self.ground.queue, self.ground.holdings
        for domain, jobs in zip(queue.matcher.domains, queue.waiting, strict=False):
            ordered = sorted(filter(self._may_touch, jobs), key=lambda job: (-job.priority, job.eligible))
            head = list(dict.fromkeys(map(_knob, ordered)))[: self.jobs_per_domain]
            yield from ((knob, domain) for knob in head)
        for job in queue.counted:
            if _knob(job) in holdings and job.standing != Standing.RUNNING and self._may_touch(job):
                index = queue.domain_of(job)
                if index != queue.matcher.unassigned:
                    yield _knob(job), queue.matcher.domains[index]

    def _may_touch(self, job: QueuedJob) -> bool:
        """Not a job that also waits outside the scope, nor one whose site factor somebody else set."""
        covered = all(self.ground.queue.meter.covers(name, job.qos) for name in job.partition.split(","))
        return covered and not self.ground.original(_knob(job))

    def in_order(self, positions: Mapping[str, Position]) -> list[tuple[Knob, str]]:
        """Each domain's first job, then each one's second, so that a limit on writes cuts only the tails."""
        queues: dict[str, list[tuple[Knob, str]]] = {}
        for knob, domain in super().in_order(positions):
            queues.setdefault(domain, []).append((knob, domain))
        return [item for row in zip_longest(*queues.values()) for item in row if item]

    def check(self) -> Iterable[Finding]:
        return ()


def _knob(job: QueuedJob) -> Knob:
    return Knob(Kind.JOB, job.handle, Field.SITE_FACTOR)
