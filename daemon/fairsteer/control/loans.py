"""Which running jobs are taken back, and when.

`plan_loans` holds the promises made to a job's owner, whatever `lenders.py` chooses.
"""

from collections.abc import Collection, Sequence

from fairsteer.control.lenders import Rounds, is_contested, wanted_back
from fairsteer.control.queue import Queue
from fairsteer.model.cluster import QueuedJob, Standing
from fairsteer.model.loans import Lapse, LoanPlan, Notice, Run, Wanted
from fairsteer.model.plan import Position
from fairsteer.model.text import counted
from fairsteer.model.times import show_duration
from fairsteer.settings.levers import Loans

_CYCLES_TO_ACT = 3
"""A job saves its work when it gets notice, so a recall long after that would lose what came since."""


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
    rounds: Rounds,
    spared: Collection[Run] = (),
    moves: Sequence[Wanted] = (),
) -> LoanPlan:
    """`notices` are the open ones, `cycle` is in seconds, and `spared` runs are left alone.

    The jobs that make room for one waiting job are recalled together or not at all. `moves` would gain
    from a restart elsewhere. They have the same promises, and a turn only when nothing is wanted back.
    """
    now = queue.snapshot.taken
    oldest = now - settings.grace - _CYCLES_TO_ACT * cycle
    given = {notice.run: notice for notice in notices if notice.at >= oldest}
    loans = [j for j in queue.held.jobs if not protection(j, settings, now) and Run.of(j) not in spared]
    contested = loans and is_contested(positions)
    wanted = wanted_back(queue, positions, loans, given, settings, rounds) if contested else []
    wanted = wanted or [move for move in moves if move.job in loans][: settings.recalls_per_cycle]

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
