"""Where jobs run, and where others have just been sent."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fairsteer.advisers.hints.placing.floor import Floor
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.shares import Vector

RECENT = 10
"""Seconds for which a job counts as being where it was sent."""


class _Placed(NamedTuple):
    job: QueuedJob
    nodes: list[int]
    sent: float | None = None


def same_group(one: QueuedJob, other: QueuedJob) -> bool:
    """A group is one person's, so that nobody joins or steers another's by taking its name."""
    named_alike = bool(one.detail.name) and one.detail.name == other.detail.name
    return one.user == other.user and (one.handle == other.handle or named_alike)


class Placements:
    def __init__(self, floor: Floor, queue: Iterable[QueuedJob], *, others_jobs: bool = False) -> None:
        """With `others_jobs`, a hint can name the jobs of other users too."""
        self._floor, self._others_jobs = floor, others_jobs
        self._by_user: dict[str, dict[str, _Placed]] = {}
        for job in queue:
            if job.standing is Standing.RUNNING:
                self._add(job, job.detail.nodes, None)

    def send(self, job: QueuedJob, nodes: Iterable[str], now: float) -> None:
        """A burst would otherwise be scored as if none of its jobs had been placed."""
        self._add(job, nodes, now)

    def _add(self, job: QueuedJob, nodes: Iterable[str], sent: float | None) -> None:
        known = self._floor.number
        numbers = [known[name] for name in map(str.lower, nodes) if name in known]
        self._by_user.setdefault(job.user, {})[job.job_id] = _Placed(job, numbers, sent)

    def of_group(self, job: QueuedJob, now: float) -> Vector:
        """For each node, how many other jobs of its group are there."""
        return self._count([job.user], job, lambda other: same_group(job, other), now)

    def of_names(self, job: QueuedJob, names: Iterable[str], now: float) -> Vector:
        """The same for the jobs that have one of these names or ids."""
        wanted, users = set(names), self._by_user if self._others_jobs else [job.user]
        return self._count(users, job, lambda o: wanted & {o.detail.name.lower(), o.job_id, o.handle}, now)

    def _count(
        self, users: Iterable[str], but: QueuedJob, counts: Callable[[QueuedJob], object], now: float
    ) -> Vector:
        nodes = [
            node
            for user in users
            for job, nodes, sent in self._by_user.get(user, {}).values()
            if job.job_id != but.job_id and (sent is None or 0 <= now - sent <= RECENT) and counts(job)
            for node in nodes
        ]
        return np.bincount(np.array(nodes, dtype=np.intp), minlength=len(self._floor)).astype(np.float64)
