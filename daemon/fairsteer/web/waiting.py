"""The jobs that wait, from the store's open records."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairsteer.control.meter import Meter
from fairsteer.model.grouping import grouped
from fairsteer.model.jobtable import JobTable
from fairsteer.model.times import iso
from fairsteer.policy.matching import Matcher
from fairsteer.policy.schema import Policy
from fairsteer.store.store import Store


@dataclass(frozen=True)
class Waiting:
    """Those that count as demand, longest wait first."""

    jobs: JobTable
    domains: NDArray[Any]
    meter: Meter

    @classmethod
    def of(cls, store: Store, policy: Policy | None) -> Self:
        jobs, meter = store.jobs.still_open(), Meter.of(policy, store.cluster) if policy else Meter()
        jobs = jobs.where(~jobs.has("start") & jobs.has("eligible") & ~jobs.flags("blocked"))
        if jobs:
            jobs = jobs.where(meter.counts(jobs) & (meter.amounts(jobs) > 0))
        jobs = jobs.take(np.argsort(jobs.numbers("eligible"), kind="stable"))
        if not (policy and jobs):
            return cls(jobs, np.full(len(jobs), None), meter)
        owners = grouped(jobs.arrow, "account", "project", "group", "partition")
        return cls(jobs, owners.each(Matcher(policy, store.jobs.tree()).name, object), meter)

    def longest(self, limit: int, domain: str | None, at: int) -> tuple[int, list[dict[str, Any]]]:
        """How many there are, and the first of them. A job whose begin time is yet to come does not wait."""
        wanted = self.jobs.numbers("eligible") <= at
        rows = np.flatnonzero(wanted if domain is None else wanted & (self.domains == domain))
        listed = [
            {"job_id": job.job_id, "domain": owner, "account": job.account, "user": job.user}
            | {"partition": job.partition, "amount": self.meter.amount(job.size), "tasks": job.tasks}
            | {"since": iso(job.eligible or 0), "waited_seconds": at - (job.eligible or 0)}
            for job, owner in zip(self.jobs.take(rows[:limit]), self.domains[rows[:limit]], strict=True)
        ]
        return len(rows), listed
