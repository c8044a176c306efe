"""Which running jobs are taken back, and when.

`plan_loans` holds the promises made to a job's owner, whatever is chosen. `wanted_back` only chooses.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from fairsteer.control.queue import Queue
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.loans import Lapse, LoanPlan, Notice, Run, Wanted
from fairsteer.model.plan import Position
from fairsteer.model.text import counted
from fairsteer.model.times import HOUR, show_duration
from fairsteer.settings.config import Loans

_CYCLES_TO_ACT = 3
"""A job saves its work when it gets notice, so a recall long after that would lose what came since."""
_TINY = 1e-9


def protection(job: QueuedJob, settings: Loans, now: float) -> str:
    """Why a job may be neither given notice nor recalled now. Empty if it may."""
    if job.qos.lower() not in settings.qos:
        return "its QOS is not one for loans"
    if job.standing is not Standing.RUNNING or job.start is None:
        return "it is not running"
    if not job.requeueable:
        return "it cannot be requeued"
    if job.restarts >= settings.most_recalls:
        return f"it has been restarted {counted(job.restarts, 'time')}, which is the most allowed"
    if now - job.start < settings.minimum_run:
        return f"it has run for less than {show_duration(settings.minimum_run)}"
    return ""


def grace_is_over(notice: Notice, settings: Loans, now: float) -> bool:
    return now >= notice.at + settings.grace


def plan_loans(
    queue: Queue,
    positions: Sequence[Position],
    notices: Collection[Notice],
    settings: Loans,
    cycle: int,
    spared: Collection[Run] = (),
) -> LoanPlan:
    """`notices` are the open ones, `cycle` is in seconds, and `spared` runs are left alone.

    The jobs that make room for one waiting job are recalled together or not at all.
    """
    now = queue.snapshot.taken
    oldest = now - settings.grace - _CYCLES_TO_ACT * cycle
    given = {notice.run: notice for notice in notices if notice.at >= oldest}
    loans = [j for j in queue.held.jobs if not protection(j, settings, now) and Run.of(j) not in spared]
    wanted = (
        wanted_back(queue, positions, loans, given, settings) if loans and is_contested(positions) else []
    )

    ripe = {run for run, notice in given.items() if grace_is_over(notice, settings, now)}
    not_yet = {each.waiter for each in wanted if Run.of(each.job) not in ripe}
    still = {Run.of(each.job): each for each in wanted if Run.of(each.job) in given}
    lapsing = [notice for notice in notices if notice.run not in still]
    running = {Run.of(job): job for job in queue.held.jobs} if lapsing else {}

    def why(run: Run) -> str:
        if run not in running:
            return "that run has ended"
        fallback = "its GPUs are no longer needed" if run in given else "the notice is too old to act on"
        return protection(running[run], settings, now) or fallback

    return LoanPlan(
        notify=tuple(each for each in wanted if Run.of(each.job) not in given),
        recall=tuple(each for each in wanted if each.waiter not in not_yet),
        standing=tuple(given[run] for run, each in still.items() if each.waiter in not_yet),
        lapsed=tuple(Lapse(notice, why(notice.run)) for notice in lapsing),
    )


def is_contested(positions: Sequence[Position]) -> bool:
    """Whether one domain is past its due while another, which is short of its own, waits."""
    return any(p.lent_hours for p in positions) and any(p.short and p.waiting_jobs for p in positions)


def wanted_back(
    queue: Queue,
    positions: Sequence[Position],
    loans: Sequence[QueuedJob],
    noticed: Collection[Run],
    settings: Loans,
) -> list[Wanted]:
    """Of `loans`, just enough to start the first waiting jobs of the domains that are short."""
    amount, by_name = queue.meter.amount, {position.domain: position for position in positions}
    place = [by_name[name] for name in queue.matcher.domains]
    owner = {j.job_id: place[at] for j in loans if (at := queue.domain_of(j)) < len(place)}
    offered = _on_loan(queue, [job for job in loans if job.job_id in owner], owner, noticed, settings)
    idle = max(queue.capacity - float(queue.held.totals.sum()), 0.0)
    wanted: list[Wanted] = []
    for at, mine in sorted(enumerate(place), key=lambda item: item[1].rank):
        for waiter in _in_line(queue.waiting[at]) if mine.short and offered else ():
            partitions, width = waiter.partition.split(","), amount(waiter.size)
            useful = (j for j in offered if owner[j.job_id].rank > mine.rank and j.partition in partitions)
            taken = _just_enough(((job, amount(job.size)) for job in useful), width - idle)
            if taken is None or len(wanted) + len(taken) > settings.recalls_per_cycle:
                break
            for job in taken:
                theirs = owner[job.job_id]
                reason = (
                    f"{theirs.domain} {theirs.reason}, while job {waiter.job_id} of {mine.domain} waits "
                    f"and {mine.domain} {mine.reason}"
                )
                wanted.append(Wanted(job, theirs.domain, reason, waiter.job_id))
                offered.remove(job)
            idle += sum(amount(job.size) for job in taken) - width
    return wanted


def _on_loan(
    queue: Queue,
    jobs: Sequence[QueuedJob],
    owner: Mapping[str, Position],
    noticed: Collection[Run],
    settings: Loans,
) -> list[QueuedJob]:
    """For each domain past its due, no more jobs than could use up the hours that it is over by.

    Those under notice go first, so that the choice holds still; then those that could run on for longest.
    One that must soon end anyway is not worth its lost work.
    """

    def time_left(job: QueuedJob) -> float:
        return (job.start or 0) + (job.timelimit or math.inf) - queue.snapshot.taken

    over = {position.domain: position.lent_hours for position in owner.values()}
    offered = []
    for job in sorted(jobs, key=lambda job: (Run.of(job) not in noticed, -time_left(job))):
        domain = owner[job.job_id].domain
        if over[domain] > 0 and time_left(job) >= settings.grace + settings.minimum_run:
            over[domain] -= queue.meter.amount(job.size) * time_left(job) / HOUR
            offered.append(job)
    return offered


def _in_line(waiting: Iterable[QueuedJob]) -> Iterable[QueuedJob]:
    """Once for each task. Room is of no use to a job that waits at a cap."""
    ready = (job for job in waiting if job.standing is Standing.READY)
    return (job for job in sorted(ready, key=lambda j: (-j.priority, j.eligible)) for _ in range(job.tasks))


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
