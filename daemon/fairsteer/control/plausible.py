"""Reasons not to trust what the scheduler has just said."""

from collections.abc import Iterable

from fairsteer.control.queue import Queue
from fairsteer.control.runs import Runs
from fairsteer.model.cluster import Snapshot
from fairsteer.model.findings import Finding, Level
from fairsteer.model.text import listed
from fairsteer.model.times import MINUTE, iso, show_duration
from fairsteer.settings.config import Guards

_SLACK = 5 * MINUTE
"""Time for a start to reach accounting, and for clocks to differ."""


def doubts(queue: Queue, runs: Runs, guards: Guards, last_cycle: int | None) -> Iterable[str]:
    """Nothing is written while there is one."""
    snapshot, now = queue.snapshot, queue.snapshot.taken
    if queue.capacity <= 0:
        yield f"no node in scope is up with any {queue.meter.resource}"
    if snapshot.accounting_backlog > guards.max_backlog:
        yield f"{snapshot.accounting_backlog:,} records have not reached accounting yet"
    if ahead := snapshot.clock_ahead:
        side = "ahead of" if ahead > 0 else "behind"
        by = show_duration(round(abs(ahead) / MINUTE) * MINUTE)
        yield f"this machine's clock is {by} {side} {snapshot.traits.name}'s"
    if last_cycle is not None and last_cycle > now + _SLACK:
        yield f"the clock is {show_duration(last_cycle - now)} behind the last cycle, {iso(last_cycle)}"
    if any((job.start or 0) > now + _SLACK for jobs in queue.running for job in jobs):
        yield "jobs have started in the future, so this machine's clock is behind the scheduler's"
    settled = {j.job_id for jobs in queue.running for j in jobs if (j.start or now) < now - _SLACK}
    missing = settled.difference(runs.jobs.where(runs.started).texts("job_id"))
    if len(missing) > max(2, len(settled) / 5):
        yield f"accounting lacks {len(missing)} of {len(settled)} running jobs"
    open_amount = runs.amount[runs.started & (runs.gone > now) & (runs.start < now - _SLACK)].sum()
    installed = queue.meter.capacity(snapshot.nodes)
    if queue.meter.resource == "gpu" and open_amount > 2 * installed > 0:
        yield f"accounting has {open_amount:,.0f} GPUs in use, of {installed:,.0f} that exist"


def ghosts(snapshot: Snapshot, runs: Runs) -> Iterable[Finding]:
    """Jobs that accounting shows as running although the scheduler no longer has them."""
    running = runs.jobs.where(runs.is_job & (runs.start < snapshot.taken - _SLACK) & ~runs.jobs.has("end"))
    ids = sorted(set(running.texts("job_id")).difference(job.job_id for job in snapshot.queue))
    if ids and not snapshot.accounting_backlog:
        message = f"accounting shows job {listed(ids)} as running, but the queue does not have it"
        yield Finding(
            Level.WARNING, "runaway", message, "`sacctmgr show runawayjobs` offers to close such jobs"
        )
