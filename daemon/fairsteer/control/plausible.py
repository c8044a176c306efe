"""Reasons not to trust what the scheduler has just said."""

from collections.abc import Iterable

from fairsteer.control.deviation import Book
from fairsteer.control.queue import Queue
from fairsteer.model.cluster import Snapshot, Standing
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import RESERVATION
from fairsteer.model.text import listed
from fairsteer.model.times import MINUTE, iso, show_duration
from fairsteer.settings.config import Guards

_SLACK = 5 * MINUTE
"""Time for a start to reach accounting, and for clocks to differ."""


def doubts(queue: Queue, book: Book, guards: Guards, last_cycle: int | None) -> Iterable[str]:
    """Nothing is written while there is one."""
    snapshot, now = queue.snapshot, queue.snapshot.taken
    if queue.capacity <= 0:
        yield f"no node in scope is up with any {queue.meter.resource}"
    if snapshot.accounting_backlog > guards.max_backlog:
        yield f"{snapshot.accounting_backlog:,} records have not reached accounting yet"
    if last_cycle is not None and last_cycle > now + _SLACK:
        yield f"the clock is {show_duration(last_cycle - now)} behind the last cycle, {iso(last_cycle)}"
    if any(
        job.start and job.start > now + _SLACK for job in queue.counted if job.standing == Standing.RUNNING
    ):
        yield "jobs have started in the future, so this machine's clock is behind the scheduler's"
    settled = {j.job_id for jobs in queue.running for j in jobs if (j.start or now) < now - _SLACK}
    missing = settled.difference(job.job_id for job in book.runs.jobs if job.start is not None)
    if len(missing) > max(2, len(settled) / 5):
        yield f"accounting lacks {len(missing)} of {len(settled)} running jobs"
    runs = book.runs
    open_amount = runs.amount[runs.started & (runs.gone > now) & (runs.start < now - _SLACK)].sum()
    installed = queue.meter.capacity(snapshot.nodes)
    if queue.meter.resource == "gpu" and open_amount > 2 * installed > 0:
        yield f"accounting has {open_amount:,.0f} GPUs in use, of {installed:,.0f} that exist"


def ghosts(snapshot: Snapshot, book: Book) -> Iterable[Finding]:
    """Jobs that accounting shows as running although the scheduler no longer has them."""
    queued, settled = {job.job_id for job in snapshot.queue}, snapshot.taken - _SLACK
    running = (j for j in book.runs.jobs if j.start and j.start < settled and j.end is None)
    ids = sorted(job.job_id for job in running if job.job_id not in queued and job.state != RESERVATION)
    if ids and not snapshot.accounting_backlog:
        message = f"accounting shows job {listed(ids)} as running, but the queue does not have it"
        yield Finding(
            Level.WARNING, "runaway", message, "`sacctmgr show runawayjobs` offers to close such jobs"
        )
