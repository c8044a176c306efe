"""Chooses the loans that are wanted back. A recall destroys work, so none is made that may be of no use."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from fairsteer.control.queue import Queue
from fairsteer.model.cluster import QueuedJob, Standing, lineage
from fairsteer.model.knobs import Field, Kind, Knob, number
from fairsteer.model.loans import Run, Wanted
from fairsteer.model.plan import Position
from fairsteer.model.times import DAY, HOUR
from fairsteer.settings.levers import Loans

Rounds = Mapping[str, Collection[int]]
"""For a waiting job's id, when each cycle that recalled loans for it did so."""
MOST_ROUNDS = 2
"""A job that has not started after this many is held up by something that a count of GPUs does not show."""
_TINY = 1e-9


def is_contested(positions: Sequence[Position]) -> bool:
    """Whether one domain is past its due while another, which is short of its own, waits."""
    return any(p.lent_hours for p in positions) and any(p.short and p.waiting_jobs for p in positions)


def wanted_back(
    queue: Queue,
    positions: Sequence[Position],
    loans: Sequence[QueuedJob],
    noticed: Collection[Run],
    settings: Loans,
    rounds: Rounds,
) -> list[Wanted]:
    """Of `loans`, just enough to start the jobs at the head of the queue, while their domains are short.

    The scheduler gives freed GPUs to the head of the queue, so nothing is taken for a job behind one that
    has no claim, or for which there is not enough.
    """
    room = _Room(queue, positions)
    offered = room.offered(loans, noticed, settings)
    wanted: list[Wanted] = []
    closed: set[str] = set()
    for waiter in room.in_line() if offered else ():
        partitions, mine = set(waiter.partition.split(",")), room.owner(waiter)
        if partitions & closed or not room.is_within_caps(waiter):
            continue
        tried = sum(at >= waiter.eligible for at in rounds.get(waiter.job_id, ()))
        has_claim = mine is not None and mine.short and tried < MOST_ROUNDS
        taken = room.enough_for(waiter, offered) if has_claim else None
        if mine is None or taken is None or len(wanted) + len(taken) > settings.recalls_per_cycle:
            closed |= partitions
            if all(job.partition in closed for job in offered):
                break
            continue
        for job in taken:
            theirs = room.give_back(job)
            reason = f"{theirs.domain} {theirs.reason}, while {mine.domain} {mine.reason}"
            wanted.append(Wanted(job, theirs.domain, reason, waiter.job_id))
            offered.remove(job)
        room.hold(waiter, 1)
    return wanted


class _Room:
    """The cluster as it would be after the recalls and starts chosen so far."""

    def __init__(self, queue: Queue, positions: Sequence[Position]) -> None:
        self.queue = queue
        self._in_partition: defaultdict[str, float] = defaultdict(float)
        self._under: defaultdict[tuple[str, str], float] = defaultdict(float)
        """The GPUs held, by account and QOS."""
        by_name = {position.domain: position for position in positions}
        self._places = [*(by_name[name] for name in self.queue.matcher.domains), None]
        self._over = {position.domain: position.lent_hours for position in positions}
        self._running = [job for job in self.queue.snapshot.queue if job.standing is Standing.RUNNING]
        for job in self._running:
            self.hold(job, 1)

    def owner(self, job: QueuedJob) -> Position | None:
        """Of a job that counts."""
        return self._places[self.queue.domain_of(job)]

    def offered(
        self, loans: Iterable[QueuedJob], noticed: Collection[Run], settings: Loans
    ) -> list[QueuedJob]:
        """Those under notice go first, so that the choice holds still; then those that could run on longest.

        One that must soon end anyway is not worth its lost work.
        """
        lasting = (job for job in loans if self._time_left(job) >= settings.grace + settings.minimum_run)
        return sorted(
            filter(self._is_lent, lasting),
            key=lambda job: (Run.of(job) not in noticed, -self._time_left(job)),
        )

    def in_line(self) -> Iterator[QueuedJob]:
        """In the scheduler's order. An array comes once for each task that its throttle still lets start."""
        ready = [
            (-job.priority, place.rank if place else math.inf, job.eligible, job)
            for place, jobs in zip(self._places, self.queue.waiting, strict=True)
            for job in jobs
            if job.standing is Standing.READY
        ]
        begun = Counter(job.handle for job in self._running)
        for *_, job in sorted(ready, key=lambda entry: entry[:3]):
            for _ in range(job.tasks - begun[job.handle]):
                yield job

    def is_within_caps(self, job: QueuedJob) -> bool:
        snapshot = self.queue.snapshot

        def above(account: str, qos: str) -> list[tuple[Kind, str]]:
            return [(Kind.QOS, qos), *((Kind.ACCOUNT, name) for name in lineage(account, snapshot.accounts))]

        return all(
            job.size.gpus + sum(held for at, held in self._under.items() if bound in above(*at)) <= cap
            for bound in above(job.account, job.qos)
            if (cap := number(snapshot.values.get(Knob(*bound, Field.GPU_CAP)))) is not None
        )

    def enough_for(self, waiter: QueuedJob, offered: Iterable[QueuedJob]) -> list[QueuedJob] | None:
        partitions, amount = set(waiter.partition.split(",")), self.queue.meter.amount
        nodes = [node for node in self.queue.nodes if partitions.intersection(node.partitions)]
        sharing = {name for node in nodes for name in node.partitions}
        held = sum(self._in_partition[name] for name in sharing)
        useful = (
            (job, amount(job.size)) for job in offered if job.partition in partitions and self._is_lent(job)
        )
        return _just_enough(useful, amount(waiter.size) - max(self.queue.meter.capacity(nodes) - held, 0.0))

    def give_back(self, job: QueuedJob) -> Position:
        """A limit of weeks says little, so at most a day of it counts toward what its domain is over by."""
        owner = self.owner(job)
        assert owner is not None
        self._over[owner.domain] -= self.queue.meter.amount(job.size) * min(self._time_left(job), DAY) / HOUR
        self.hold(job, -1)
        return owner

    def hold(self, job: QueuedJob, sign: int) -> None:
        self._in_partition[job.partition.partition(",")[0]] += sign * self.queue.meter.amount(job.size)
        self._under[job.account, job.qos] += sign * job.size.gpus

    def _is_lent(self, job: QueuedJob) -> bool:
        owner = self.owner(job)
        return owner is not None and self._over[owner.domain] > 0

    def _time_left(self, job: QueuedJob) -> float:
        return (job.start or 0) + (job.timelimit or math.inf) - self.queue.snapshot.taken


def _just_enough(offered: Iterable[tuple[QueuedJob, float]], lacking: float) -> list[QueuedJob] | None:
    """The first that add up to `lacking`, less any that a later, wider one makes needless."""
    taken = []
    for job, width in offered:
        if lacking <= _TINY:
            break
        taken.append((job, width))
        lacking -= width
    if lacking > _TINY:
        return None
    kept = []
    for job, width in reversed(taken):
        if lacking + width <= _TINY:
            lacking += width
        else:
            kept.append(job)
    return kept[::-1]
