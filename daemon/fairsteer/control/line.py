"""A waiting job's place in line with steering and without, and what follows from that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

from fairsteer.control.cap_owner import Limit, Limits
from fairsteer.control.points import Points, Scales
from fairsteer.model.cluster import QueuedJob, Snapshot, Standing


class Verdict(StrEnum):
    """Whether steering is why a job waits."""

    YES = "yes"
    PARTLY = "partly"
    NO = "no"
    HELPS = "helps"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Line:
    """Places start at 1. Each task of an array counts as a job."""

    partition: str
    points: Points
    limit: Limit | None
    length: int
    place: int
    unsteered_place: int
    put_ahead: int
    """Jobs that are ahead of it, and would be behind it without steering."""
    put_behind: int
    """The reverse, with those that a cap of fairsteer's keeps out of line."""
    lead: tuple[int, int] | None
    """The least and the most that steering gave those put ahead, beyond what it gave this job."""
    to_pass: int
    """How many more points would take it past all of those."""
    in_higher_tiers: int
    free_gpus: float
    would_start: bool
    """The free GPUs would do for it, and for all that would be ahead of it without steering."""

    @property
    def verdict(self) -> Verdict:
        if self.limit and not self.limit.ours:
            return Verdict.NO
        # Its place can be the same, or better, and yet a job that does not fit now stands before it.
        if self.limit or self.place > self.unsteered_place or (self.put_ahead and self.would_start):
            return Verdict.YES if self.would_start else Verdict.PARTLY
        return Verdict.HELPS if self.place < self.unsteered_place else Verdict.NO


class _Turn(NamedTuple):
    """The larger goes first."""

    tier: int
    priority: int
    seniority: tuple[int, int]


def line_of(
    job: QueuedJob, snapshot: Snapshot, tiers: Mapping[str, int], scales: Scales, limits: Limits
) -> Line:
    """Of a job that names several partitions, in the one where it is nearest the front."""
    lines = (_line(job, name, snapshot, tiers, scales, limits) for name in job.partition.split(","))
    return min(lines, key=lambda line: (line.place, line.unsteered_place))


def _line(
    job: QueuedJob, name: str, snapshot: Snapshot, tiers: Mapping[str, int], scales: Scales, limits: Limits
) -> Line:
    near = {name}.union(*(node.partitions for node in snapshot.nodes if name in node.partitions))
    mine, tier = scales.weigh(job, name), tiers.get(name, 1)
    my_turn, my_unsteered = (_Turn(tier, p, _seniority(job)) for p in (mine.now, mine.unsteered))
    count: dict[tuple[bool, bool], int] = defaultdict(int)
    length, higher, wanted, to_pass, leads = job.tasks, 0, job.size.gpus, 0, set()
    for rival, capped, turn, unsteered in _rivals(job, near, snapshot, tiers, scales, limits):
        ahead, would_be = not capped and turn > my_turn, unsteered > my_unsteered
        count[ahead, would_be] += rival.tasks
        length += 0 if capped else rival.tasks
        higher += rival.tasks if ahead and turn.tier > tier else 0
        wanted += rival.tasks * rival.size.gpus if would_be else 0
        if ahead and not would_be:
            leads.add(turn.priority - unsteered.priority - (mine.now - mine.unsteered))
            to_pass = max(to_pass, turn.priority - mine.now + (turn.seniority > my_turn.seniority))
    free = _free_gpus(name, near, snapshot)
    return Line(
        partition=name,
        points=mine,
        limit=limits.on(job),
        length=length,
        place=1 + count[True, True] + count[True, False],
        unsteered_place=1 + count[True, True] + count[False, True],
        put_ahead=count[True, False],
        put_behind=count[False, True],
        lead=(min(leads), max(leads)) if leads else None,
        to_pass=to_pass,
        in_higher_tiers=higher,
        free_gpus=free,
        would_start=job.size.gpus > 0 and wanted <= free and _waits_its_turn(job),
    )


def _rivals(
    job: QueuedJob,
    near: set[str],
    snapshot: Snapshot,
    tiers: Mapping[str, int],
    scales: Scales,
    limits: Limits,
) -> Iterator[tuple[QueuedJob, bool, _Turn, _Turn]]:
    """Each job that could take its nodes, whether a cap of ours holds that one, and its two turns."""
    for rival in snapshot.queue:
        if rival.standing not in (Standing.READY, Standing.CAPPED) or rival.job_id == job.job_id:
            continue
        names = [name for name in rival.partition.split(",") if name in near]
        if not names or ((limit := limits.on(rival)) and not limit.ours):
            continue
        weighed, seniority = [(tiers.get(n, 1), scales.weigh(rival, n)) for n in names], _seniority(rival)
        turn = max(_Turn(tier, points.now, seniority) for tier, points in weighed)
        unsteered = max(_Turn(tier, points.unsteered, seniority) for tier, points in weighed)
        yield rival, limit is not None, turn, unsteered


def _waits_its_turn(job: QueuedJob) -> bool:
    """Not if the scheduler says that it lacks something, such as a licence or a certain node."""
    return job.standing is Standing.CAPPED or job.reason in ("", "Priority")


def _seniority(job: QueuedJob) -> tuple[int, int]:
    """Ids rise with the time of submission, which breaks ties. An array's last tasks keep its id."""
    handle, own = (int("".join(takewhile(str.isdecimal, text)) or 0) for text in (job.handle, job.job_id))
    return -handle, -own if own != handle else -(2**32)


def _free_gpus(partition: str, near: set[str], snapshot: Snapshot) -> float:
    """At least so many: a job in a partition that shares some nodes is taken to run on those."""
    up = sum(node.size.gpus for node in snapshot.nodes if node.up and partition in node.partitions)
    running = (job for job in snapshot.queue if job.standing is Standing.RUNNING and job.partition in near)
    return max(up - sum(job.size.gpus for job in running), 0.0)
