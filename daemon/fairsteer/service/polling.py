"""Keeps the store's copy of accounting up to date. Any poll can be repeated or cut short."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fairsteer.control.tally import LOOKBACK
from fairsteer.errors import SchedulerError
from fairsteer.model.cluster import Snapshot
from fairsteer.model.findings import Finding, Level
from fairsteer.model.jobs import RESERVATION, Job
from fairsteer.model.jobtable import NO_JOBS, JobTable
from fairsteer.model.sightings import places
from fairsteer.model.times import DAY, iso
from fairsteer.policy.targets import needs_past_usage
from fairsteer.policy.timeline import Term, Timeline
from fairsteer.schedulers.base import Scheduler
from fairsteer.settings.config import Polling
from fairsteer.store.jobs import JobStore

STOPPING = "fairsteer was told to stop or reload"
LOST = "LOST"
"""The state of a record that accounting dropped while it was open."""
BACKFILL_SECONDS = 30
"""For how long one cycle goes on reading history that steering does not need."""
SETTLING = 20
"""Seconds in which a slurmctld that has just started may still report old jobs that are in no backlog."""


class Interrupted(Exception):
    """A long read was cut short. The next poll goes on from where it got to."""


@dataclass(frozen=True)
class Poller:
    scheduler: Scheduler
    store: JobStore
    settings: Polling
    stopping: Callable[[], bool] = lambda: False
    timer: Callable[[], float] = time.monotonic

    def poll(self, snapshot: Snapshot, earliest: int, blocked: frozenset[str]) -> list[Finding]:
        """Reads up to the snapshot's moment and back to `earliest`, then some of the history wanted.

        `blocked` names the waiting jobs that are no demand.
        """
        now, earliest = snapshot.taken, max(earliest, 1)
        polled_to = self.store.marks().polled_to
        restarted = polled_to is not None and polled_to <= snapshot.started > now - SETTLING
        if polled_to is None:
            self.store.save((), polled_from=earliest, polled_to=earliest, rescanned_at=now)
        for _ in self._backwards(earliest, blocked):
            continue
        self._forwards(snapshot, blocked, waits=restarted or bool(snapshot.accounting_backlog))
        deadline = self.timer() + BACKFILL_SECONDS
        try:
            for _ in self._backwards(max(now - self.settings.backfill, 1), blocked):
                if self.timer() > deadline:
                    break
        except SchedulerError as error:
            message = f"history before {iso(self.store.marks().polled_from or now)} cannot be read: {error}"
            return [Finding(Level.WARNING, "backfill", message, "try a shorter `polling.chunk`")]
        return []

    def _backwards(self, until: int, blocked: frozenset[str]) -> Iterator[None]:
        """Pauses after each window."""
        for end in range(self.store.marks().polled_from or until, until, -self.settings.chunk):
            start = max(end - self.settings.chunk, until)
            self.store.save(self._read(start, end, blocked), fresh=True, polled_from=start)
            yield

    def _forwards(self, snapshot: Snapshot, blocked: frozenset[str], *, waits: bool) -> None:
        """Records that are on their way arrive with their old times, so the mark `waits` for them."""
        now, settings, marks = snapshot.taken, self.settings, self.store.marks()
        assert marks.polled_to is not None
        rescan = now - (marks.rescanned_at or 0) >= DAY
        since = min(marks.polled_to - settings.overlap, now - (settings.rescan if rescan else 0))
        self.store.recent()  # Open records come again in every poll, so have them at hand.
        jobs = NO_JOBS
        for start in range(max(since, 1), now + 1, settings.chunk):
            end = min(start + settings.chunk, now + 1)
            jobs = self._read(start, end, blocked)
            reached = marks.polled_to if waits else max(min(end, now), marks.polled_to)
            self.store.save(jobs, fresh=True, polled_to=min(reached, now))
        reservations = self._ours(snapshot.reservations)
        rest = JobTable.joined([reservations, self._vanished(JobTable.joined([jobs, reservations]), blocked)])
        if rest or rescan:
            self.store.save(rest, fresh=True, **({"rescanned_at": now} if rescan else {}))

    def _read(self, start: int, end: int, blocked: frozenset[str]) -> JobTable:
        if self.stopping():
            raise Interrupted(STOPPING)
        return _marked(self._ours(self.scheduler.jobs_between(start, end)), blocked)

    def _ours(self, jobs: Iterable[Job]) -> JobTable:
        return JobTable.of(jobs).replaced(cluster=self.store.cluster)

    def _vanished(self, seen: JobTable, blocked: frozenset[str]) -> JobTable:
        """An open record shows up in every poll, so one that does not has been corrected, held or dropped."""
        still_open = self.store.still_open()
        vanished = still_open.where(places(still_open, seen) < 0)
        # A job that was held is still in the queue, and there is no need to ask about it in every cycle.
        vanished = vanished.where(~(vanished.flags("blocked") & vanished.among("job_id", blocked)))
        if not vanished:
            return NO_JOBS
        reserving = vanished.among("state", [RESERVATION])
        over, jobs = vanished.where(reserving), vanished.where(~reserving)
        found = _marked(
            self._ours(self.scheduler.jobs_by_id(jobs.distinct("job_id")) if jobs else ()), blocked
        )
        at = places(jobs, found)
        return JobTable.joined(
            [over.replaced(end=over.last), found.take(at[at >= 0]), _closed(jobs.where(at < 0))]
        )


def earliest_needed(timeline: Timeline, term: Term) -> int:
    """How far back accounting is needed to judge `term`."""
    policy, start = term.policy, term.span.start
    past_usage = start - policy.blend.lookback if needs_past_usage(policy) else start
    carried = timeline.term_at(start - 1).span.start if policy.carry_over.fraction else start
    return min(start - LOOKBACK, past_usage, carried)


def _marked(jobs: JobTable, blocked: frozenset[str]) -> JobTable:
    waits = ~jobs.has("start") & ~jobs.has("end")
    return jobs.replaced(blocked=np.where(waits, jobs.among("job_id", blocked), jobs.flags("blocked")))


def _closed(jobs: JobTable) -> JobTable:
    """Keeps the time that each was last seen to have run, at most its limit."""
    jobs = jobs.replaced(elapsed=np.fmin(jobs.numbers("elapsed"), jobs.numbers("timelimit")), state=LOST)
    return jobs.replaced(end=jobs.last)
